"""Checks on the columns that a table is split by."""

import warnings

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from features.tables.reader import Table

VALIDATION_SHARE = 0.2


def read_times(table: Table, name: str) -> pd.Series:
    """Dates or numbers."""
    times = table[name].values()
    if isinstance(times.dtype, pd.CategoricalDtype):  # 001, 002 and so on, or else an error by row
        is_count = times.cat.categories.astype(str).str.isdecimal().all()
        return table[name].numbers() if is_count else table[name].dates()
    return times


def require_filled(table: Table, name: str, flag: str, empty: np.ndarray) -> None:
    if empty.any():
        more = f" (and {empty.sum() - 1:,} more)" if empty.sum() > 1 else ""
        raise InputError(
            f"{table.path}, column {name!r}, row {table.rows[empty.argmax()]}{more} is empty, but "
            f"{flag} needs a value in every row that has a target. Fill it in, or delete the row."
        )


def warn_of_overlap(name: str, earlier: np.ndarray, later: np.ndarray, cause: str) -> None:
    if early := int(np.sum(later < earlier.max())):
        warnings.warn(
            f"By {name!r}, {early:,} of the {len(later):,} test rows come before the last training "
            f"row, because {cause}. The scores may flatter a forecast of the future.",
            InputWarning,
            stacklevel=2,
        )
