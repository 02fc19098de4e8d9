"""Holding out rows at random, by group or by time."""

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


def rank_units(
    rows: int, groups: np.ndarray | None, times: np.ndarray | None, seed: int
) -> np.ndarray:
    """A rank for each row, from 0. Rows of one rank stay together, and the highest are held out.

    Ranks follow time if there is one, with a group placed at its start. Otherwise they are random.
    """
    if groups is None and times is not None:
        return np.unique(times, return_inverse=True)[1]
    units = np.arange(rows) if groups is None else pd.factorize(groups)[0]
    if times is None:
        return np.random.default_rng(seed).permutation(units.max() + 1)[units]
    starts = pd.Series(times).groupby(units).min().to_numpy()
    return np.argsort(np.argsort(starts, kind="stable"))[units]


def highest(ranks: np.ndarray, share: float) -> np.ndarray:
    """Which rows to hold out: the nearest to this share that leaves a rank on each side."""
    distinct, counts = np.unique(ranks, return_counts=True)
    above = len(ranks) - np.cumsum(counts)[:-1]
    return ranks > distinct[np.abs(above - share * len(ranks)).argmin()]


def blocks(ranks: np.ndarray) -> np.ndarray:
    """About √rows runs of neighbouring times, for statistics that need independent units."""
    first_row = np.searchsorted(np.sort(ranks), ranks)
    return first_row // round(len(ranks) ** 0.5)


def warn_of_overlap(name: str, earlier: np.ndarray, later: np.ndarray, cause: str) -> None:
    if early := int(np.sum(later < earlier.max())):
        warnings.warn(
            f"By {name!r}, {early:,} of the {len(later):,} test rows come before the last training "
            f"row, because {cause}. The scores may flatter a forecast of the future.",
            InputWarning,
            stacklevel=2,
        )
