"""Checks on the columns that a table is split by."""

import warnings

import numpy as np

from configs.errors import InputError, InputWarning
from features.tables.reader import Table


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
