"""The two ways to wire a method to its inputs: a branch for each source, or one shared trunk."""
