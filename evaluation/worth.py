"""What each source is worth: one model's forecasts without it, and with it alone."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from evaluation.bootstrap import bootstrap_means
from evaluation.metrics import coverage, rmse, width


def ablate(model: Any, X: Any, without: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each row of X. Columns are (source, "all" | "without" | "alone", quantity).

    The quantities are "mean", "lower" and "upper". They are NaN in a row that lacks the source,
    since it has nothing to lose there. Sources in `without` stay hidden throughout.
    """
    sources = frozenset(model.sources_) - set(without)

    @cache
    def forecast(shown: frozenset[str]) -> dict[str, np.ndarray]:
        hidden = [name for name in model.sources_ if name not in shown]
        result = model.predict_dist(X, without=hidden, set_aside=False, conflict=False)
        lower, upper = result.interval()
        return {"mean": result.mean, "lower": lower, "upper": upper}

    columns = {}
    for name in (name for name in model.sources_ if name in sources and len(sources) > 1):
        cases = {"all": sources, "without": sources - {name}, "alone": frozenset([name])}
        comparable = np.isfinite(sum(forecast(shown)["mean"] for shown in cases.values()))
        for case, shown in cases.items():
            for quantity, values in forecast(shown).items():
                columns[name, case, quantity] = np.where(comparable, values, np.nan)
    return pd.DataFrame(columns)


def source_worth(
    ablated: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, dict[str, Any]]:
    """By source and case: `width90` and, where `y` is known, `rmse` and `coverage90`.

    `rmse_rise` is what losing the source adds to the RMSE, with a paired 95% interval.
    """
    worth: dict[str, dict[str, Any]] = {}
    for name in dict.fromkeys(column[0] for column in ablated.columns):
        present = ablated[name, "all", "mean"].notna().to_numpy()
        scored = present & np.isfinite(y)
        rows = scored if scored.any() else present
        if not rows.any():
            continue
        worth[name], squared = {"n": int(rows.sum())}, {}
        for case in ("all", "without", "alone"):
            mean, lower, upper = (
                ablated[name, case, quantity].to_numpy()[rows]
                for quantity in ("mean", "lower", "upper")
            )
            squared[case] = (mean - y[rows]) ** 2
            worth[name][case] = {
                "rmse": rmse(y[rows], mean),
                "width90": width(lower, upper),
                "coverage90": coverage(y[rows], lower, upper),
            }
        worth[name]["rmse_rise"] = bootstrap_means(
            lambda after, before: np.sqrt(after) - np.sqrt(before),
            squared["without"],
            squared["all"],
            groups=None if groups is None else groups[rows],
        )
    return worth
