"""Folds for cross-fitting the statistics that surround the network."""

import warnings

import numpy as np

_MOST_STRATIFIED_GROUPS = 2_000  # it is slow with more, and chance then spreads them well


def deal_folds(
    rows: int,
    count: int,
    groups: np.ndarray | None = None,
    seed: int = 0,
    strata: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Row numbers in at most `count` random folds, with groups kept whole and strata spread."""
    # Not at the top, as it is slow to import and prediction has no use for it.
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    units = rows if groups is None else len(np.unique(groups))
    if units in (1, rows):  # a single group cannot be held out of itself
        groups, units = None, rows
    if (count := min(count, units)) < 2:
        return [np.arange(rows)] if rows else []
    kind = KFold if groups is None else GroupKFold
    can_stratify = strata is not None and np.unique_counts(strata).counts.max() >= count
    if can_stratify and (groups is None or units <= _MOST_STRATIFIED_GROUPS):
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splits = kind(count, shuffle=True, random_state=seed).split(np.empty(rows), strata, groups)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return [held for _, held in splits if len(held)]


def chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """These row numbers, at most `size` at a time, which bounds the memory of working on them."""
    return [rows[start : start + max(size, 1)] for start in range(0, len(rows), max(size, 1))]


def sample_rows(rows: int, most: int, seed: int = 0) -> np.ndarray:
    """Row numbers in order: all of them, or `most` drawn at random."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


class Seeds:
    """Hands each layer a seed of its own, leaving the global generators untouched."""

    def __init__(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self) -> int:
        return int(self._rng.integers(2**31 - 1))
