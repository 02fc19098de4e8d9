"""Can a classifier tell two sets of rows apart? The test behind the bias audit and drift."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from evaluation.classification import auroc
from models.folds import deal_folds

FEWEST_UNITS = 10
"""Independent rows (or groups of rows) that a side needs before it is tested."""

_FOLDS = 10
_MOST_ROWS_A_SIDE = 500
_SHUFFLES, _SHUFFLES_AT_ONCE = 999, 111
_PLAINLY_CHANCE = 20  # shuffles that match the real score, after which more would change nothing
_FARTHEST = 5.0  # standard units; one wild row must not steer the classifier
_LEAST_AUROC = 0.6


class Shift(NamedTuple):
    """The AUROC is 0.5 for sides that look alike and 1 for ones that never do. NaN if untested."""

    shift_auroc: float = np.nan
    p_value: float = np.nan


def two_sample_test(
    features: np.ndarray, sides: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> Shift:
    """A ridge classifier's cross-validated AUROC, and how often shuffled sides score as well.

    Rows with NaN features or an unknown side are left out, as are sides of under `FEWEST_UNITS`.
    Groups stay whole in the folds and in the shuffles. With several sides, AUROC is the mean of
    each against the rest.
    """
    rng = np.random.default_rng(seed)
    sides = pd.factorize(np.asarray(sides))[0]
    groups = np.arange(len(sides)) if groups is None else pd.factorize(np.asarray(groups))[0]
    chosen = _choose_rows(~np.isnan(features).any(axis=1), sides, groups, rng)
    if len(chosen) < 2:
        return Shift()
    rows = np.concatenate(chosen)
    sides, groups = np.repeat(np.arange(len(chosen)), [len(side) for side in chosen]), groups[rows]
    smoother = _out_of_fold_smoother(features[rows].clip(-_FARTHEST, _FARTHEST), groups, seed)
    observed = _aurocs(smoother, sides[:, None])[0]
    _, first, unit = np.unique(groups * len(chosen) + sides, return_index=True, return_inverse=True)
    matches = shuffles = 0
    while shuffles < _SHUFFLES and matches < _PLAINLY_CHANCE:
        shuffled = rng.permuted(np.tile(sides[first, None], _SHUFFLES_AT_ONCE), axis=0)
        matches += int(np.sum(_aurocs(smoother, shuffled[unit]) >= observed - 1e-12))
        shuffles += _SHUFFLES_AT_ONCE
    return Shift(float(observed), (matches + 1) / (shuffles + 1))


def shifted_sources(shifts: Mapping[str, Shift]) -> list[str]:
    """Those whose shift is large enough to matter and, allowing for the others, not chance."""
    level = max(0.05 / max(len(shifts), 1), 1 / (_SHUFFLES + 1))
    return [
        name
        for name, shift in shifts.items()
        if shift.p_value <= level and shift.shift_auroc >= _LEAST_AUROC
    ]


def _choose_rows(
    usable: np.ndarray, sides: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """The rows of each side that is large enough."""
    candidates = (np.flatnonzero(usable & (sides == side)) for side in np.unique(sides[sides >= 0]))
    return [
        rng.permutation(rows)[:_MOST_ROWS_A_SIDE]
        for rows in candidates
        if len(np.unique(groups[rows])) >= FEWEST_UNITS
    ]


def _out_of_fold_smoother(features: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """H such that H @ labels are the cross-validated scores, so a shuffle needs no new fit.

    The penalty depends on the features alone, or the shuffles would not be a fair comparison.
    """
    left, singular, _ = np.linalg.svd(features - features.mean(axis=0, dtype=float), False)
    compact, rows = left * singular, len(features)
    penalty = np.mean(singular**2) * (0.1 + len(singular) / rows) + 1e-6
    smoother = np.zeros((rows, rows))
    for held in deal_folds(rows, _FOLDS, groups, seed):
        fit = np.setdiff1d(np.arange(rows), held)
        centred = compact - compact[fit].mean(axis=0)
        gram = centred[fit].T @ centred[fit] + penalty * np.eye(len(singular))
        smoother[np.ix_(held, fit)] = np.linalg.solve(gram, centred[held].T).T @ centred[fit].T
    return smoother


def _aurocs(smoother: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """For each column of sides, the mean AUROC of a side against the rest."""
    count = labellings.max() + 1
    cases = (labellings == side for side in range(1 if count == 2 else count))
    return np.mean([auroc((smoother @ inside).round(10), inside) for inside in cases], axis=0)
