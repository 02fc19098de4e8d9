"""Moved to `models.storage`."""

from models.storage import FORMAT_VERSION, inspect_model, load

__all__ = ["FORMAT_VERSION", "inspect_model", "load"]
