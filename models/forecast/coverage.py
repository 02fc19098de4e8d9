"""How often central intervals hold the truth. Rows with no truth or no forecast do not count."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

LEVELS = np.arange(1, 10) / 10


class HasIntervals(Protocol):
    def interval(self, level: float, conformal: bool) -> tuple[np.ndarray, np.ndarray]: ...


def coverage(y: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of rows with lower <= y <= upper."""
    y, lower, upper = (np.asarray(values, float) for values in (y, lower, upper))
    known = ~(np.isnan(y) | np.isnan(lower) | np.isnan(upper))
    return float(((lower <= y) & (y <= upper))[known].mean()) if known.any() else np.nan


def gaussian_curve(y: ArrayLike, mean: ArrayLike, sigma: ArrayLike) -> np.ndarray:
    """The coverage of mean +- z * sigma at each of `LEVELS`: the paper's calibration curve."""
    mean, sigma = np.asarray(mean, float), np.asarray(sigma, float)
    multiples = ndtri((1 + LEVELS) / 2)
    return np.array([coverage(y, mean - z * sigma, mean + z * sigma) for z in multiples])


def interval_curve(y: ArrayLike, forecast: HasIntervals, conformal: bool = True) -> np.ndarray:
    """The coverage of the forecast's own intervals at each of `LEVELS`."""
    return np.array(
        [coverage(y, *forecast.interval(float(level), conformal=conformal)) for level in LEVELS]
    )
