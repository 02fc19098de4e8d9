"""Ablation: one model's forecasts without each source, and with it alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from evaluation.row_scores import answers, averages, paired_test, row_scores
from models.folds import sample_rows

_MOST_ROWS = 4000
_MOST_CELLS = 100_000  # rows x sources
_CASES = ("all", "without", "alone")


def ablate(model: Any, rows: Dataset, without: Sequence[str] = ()) -> pd.DataFrame:
    """The `answers` for a sample of the rows, by position, under columns (source, case, ...).

    They are NaN in a row that lacks the source, since it has nothing to lose there. Sources in
    `without` stay hidden throughout.
    """
    sources = [name for name in model.sources_ if name not in without]
    if len(sources) < 2:
        return pd.DataFrame()
    sample = sample_rows(len(rows), min(_MOST_ROWS, _MOST_CELLS // len(model.sources_)))
    hidden = [[], *([name] for name in sources), *(set(sources) - {name} for name in sources)]
    forecasts = model.ablations(rows[sample].X, ([*without, *names] for names in hidden))
    whole, *others = map(answers, forecasts)
    parts = {}
    for name, lacking, alone in zip(sources, others, others[len(sources) :], strict=False):
        comparable = lacking["estimate"].notna() & alone["estimate"].notna()
        for case, answered in zip(_CASES, (whole, lacking, alone), strict=True):
            parts[name, case] = answered.where(comparable, axis="index")
    return pd.concat(parts, axis="columns").set_axis(sample)


def score_ablations(ablated: pd.DataFrame, y: np.ndarray, units: np.ndarray) -> dict[str, Any]:
    """By source: each case's scores, and what losing the source adds to the error (`..._rise`)."""
    found = {}
    for name in ablated.columns.unique(0):
        scores = {case: row_scores(y, ablated[name][case]) for case in _CASES}
        error, *_, size = scores["all"]
        rows = scores["all"][error if scores["all"][error].count() else size].notna()
        if rows.any():
            found[name] = {case: averages(scores[case][rows]) for case in _CASES} | {
                "n": int(rows.sum()),
                f"{error}_rise": paired_test(
                    scores["without"][error], scores["all"][error], units
                ).estimate,
            }
    return found
