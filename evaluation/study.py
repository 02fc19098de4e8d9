"""A model and its baselines on a user's own rows: every split fitted, and the forecasts pooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from evaluation.baselines import baselines
from evaluation.dataset import Dataset, Split
from evaluation.experiment import Measured, Trial
from evaluation.splits import cross_validation
from evaluation.task import Task
from evaluation.worth import ablate
from models.forecast import Forecast

OURS = "model"
"""Our model's name among those of its baselines."""

Estimators = Callable[..., Any]
"""Makes an unfitted estimator from a method's name, and options to lay over the study's."""


@dataclass
class Outcome:
    """The model, and forecasts for rows that had no part in making them."""

    task: Task
    model: Any
    rows: Dataset
    forecast: Forecast
    baselines: dict[str, Forecast] = field(default_factory=dict)
    ablated: pd.DataFrame = field(default_factory=pd.DataFrame)
    """From `evaluation.worth.ablate`, for a sample of the rows, indexed by their positions."""
    fold: np.ndarray | None = None
    """Under cross-validation, each row's fold from 1; 0 where the final model forecast it."""

    @cached_property
    def known(self) -> np.ndarray:
        """Which rows have both a truth and a forecast."""
        return np.isfinite(self.rows.y) & np.isfinite(self.forecast.mean)

    @cached_property
    def units(self) -> np.ndarray:
        """Rows that share a number are not independent: a group, or neighbours in time."""
        in_blocks = self.task.ordered and self.rows.groups is None
        return self.rows.units // (max(1, round(len(self.rows) ** 0.5)) if in_blocks else 1)

    def count(self, rows: int) -> str:
        return self.task.count(rows)


class Study:
    """Plans the splits at once, so that a bad request is refused before any fit."""

    def __init__(self, task: Task, train: Dataset, test: Dataset) -> None:
        self.task, self.train, self.test = task, train, test
        self.folds = _folds(task, train)
        self.splits = [Split.blind(train, fit, train[held]) for fit, held in self.folds]
        self.splits.append(Split.blind(train, None, test))

    def trials(self, estimators: Estimators) -> list[Trial]:
        """Ours on each split, the last being the model to keep; then the rival networks."""
        task = self.task
        trials = [Trial(estimators(task.method), s, partial(_assess, task)) for s in self.splits]
        for name, baseline in baselines().items():
            is_scored = self.folds or np.isfinite(self.test.y).any()
            if is_scored and baseline.method not in ("", task.method):
                rival = estimators(baseline.method, trust=False, set_aside=False)
                measure = partial(forecast_as, name, task)
                trials += [Trial(rival, split, measure) for split in self.splits if len(split.new)]
        return trials

    def outcome(self, measured: Sequence[Measured]) -> Outcome:
        """The forecasts of all the trials as one, in the order of the rows."""
        train, test, found = self.train, self.test, [result.value for result in measured]
        rows = test if not self.folds else train.followed_by(test) if len(test) else train
        positions = [
            *(held for _, held in self.folds),
            np.arange(len(rows))[len(rows) - len(test) :],
        ]
        order = np.argsort(np.concatenate(positions))
        forecasts = {
            name: Forecast.concat([parts[name] for parts in found if name in parts])[order]
            for name in (OURS, *baselines())
            if any(name in parts for parts in found)
        }
        outcome = Outcome(self.task, found[len(self.folds)]["fitted"], rows, forecasts.pop(OURS))
        outcome.baselines = forecasts if outcome.known.any() else {}
        outcome.ablated = pd.concat(
            parts["ablated"].set_axis(held[parts["ablated"].index])
            for parts, held in zip(found, positions, strict=False)
            if len(held)
        )
        if self.folds:
            numbers = [*range(1, len(self.folds) + 1), 0]
            outcome.fold = np.repeat(numbers, list(map(len, positions)))[order]
        return outcome


def forecast_as(name: str, task: Task, model: Any, split: Split) -> dict[str, Any]:
    return {name: model.predict_dist(split.new.X, without=task.without)}


def _assess(task: Task, model: Any, split: Split) -> dict[str, Any]:
    """Our forecast and the simple baselines', by name. A fold's model is not needed again."""
    found = {"fitted": model if split.fit is None else None}
    if not len(split.new):
        return found
    for name, baseline in baselines().items():
        if baseline.forecast and (forecast := baseline.forecast(task, split, model)) is not None:
            found[name] = forecast
    found["ablated"] = ablate(model, split.new, task.without)
    return found | forecast_as(OURS, task, model, split)


def _folds(task: Task, train: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    if task.folds and not 2 <= task.folds <= (units := len(np.unique(train.units))):
        what = f"{task.noun}s" if train.groups is None else f"groups of {task.noun}s"
        raise InputError(
            f"{task.folds} folds cannot be made from {units} {what} with a known {task.target}. "
            "Ask for at least 2 folds, and no more than that; or give more data."
        )
    return cross_validation(train, task.folds, task.seed) if task.folds else []
