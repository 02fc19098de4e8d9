"""Recordings, and the features that are measured in the signal."""

__all__: list[str] = []
