"""The two architectures: a branch for each source, and a trunk that all members share."""
