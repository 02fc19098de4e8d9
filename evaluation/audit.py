"""The bias audit: does the model serve one group of people, or of things, worse than another?"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from evaluation.bootstrap import Estimate, bootstrap_means, share_interval
from evaluation.calibration import entropy
from evaluation.two_sample import FEWEST_UNITS
from features.names import fold, label
from features.tables.column import RawColumn
from models.forecast import Forecast

MOST_GROUPS = 12


def as_groups(values: Any) -> np.ndarray:
    """Each row's group as text, or None. A measure such as age is cut in two at its median."""
    series = pd.Series(np.asarray(values, object)).infer_objects()
    is_fine = series.nunique() > MOST_GROUPS
    if is_fine and series.dtype.kind == "O":
        with suppress(InputError):  # text that is partly numbers stays text
            series = RawColumn.of(series).values("")
    if is_fine and series.dtype.kind in "iufM":
        cut = series.quantile(0.5, interpolation="lower")
        shown = f"{cut:%Y-%m-%d}" if series.dtype.kind == "M" else f"{cut:.10g}"
        halves = np.where(series <= cut, f"up to {shown}", f"over {shown}").astype(object)
        return np.where(series.isna(), np.array(None), halves)
    codes, distinct = pd.factorize(series)
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(fold(value), label(value)) or None for value in distinct]
    return np.array([*names, None], object)[codes]


def group_sizes(sides: np.ndarray, groups: np.ndarray | None = None) -> pd.Series:
    """Independent rows (or `groups` of rows) on each side, largest first."""
    units = pd.Series(np.arange(len(sides)) if groups is None else groups)
    return units.groupby(sides).nunique().sort_values(ascending=False, kind="stable")


def score_groups(
    y: np.ndarray, forecast: Forecast, sides: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, dict[str, Any]]:
    """By side: `rmse`, `signed_error` (estimate less truth), `coverage90` and entropies.

    Each is an `Estimate`, with no interval for a side of under `FEWEST_UNITS`.
    """
    errors, (lower, upper) = forecast.mean - y, forecast.interval()
    inside = np.where(np.isnan(errors), np.nan, (lower <= y) & (y <= upper))
    units = np.arange(len(y)) if groups is None else groups

    def estimate(values: np.ndarray, side: np.ndarray, function: Any = np.positive) -> Estimate:
        rows = side & np.isfinite(values)
        if function is None:
            result = share_interval(values[rows], units[rows])
        else:
            result = bootstrap_means(function, values[rows], groups=units[rows])
        is_enough = len(pd.unique(units[rows])) >= FEWEST_UNITS
        return result if is_enough else Estimate(result.value, np.nan, np.nan)

    scores = {}
    for name in sorted(group_sizes(sides, groups).index[:MOST_GROUPS]):
        side = sides == name
        scores[name] = {
            "n": int(side.sum()),
            "rmse": estimate(errors**2, side, np.sqrt),
            "signed_error": estimate(errors, side),
            "coverage90": estimate(inside, side, None),
            "entropy": estimate(entropy(forecast.sigma), side),
            "entropy_by_source": {
                source: estimate(entropy(sigma), side)
                for source, sigma in forecast.source_sigma.items()
            },
        }
    return scores
