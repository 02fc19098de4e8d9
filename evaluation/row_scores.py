"""Scores row by row, so that any part of the rows can be averaged, resampled or compared.

A column bears the name of the score that its mean gives. That of `rmse` holds squared errors.
"""

from typing import Any

import numpy as np
import pandas as pd

from evaluation.bootstrap import Estimate, bootstrap_means, share_interval


def answers(forecast: Any) -> pd.DataFrame:
    """What `row_scores` needs of a forecast, which is small enough to keep for many."""
    lower, upper = forecast.interval()
    return pd.DataFrame({"estimate": forecast.mean, "lower": lower, "upper": upper})


def row_scores(y: np.ndarray, answered: pd.DataFrame) -> pd.DataFrame:
    """The error comes first, and the answer's size last. NaN where a row cannot be scored."""
    estimate, lower, upper = answered.to_numpy().T
    errors = estimate - y
    inside = np.where(np.isnan(errors), np.nan, (lower <= y) & (y <= upper))
    return pd.DataFrame(
        {"rmse": errors**2, "signed_error": errors, "coverage90": inside, "width90": upper - lower}
    )


def averages(scores: pd.DataFrame) -> dict[str, float]:
    return {str(name): float(_finish(name)(values.mean())) for name, values in scores.items()}


def estimate(values: pd.Series, units: np.ndarray) -> Estimate:
    """A column's score, with its 95% interval."""
    known = values.notna().to_numpy()
    if values.name == "coverage90":
        return share_interval(values[known], units[known])
    return bootstrap_means(_finish(values.name), values[known], groups=units[known])


def difference(first: pd.Series, second: pd.Series, units: np.ndarray) -> Estimate:
    """The first score less the second on the same rows, with its 95% interval."""
    known, finish = (first + second).notna().to_numpy(), _finish(first.name)
    return bootstrap_means(
        lambda one, other: finish(one) - finish(other),
        first[known],
        second[known],
        groups=units[known],
    )


def _finish(name: object) -> Any:
    return np.sqrt if name == "rmse" else np.positive
