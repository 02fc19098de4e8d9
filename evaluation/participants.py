"""People, not recordings: one estimate from several."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from evaluation.outcome import Outcome
from evaluation.scoring import scoring_of


def occasions(outcome: Outcome) -> np.ndarray | None:
    """Numbers the rows so that those of one participant, target and repeat share a number.

    None unless some participant has several, or if the target varies within one visit.
    """
    rows, visit = outcome.rows, outcome.rows.visits
    if rows.participants is None:
        return None
    choices = [[], [visit]] if visit is not None else [[]]
    if not rows.labelled.any():  # nothing shows that two visits, or a table's rows, share a target
        choices = choices[-1:] if outcome.task.inputs else []
    for keys in choices:
        codes = _numbered(outcome, *keys)
        if pd.Series(rows.y).groupby(codes).nunique().max() <= 1:
            return codes if codes.max() + 1 < len(codes) else None
    return None


def averaged(outcome: Outcome, codes: np.ndarray) -> Outcome:
    """One row for each code, named by its participant, with the mean of their forecasts."""
    first, parts = np.unique(codes, return_index=True)[1], outcome.contributions
    rows, average = outcome.rows[first], scoring_of(outcome.forecast).average
    y = pd.Series(outcome.rows.y).groupby(codes).first().to_numpy(outcome.rows.y.dtype)
    return Outcome(
        replace(outcome.task, noun="participant"),
        outcome.model,
        replace(rows, ids=rows.participants, y=y),
        average(outcome.forecast, codes),
        {name: average(f, codes) for name, f in outcome.baselines.items()},
        contributions=parts.groupby(codes[parts.index]).mean() if len(parts) else parts,
        place=outcome.place.iloc[first].reset_index(drop=True),
    )


def _numbered(outcome: Outcome, *keys: Any) -> np.ndarray:
    """A row of no known participant stands alone."""
    people = Dataset(None, outcome.rows.ids, groups=outcome.rows.participants).units
    repeat = outcome.place["repeat"].clip(lower=1)
    return repeat.groupby([repeat, people, *keys], sort=False, dropna=False).ngroup().to_numpy()
