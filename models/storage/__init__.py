"""Saved models: writing a folder, checking it, and reading every format there has been."""

from models.storage.folder import FORMAT_VERSION, inspect_model, load, write_model
from models.storage.formats import Saved

__all__ = ["FORMAT_VERSION", "Saved", "inspect_model", "load", "write_model"]
