"""Folds for cross-fitting the statistics that surround the network."""

import numpy as np


def deal_folds(
    rows: int, count: int, groups: np.ndarray | None = None, seed: int = 0
) -> list[np.ndarray]:
    """Row numbers dealt at random into at most `count` folds, with each group kept whole."""
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    if not units.any():  # a single group cannot be held out of itself
        units = np.arange(rows)
    fold_of_row = np.random.default_rng(seed).permutation(units.max(initial=0) + 1)[units] % count
    return [np.flatnonzero(fold_of_row == fold) for fold in np.unique(fold_of_row)]


def chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """These row numbers, at most `size` at a time, which bounds the memory of working on them."""
    return [rows[start : start + max(size, 1)] for start in range(0, len(rows), max(size, 1))]


def sample_rows(rows: int, most: int, seed: int = 0) -> np.ndarray:
    """Row numbers in order: all of them, or `most` drawn at random."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
