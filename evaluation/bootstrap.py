"""95% intervals for scores. Rows of one group, such as a participant's visits, count as one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse import csr_array

_DRAWS = 2000
_FEWEST_DRAWS = 200
_ROWS_DRAWN = 1_000_000  # in all; more rows get fewer draws
_BATCHES = 500


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN when the rows cannot give one."""

    value: float
    low: float
    high: float


def bootstrap_auroc(scores: np.ndarray, is_case: np.ndarray, groups: ArrayLike) -> Estimate:
    """The percentile bootstrap of the AUROC; for columns of both, of their mean AUROC.

    A draw only weighs the rows anew, so one sort serves all draws.
    """
    if not len(scores):
        return Estimate(np.nan, np.nan, np.nan)
    units = _units(len(scores), groups)
    count, draws = units.max() + 1, np.clip(_ROWS_DRAWN // len(units), _FEWEST_DRAWS, _DRAWS)
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), draws)
    times = np.column_stack([np.ones(count), drawn.T])  # the first "draw" is the rows as they are
    aurocs = []
    for score, case in zip(np.atleast_2d(scores.T), np.atleast_2d(is_case.T), strict=True):
        places = np.unique(score, return_inverse=True)[1], units
        cases, others = (csr_array((side * 1.0, places)) @ times for side in (case, ~case))
        wins = np.sum(cases * (others.cumsum(axis=0) - others / 2), axis=0)
        pairs = cases.sum(axis=0) * others.sum(axis=0)
        aurocs.append(wins / np.where(pairs, pairs, np.nan))
    means = np.ma.masked_invalid(aurocs).mean(axis=0).filled(np.nan)  # a draw may lack a class
    return _percentiles(float(means[0]), means[1:] if count > 1 else means[:0])


def bootstrap_means(
    function: Callable[..., np.ndarray],
    *arrays: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The percentile bootstrap of `function(*the arrays' means)`, such as `np.sqrt` for RMSE.

    It needs only each unit's sums, so it is quick for any number of rows.
    """
    rows = len(np.asarray(arrays[0]))
    if not rows:
        return Estimate(np.nan, np.nan, np.nan)
    rng, units = np.random.default_rng(seed), _units(rows, groups)
    if units.max() >= _BATCHES:  # random batches of units are as independent as they
        units = (rng.permutation(units.max() + 1) % _BATCHES)[units]
    sizes = np.bincount(units)
    sums = np.stack([np.bincount(units, np.asarray(array, float)) for array in arrays])
    value = float(function(*sums.sum(axis=1) / rows))
    if len(sizes) < 2:
        return Estimate(value, np.nan, np.nan)
    drawn = rng.integers(len(sizes), size=(_DRAWS, len(sizes)))
    total = sizes[drawn].sum(axis=1)
    return _percentiles(value, function(*(unit[drawn].sum(axis=1) / total for unit in sums)))


def share_interval(hits: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """Wilson's interval for a share, which unlike the bootstrap stays honest near 0 and 1."""
    hits = np.asarray(hits, float)
    if not len(hits):
        return Estimate(np.nan, np.nan, np.nan)
    share, count = float(hits.mean()), effective_rows(hits, groups)
    z = stats.norm.ppf(0.975)
    centre = share + z**2 / (2 * count)
    half = z * np.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    low, high = np.clip(np.array([centre - half, centre + half]) / (1 + z**2 / count), 0, 1)
    return Estimate(share, float(low), float(high))


def effective_rows(hits: np.ndarray, groups: ArrayLike | None) -> float:
    """How many independent rows would tell as much about their share as these do (Kish)."""
    share, units = hits.mean(), _units(len(hits), groups)
    variance = np.sum(np.bincount(units, hits - share) ** 2) / len(hits) ** 2
    return min(len(hits), share * (1 - share) / variance) if variance > 1e-20 else units.max() + 1


def _units(rows: int, groups: ArrayLike | None) -> np.ndarray:
    if groups is None:
        return np.arange(rows)
    return pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]


def _percentiles(value: float, draws: np.ndarray) -> Estimate:
    draws = draws[np.isfinite(draws)]
    low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (np.nan, np.nan)
    return Estimate(value, float(low), float(high))
