"""A whole ensemble, with its scaling and its uncertainty, as one TFLite file."""

from models.export.check import CheckRows
from models.export.files import ExportResult, convert, export_model
from models.export.lite import LiteModel

__all__ = ["CheckRows", "ExportResult", "LiteModel", "convert", "export_model"]
