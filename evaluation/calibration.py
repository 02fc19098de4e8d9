"""Calibration curves and entropy."""

import numpy as np
from numpy.typing import ArrayLike

from models.forecast.coverage import LEVELS, gaussian_curve, interval_curve

__all__ = ["LEVELS", "entropy", "gaussian_curve", "interval_curve"]


def entropy(sigma: ArrayLike) -> np.ndarray:
    """A Gaussian's entropy in nats: log(sigma) + log(2 pi e) / 2."""
    return np.log(np.asarray(sigma, float)) + 0.5 * np.log(2 * np.pi * np.e)
