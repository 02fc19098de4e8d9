"""Scores row by row, so that any part of the rows can be averaged, resampled or compared.

A column bears the name of the score that its mean gives. That of `rmse` holds squared errors.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from evaluation.bootstrap import Estimate, bootstrap_means, share_interval
from models.forecast.classes import ClassForecast


class Paired(NamedTuple):
    """A difference in a score, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.difference, self.low, self.high)


def answers(forecast: Any) -> pd.DataFrame:
    """What `row_scores` needs of a forecast, which is small enough to keep for many."""
    if isinstance(forecast, ClassForecast):
        sets = [frozenset(forecast.classes[row]) for row in forecast.prediction_set().to_numpy()]
        return pd.DataFrame({"estimate": forecast.predicted, "set": sets}, dtype=object)
    lower, upper = forecast.interval()
    return pd.DataFrame({"estimate": forecast.mean, "lower": lower, "upper": upper})


def row_scores(y: np.ndarray, answered: pd.DataFrame) -> pd.DataFrame:
    """The error comes first, and the answer's size last. NaN where a row cannot be scored."""
    estimate = answered["estimate"].to_numpy()
    is_answered = pd.notna(estimate)
    if "set" in answered:
        sets = np.where(is_answered, answered["set"], np.array(frozenset()))
        inside = [label in labels for label, labels in zip(y, sets, strict=True)]
        scores = {"error_rate": estimate != y, "coverage90": inside}
        size = {"set_size": np.where(is_answered, list(map(len, sets)), np.nan)}
    else:
        lower, upper = answered["lower"].to_numpy(), answered["upper"].to_numpy()
        errors, inside = estimate - y, (lower <= y) & (y <= upper)
        scores = {"rmse": errors**2, "signed_error": errors, "coverage90": inside}
        size = {"width90": upper - lower}
    known = is_answered & pd.notna(y)
    return pd.DataFrame({name: np.where(known, v, np.nan) for name, v in scores.items()} | size)


def doubt(forecast: Any) -> np.ndarray:
    """What `defer` goes by: the interval's width, or the chance of another class."""
    if isinstance(forecast, ClassForecast):
        return 1 - forecast.proba.to_numpy().max(axis=1)
    lower, upper = forecast.interval()
    return upper - lower


def averages(scores: pd.DataFrame) -> dict[str, float]:
    return {str(name): float(finisher(name)(values.mean())) for name, values in scores.items()}


def estimate(values: pd.Series, units: np.ndarray) -> Estimate:
    """A column's score, with its 95% interval."""
    known = values.notna().to_numpy()
    if values.name in ("coverage90", "error_rate", "accuracy"):
        return share_interval(values[known], units[known])
    return bootstrap_means(finisher(values.name), values[known], groups=units[known])


def paired_test(first: pd.Series, second: pd.Series, units: np.ndarray, folds: int = 0) -> Paired:
    """The first score less the second on the same rows, by a t-test over independent units.

    All of a unit's rows, in all repeats, count as one. Folds share most of their training rows,
    so the variance grows by the ratio of test to training rows (Nadeau and Bengio, 2003).
    """
    known = (first + second).notna().to_numpy()
    one, other, finish = first[known].mean(), second[known].mean(), finisher(first.name)
    gaps, value = (first - second).to_numpy()[known], float(finish(one) - finish(other))
    sums = np.bincount(pd.factorize(units[known])[0], gaps - (one - other))
    if len(sums) < 2:
        return Paired(value, np.nan, np.nan, np.nan)
    variance = np.sum(sums**2) / len(gaps) ** 2 * len(sums) / (len(sums) - 1)
    error = np.sqrt(variance * (folds / (folds - 1) if folds else 1))
    if first.name == "rmse":  # a - b = (a^2 - b^2) / (a + b)
        error /= (finish(one) + finish(other)) or 1
    if not error:
        return Paired(value, value, value, float(value == 0))
    half, t = stats.t.ppf(0.975, len(sums) - 1) * error, abs(value) / error
    return Paired(value, value - half, value + half, 2 * stats.t.sf(t, len(sums) - 1))


def finisher(name: object) -> Any:
    """What turns a mean of this column into its score."""
    return np.sqrt if name == "rmse" else np.positive
