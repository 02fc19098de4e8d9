"""95% intervals for scores. Rows of one group, such as a participant's visits, count as one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

_DRAWS = 2000
_FEWEST_DRAWS = 200
_ROWS_DRAWN = 4_000_000  # in all; more rows get fewer draws
_BATCHES = 2000


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN when the rows cannot give one."""

    value: float
    low: float
    high: float


def bootstrap(
    statistic: Callable[..., float],
    *arrays: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The percentile bootstrap of `statistic(*arrays)`. A draw where it is NaN is dropped."""
    columns = [np.asarray(array) for array in arrays]
    rows = len(columns[0])
    if not rows:
        return Estimate(np.nan, np.nan, np.nan)
    value, units = float(statistic(*columns)), _units(rows, groups)
    count = units.max() + 1
    if count < 2:
        return Estimate(value, np.nan, np.nan)
    rng, positions = np.random.default_rng(seed), np.arange(rows)
    draws = []
    for _ in range(np.clip(_ROWS_DRAWN // rows, _FEWEST_DRAWS, _DRAWS)):
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        drawn = np.repeat(positions, times[units])
        draws.append(statistic(*(column[drawn] for column in columns)))
    return _percentiles(value, np.array(draws, float))


def bootstrap_means(
    function: Callable[..., np.ndarray],
    *arrays: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The same for `function(*means of the arrays)`, such as `np.sqrt` of squared errors.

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
