"""Split-conformal quantiles: the score that a given share of new rows will stay within."""

import math
import warnings
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from configs.errors import InputError, InputWarning

LEVEL = 0.9
"""Of the intervals and sets in run folders and exported models."""


def checked_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"Give one level between 0 and 1, such as 0.9; not {level!r}.")
    return level


def gaussian_quantile(level: float) -> float:
    """How many sigmas to either side hold `level` of a Gaussian."""
    return float(ndtri(0.5 + checked_level(level) / 2))


def conformal_rank(rows: int, level: float, warn: bool = True) -> int:
    """The place, from 1, of the sorted score to use. It is over `rows` if they are too few."""
    rank = math.ceil(round((rows + 1) * checked_level(level), 9))
    if rank > rows and warn:
        warnings.warn(
            f"{rows} calibration rows cannot certify a {level * 100:g}% interval or set, which "
            f"takes {math.ceil(round(level / (1 - level), 6))}. Ask for a lower level, or give "
            "`calibrate` more rows.",
            InputWarning,
            stacklevel=5,
        )
    return rank


def conformal_quantile(scores: np.ndarray, level: float, warn: bool = True) -> float:
    """Of sorted |error| / sigma scores; Gaussian if there are none."""
    if not len(scores):
        return gaussian_quantile(level)
    rank = conformal_rank(len(scores), level, warn)
    if rank <= len(scores):
        return float(scores[rank - 1])
    return max(float(scores[-1]), gaussian_quantile(level))


def set_threshold(given: ArrayLike, level: float, warn: bool = True) -> float:
    """The least probability in a set, from those that held-out rows gave their own labels."""
    ordered = np.sort(np.ravel(given))
    rank = conformal_rank(len(ordered), level, warn)
    return 0.0 if rank > len(ordered) else float(ordered[-rank])
