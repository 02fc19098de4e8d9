"""Scores of a regression forecast, in the target's units."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from models.forecast.coverage import LEVELS, coverage, interval_curve
from models.forecast.numbers import Forecast


def rmse(y: ArrayLike, mean: ArrayLike) -> float:
    return float(np.sqrt(np.mean(_errors(y, mean) ** 2)))


def mae(y: ArrayLike, mean: ArrayLike) -> float:
    return float(np.mean(np.abs(_errors(y, mean))))


def r2(y: ArrayLike, mean: ArrayLike) -> float:
    """1 - MSE / Var[y]; NaN when y is constant."""
    y = np.asarray(y, float)
    return float(1 - np.mean(_errors(y, mean) ** 2) / y.var()) if np.ptp(y) else np.nan


def nll(y: ArrayLike, forecast: Forecast) -> float:
    """-E[log p(y)] in nats, under the members' mixture."""
    return float(-np.mean(forecast.logpdf(y)))


def crps(y: ArrayLike, forecast: Forecast) -> float:
    """E of the integral of (F(t) - [t >= y])^2 dt, which is the MAE of a point forecast."""
    return float(np.mean(forecast.crps(y)))


def width(lower: ArrayLike, upper: ArrayLike) -> float:
    return float(np.mean(np.subtract(upper, lower, dtype=float)))


def calibration_error(y: ArrayLike, forecast: Forecast) -> float:
    """The mean gap between stated and observed coverage, over the 10 to 90% intervals."""
    return float(np.mean(np.abs(interval_curve(y, forecast) - LEVELS)))


def score(y: ArrayLike, forecast: Forecast) -> dict[str, Any]:
    """Every score, over the `n` rows that have both a truth and a forecast."""
    y = np.asarray(y, float)
    known = np.isfinite(y) & np.isfinite(forecast.mean)
    if not known.any():
        return {"n": 0}
    y, forecast = y[known], forecast[known]
    lower, upper = forecast.interval(0.9)
    return {
        "n": len(y),
        "rmse": rmse(y, forecast.mean),
        "mae": mae(y, forecast.mean),
        "r2": r2(y, forecast.mean),
        "nll": nll(y, forecast),
        "crps": crps(y, forecast),
        "coverage90": coverage(y, lower, upper),
        "width90": width(lower, upper),
        "calibration_error": calibration_error(y, forecast),
        "nll_by_source": (-forecast.source_logpdf(y).mean()).to_dict(),
    }


def _errors(y: ArrayLike, mean: ArrayLike) -> np.ndarray:
    return np.ravel(mean).astype(float) - np.ravel(y)
