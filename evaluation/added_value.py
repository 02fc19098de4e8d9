"""Does the model add anything to what is known anyway, such as age and schooling?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from evaluation.design import standardised
from evaluation.outcome import Fit, Outcome
from evaluation.row_scores import finisher, paired_test
from evaluation.scoring import scoring_of

_FEWEST_ROWS = 10
_ROWS_FOR_A_KNOT = 40
_MOST_KNOTS = 4


class AddedValue(NamedTuple):
    """The covariates' `score` alone less that with the model, so above zero the model adds."""

    difference: float
    low: float
    high: float
    p_value: float
    score: str
    alone: float
    with_model: float
    covariates: tuple[str, ...]


def added_value(outcome: Outcome) -> AddedValue | None:
    """In each split, two linear models learn from its training rows and are scored on its others.

    One sees the covariates. The other also sees the model's estimate, which for the training rows
    is out of fold. None without covariates, or without enough such estimates.
    """
    if not outcome.task.covariates:
        return None
    losses = np.full((2, len(outcome.rows)), np.nan)
    for fit in outcome.fits:
        scored = fit.rows[outcome.known[fit.rows]]
        if len(scored) and len(fit.held) >= _FEWEST_ROWS:
            losses[:, scored] = _losses(outcome, fit, scored)
    if np.isnan(losses).all():
        return None
    key = scoring_of(outcome.forecast).compared[0]
    alone, both = (pd.Series(each, name=key) for each in losses)
    test = paired_test(alone, both, outcome.units, outcome.task.folds)
    scores = (float(finisher(key)(each.mean())) for each in (alone, both))
    return AddedValue(*test, key, next(scores), next(scores), outcome.task.covariates)


def _losses(outcome: Outcome, fit: Fit, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scoring, train, rows = scoring_of(outcome.forecast), outcome.train, outcome.rows
    assert rows.facts is not None
    names = list(outcome.task.covariates)
    seen, new = _splines(*standardised(train.facts[names].iloc[fit.train], rows.facts.iloc[scored]))
    alone = scoring.linear_losses(seen, train.y[fit.train], new, rows.y[scored])
    estimates = standardised(*map(scoring.as_predictors, (fit.held_out, outcome.forecast[scored])))
    seen = np.c_[seen[pd.Index(fit.train).get_indexer(pd.Index(fit.held))], estimates[0]]
    both = scoring.linear_losses(seen, train.y[fit.held], np.c_[new, estimates[1]], rows.y[scored])
    return alone, both


def _splines(seen: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lets each measure's line bend. Otherwise the model would earn credit for a curve in age."""
    count = int(np.clip(len(seen) // _ROWS_FOR_A_KNOT, 1, _MOST_KNOTS))
    both = np.r_[seen, new].clip(seen.min(axis=0), seen.max(axis=0))
    bends = [
        np.maximum(column - knot, 0)
        for column in both.T
        if len(np.unique(column[: len(seen)])) > count + 2
        for knot in np.quantile(column[: len(seen)], np.arange(1, count + 1) / (count + 1))
    ]
    both = np.column_stack([both, *bends])
    return both[: len(seen)], both[len(seen) :]
