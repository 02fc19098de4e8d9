"""Moved to features/frames.py and features/sources/columns.py."""

from features.frames import as_frame, to_pandas
from features.sources.columns import CODED_CATEGORIES, encode

__all__ = ["CODED_CATEGORIES", "as_frame", "encode", "to_pandas"]
