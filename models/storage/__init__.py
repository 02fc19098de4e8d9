"""Saved models: writing a folder, checking it, and reading every format there has been."""

from models.storage.folder import FORMAT_VERSION, inspect_model, load, write_model
from models.storage.saved import Saved, fingerprint

__all__ = ["FORMAT_VERSION", "Saved", "fingerprint", "inspect_model", "load", "write_model"]
