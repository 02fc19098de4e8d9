"""Our model beside its baselines, on the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluation.baselines import baselines
from evaluation.outcome import OURS, Outcome
from evaluation.row_scores import Paired, answers, estimate, paired_test, row_scores
from evaluation.scoring import scoring_of


@dataclass
class Comparison:
    error: str
    """The score that the methods are compared by."""
    scores: dict[str, dict[str, Any]]
    """By method, ours first."""
    intervals: dict[str, Any]
    """By score and then by method. A gain is a baseline's score less ours."""
    tests: dict[str, Paired]
    """By baseline, its `error` less ours."""
    guess: str | None
    """The baseline that sees no input."""
    alarms: list[str]
    """What follows from baselines that beat guessing and should not."""
    negligible: float
    """A difference in `error` that is too small to matter."""

    def as_metrics(self) -> dict[str, Any]:
        return {
            "test": self.scores[OURS],
            "baselines": {name: self.scores[name] for name in self.tests},
            "intervals": self.intervals,
            "compared_by": self.error,
            "comparisons": self.tests,
        }


def compare(outcome: Outcome) -> Comparison | None:
    """Scores over all repeats. None if no row can be scored."""
    known, folds = outcome.known, outcome.task.folds
    if not known.any():
        return None
    y, units = outcome.rows.y[known], outcome.units[known]
    forecasts = {n: f[known] for n, f in ({OURS: outcome.forecast} | outcome.baselines).items()}
    scoring, scored = scoring_of(outcome.forecast), int(outcome.once.known.sum())
    rows = {
        name: row_scores(y, answers(forecast)).assign(**scoring.losses(y, forecast))
        for name, forecast in forecasts.items()
    }
    scores = {name: scoring.scores(y, f) | {"n": scored} for name, f in forecasts.items()}

    def test(first: str, second: str, key: str) -> Paired:
        return paired_test(rows[first][key], rows[second][key], units, folds)

    keys = scoring.compared
    intervals: dict[str, Any] = {"coverage90": estimate(rows[OURS]["coverage90"], units)}
    for key in keys:
        intervals[key] = {name: estimate(rows[name][key], units) for name in rows}
        intervals[f"{key}_gain"] = {n: test(n, OURS, key).estimate for n in outcome.baselines}
    for name, forecast in forecasts.items():
        for key, found in scoring.rank_estimates(y, forecast, units).items():
            intervals.setdefault(key, {})[name] = found._replace(value=scores[name][key])
    guess = next((name for name in outcome.baselines if baselines()[name].is_guess), None)
    alarms = [
        baselines()[name].alarm
        for name in outcome.baselines
        if guess and baselines()[name].alarm and test(guess, name, keys[0]).low > 0
    ]
    ranked = sorted(outcome.baselines, key=lambda name: scores[name][keys[0]])
    tests = {name: test(name, OURS, keys[0]) for name in ranked}
    return Comparison(keys[0], scores, intervals, tests, guess, alarms, scoring.negligible)


def holm(p_values: ArrayLike) -> np.ndarray:
    """The p-values, adjusted for being several (Holm, 1979). An unknown one does not count."""
    p_values = np.asarray(p_values, float)
    order, tests = np.argsort(p_values), np.isfinite(p_values).sum()
    stepped = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(order))))
    return np.minimum(stepped, 1)[np.argsort(order)]
