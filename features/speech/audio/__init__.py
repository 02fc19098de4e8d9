"""Recordings, and the features that are measured in the signal."""
