"""Calibration slope and intercept, and entropy."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import expit, logit

from evaluation.bootstrap import Estimate

_UNKNOWN = Estimate(np.nan, np.nan, np.nan)
_SUREST = 1e-6  # a chance of 0 or 1 has no log odds
_NEWTON_STEPS = 40


class Calibration(NamedTuple):
    """The line through the truth against the estimate. A perfect one has slope 1, intercept 0."""

    slope: Estimate
    intercept: Estimate
    in_the_large: Estimate
    """The intercept with the slope held at 1. Above zero, the estimates are too low."""


def linear_calibration(estimate: np.ndarray, y: np.ndarray, units: np.ndarray) -> Calibration:
    def fit(design: np.ndarray, y: np.ndarray) -> list[Estimate]:
        weights = np.linalg.lstsq(design, y)[0]
        return _with_intervals(weights, design, y - design @ weights, np.ones(len(y)), units)

    (in_the_large,) = fit(np.ones((len(y), 1)), y - estimate)
    if not (spread := float(np.std(estimate))) > 1e-9 * np.abs(estimate).max():
        return Calibration(_UNKNOWN, _UNKNOWN, in_the_large)
    intercept, slope = fit(np.c_[np.ones(len(y)), estimate / spread], y)
    return Calibration(Estimate(*(end / spread for end in slope)), intercept, in_the_large)


def logistic_calibration(chance: np.ndarray, is_case: np.ndarray, units: np.ndarray) -> Calibration:
    """Cox's (1958): a logistic regression of what happened on the log odds that were stated."""
    odds, ones = logit(chance.clip(_SUREST, 1 - _SUREST)), np.ones((len(chance), 1))
    cases, others = odds[is_case], odds[~is_case]
    if not (len(cases) and len(others)):
        return Calibration(_UNKNOWN, _UNKNOWN, _UNKNOWN)
    (in_the_large,) = _logistic(ones, is_case, odds, units)
    if cases.min() >= others.max() or others.min() >= cases.max():  # the slope would be infinite
        return Calibration(_UNKNOWN, _UNKNOWN, in_the_large)
    intercept, slope = _logistic(np.c_[ones, odds], is_case, 0 * odds, units)
    return Calibration(slope, intercept, in_the_large)


def entropy(sigma: ArrayLike) -> np.ndarray:
    """A Gaussian's entropy in nats: log(sigma) + log(2 pi e) / 2."""
    return np.log(np.asarray(sigma, float)) + 0.5 * np.log(2 * np.pi * np.e)


def _logistic(
    design: np.ndarray, is_case: np.ndarray, offset: np.ndarray, units: np.ndarray
) -> list[Estimate]:
    """By Newton's method, since scikit-learn's takes no offset."""
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = expit(offset + design @ weights)
        variance = chance * (1 - chance)
        step = np.linalg.lstsq(design.T * variance @ design, design.T @ (is_case - chance))[0]
        if (size := np.abs(step).max()) < 1e-8:
            return _with_intervals(weights, design, is_case - chance, variance, units)
        weights += step / max(1, size / 2)  # a long step can overshoot for good
    return [_UNKNOWN] * len(weights)


def _with_intervals(
    weights: np.ndarray,
    design: np.ndarray,
    residuals: np.ndarray,
    variance: np.ndarray,
    units: np.ndarray,
) -> list[Estimate]:
    """95% intervals by the sandwich estimator, in which all of a unit's rows count as one."""
    sums = pd.DataFrame(design * residuals[:, None]).groupby(units).sum().to_numpy()
    half, freedom = np.full(len(weights), np.nan), len(sums) - len(weights)
    if freedom > 0:
        influence = sums @ np.linalg.pinv(design.T * variance @ design)
        errors = np.sqrt(np.sum(influence**2, axis=0) * len(sums) / freedom)
        half = stats.t.ppf(0.975, freedom) * errors
    return [Estimate(*ends) for ends in np.c_[weights, weights - half, weights + half].tolist()]
