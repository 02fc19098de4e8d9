"""How many sigmas an interval must span to hold a given share of targets."""

import math
import warnings

import numpy as np
from scipy.special import ndtri

from configs.errors import InputError, InputWarning

LEVEL = 0.9
"""Of the `lower` and `upper` in run folders and exported models."""


def gaussian_quantile(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"An interval's level lies between 0 and 1, such as 0.9; not {level!r}.")
    return float(ndtri(0.5 + level / 2))


def conformal_quantile(scores: np.ndarray, level: float, warn: bool = True) -> float:
    """The split-conformal quantile of sorted |error| / sigma scores; Gaussian if there are none."""
    gaussian = gaussian_quantile(level)
    if not len(scores):
        return gaussian
    rank = math.ceil(round((len(scores) + 1) * level, 9))
    if rank <= len(scores):
        return float(scores[rank - 1])
    if warn:
        warnings.warn(
            f"{len(scores)} calibration rows cannot certify a {level * 100:g}% interval, which "
            f"takes {math.ceil(round(level / (1 - level), 6))}. It may hold fewer targets than "
            "that. Ask for a lower level, or give `calibrate` more rows.",
            InputWarning,
            stacklevel=4,
        )
    return max(float(scores[-1]), gaussian)
