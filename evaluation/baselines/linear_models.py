"""Ridge or logistic regression, on the model's own features or on a table of others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evaluation.baselines import Baseline, Forecaster
from evaluation.dataset import Dataset, Split
from evaluation.design import model_design, table_design
from evaluation.linear import logistic_forecast, ridge_forecast
from evaluation.task import Task

_SAME_FEATURES = "A linear model of the same features, with every step of any sequence."


def _ridge(task: Task, split: Split, model: Any) -> Any:
    return ridge_forecast(task, *model_design(task, split, model))


def _logistic(task: Task, split: Split, model: Any) -> Any:
    return logistic_forecast(task, *model_design(task, split, model))


def _of_table(name: str, standardise: bool = True) -> dict[str, Forecaster]:
    def by(linear: Callable[..., Any]) -> Forecaster:
        return lambda task, split, _: linear(task, *table_design(name, split, standardise))

    return {"numbers": by(ridge_forecast), "classes": by(logistic_forecast)}


def _given(name: str) -> Callable[[Task, Dataset], bool]:
    return lambda task, train: name in {*task.baseline_features, *train.tables}


RIDGE = Baseline("ridge regression", _SAME_FEATURES, {"numbers": _ridge})
LOGISTIC = Baseline("logistic regression", _SAME_FEATURES, {"classes": _logistic})
COVARIATES = Baseline(
    "a linear model of the covariates",
    "It sees who speaks, by age, sex and schooling, and for how long, but nothing that is said.",
    _of_table("covariates"),
    applies=lambda task, train: np.size(train.tables.get("covariates", ())) > 0,
)
WORDS = Baseline(
    "a linear model of the words",
    "It sees which words were said, as TF-IDF: the usual method for this job.",
    # Standardising would give a word that few said the weight of one that many did.
    _of_table("words", standardise=False),
    applies=_given("words"),
)
SILENCE = Baseline(
    "a linear model of the silences",
    "It hears only the stretches in which nobody speaks, so it should do no better than guessing.",
    _of_table("silence"),
    applies=_given("silence"),
    alarm="The silent stretches alone beat guessing, so the recording conditions give the answer "
    "away: a room or a microphone may be passing for the speaker. Distrust every acoustic source.",
)
