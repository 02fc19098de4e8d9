"""Scores row by row, so that any part of the rows can be averaged, resampled or compared.

A column bears the name of the score that its mean gives. That of `rmse` holds squared errors.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from evaluation.bootstrap import Estimate, bootstrap_means, share_interval
from evaluation.scoring import scoring_of

_CURVE_STEPS = 100
_FEWEST_KEPT = 5  # the error of fewer rows is mostly chance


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
    return scoring_of(forecast).answers(forecast)


def row_scores(y: np.ndarray, answered: pd.DataFrame) -> pd.DataFrame:
    """The error comes first, and the answer's size last. NaN where a row cannot be scored."""
    scores = scoring_of(answered).row_scores(y, answered)
    scores.iloc[answered["estimate"].isna().to_numpy() | pd.isna(y), :-1] = np.nan
    return scores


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


def risk_coverage(errors: pd.Series, doubts: np.ndarray) -> pd.DataFrame:
    """The `error` of the share `kept` when the most doubtful rows go first.

    `doubt` is the largest kept, and `oracle` the error had the largest errors gone first.
    """
    rows, order, finish = len(errors), np.argsort(doubts, kind="stable"), finisher(errors.name)
    counts = np.unique(np.ceil(np.arange(1, _CURVE_STEPS + 1) * rows / _CURVE_STEPS).astype(int))
    counts = counts[counts >= min(_FEWEST_KEPT, rows)]
    return pd.DataFrame(
        {
            "kept": counts / rows,
            "doubt": doubts[order][counts - 1],
            "error": finish(np.cumsum(errors.to_numpy()[order])[counts - 1] / counts),
            "oracle": finish(np.cumsum(np.sort(errors))[counts - 1] / counts),
        }
    )


def finisher(name: object) -> Any:
    """What turns a mean of this column into its score."""
    return np.sqrt if name == "rmse" else np.positive
