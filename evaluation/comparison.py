"""Our model beside its baselines, on the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evaluation import classification
from evaluation.baselines import baselines
from evaluation.bootstrap import bootstrap
from evaluation.metrics import score
from evaluation.outcome import OURS, Outcome
from evaluation.row_scores import Paired, answers, estimate, paired_test, row_scores
from models.folds import sample_rows
from models.forecast.classes import ClassForecast

_MOST_RANKED = 20_000  # rows whose AUROC is bootstrapped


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
    rows = {name: _losses(y, forecast) for name, forecast in forecasts.items()}
    scored = int(outcome.once.known.sum())
    scores = {
        name: (score_classes if outcome.has_classes else score)(y, forecast) | {"n": scored}
        for name, forecast in forecasts.items()
    }

    def test(first: str, second: str, key: str) -> Paired:
        return paired_test(rows[first][key], rows[second][key], units, folds)

    keys = ("log_loss", "accuracy") if outcome.has_classes else ("rmse", "nll")
    intervals: dict[str, Any] = {"coverage90": estimate(rows[OURS]["coverage90"], units)}
    for key in keys:
        intervals[key] = {name: estimate(rows[name][key], units) for name in rows}
        intervals[f"{key}_gain"] = {n: test(n, OURS, key).estimate for n in outcome.baselines}
    if outcome.has_classes:
        some = sample_rows(len(y), _MOST_RANKED)
        intervals["auroc"] = {
            name: bootstrap(
                classification.class_auroc, *as_arrays(y[some], forecast[some]), groups=units[some]
            )._replace(value=scores[name]["auroc"])
            for name, forecast in forecasts.items()
        }
    guess = next((name for name in outcome.baselines if baselines()[name].is_guess), None)
    alarms = [
        baselines()[name].alarm
        for name in outcome.baselines
        if guess and baselines()[name].alarm and test(guess, name, keys[0]).low > 0
    ]
    ranked = sorted(outcome.baselines, key=lambda name: scores[name][keys[0]])
    tests = {name: test(name, OURS, keys[0]) for name in ranked}
    return Comparison(keys[0], scores, intervals, tests, guess, alarms)


def as_arrays(y: np.ndarray, forecast: ClassForecast) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class as a position, and the probabilities: what `classification` takes."""
    return pd.Index(forecast.classes).get_indexer(y), forecast.proba.to_numpy(float)


def score_classes(y: np.ndarray, forecast: ClassForecast) -> dict[str, Any]:
    """Every score, for rows that all have a label and a forecast."""
    arrays, rows = as_arrays(y, forecast), _losses(y, forecast)
    return {
        "n": len(y),
        "accuracy": rows["accuracy"].mean(),
        "balanced_accuracy": classification.balanced_accuracy(*arrays),
        "auroc": classification.class_auroc(*arrays),
        "log_loss": rows["log_loss"].mean(),
        "ece": classification.expected_calibration_error(*arrays),
        "coverage90": rows["coverage90"].mean(),
        "set_size": rows["set_size"].mean(),
    }


def holm(p_values: list[float]) -> np.ndarray:
    """The p-values, adjusted for being several (Holm, 1979)."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def _losses(y: np.ndarray, forecast: Any) -> pd.DataFrame:
    rows = row_scores(y, answers(forecast))
    if isinstance(forecast, ClassForecast):
        return rows.assign(accuracy=1 - rows["error_rate"], log_loss=-forecast.log_proba_of(y))
    return rows.assign(nll=-forecast.logpdf(y))
