"""Guesses from the training targets alone, and from a person's last true score."""

from typing import Any

import numpy as np

from evaluation.baselines import Baseline
from evaluation.dataset import Split
from evaluation.linear import gaussian
from evaluation.task import Task
from features.sources.history import HISTORY
from models.forecast.classes import ClassForecast


def _mean(task: Task, split: Split, model: Any) -> Any:
    train = split.train
    return gaussian(task, train, np.full(len(split.new), train.y.mean()), _spread(train.y))


def _commonest(task: Task, split: Split, model: Any) -> Any:
    y = split.train.y
    classes, counts = np.unique(y, return_counts=True)
    new, seen = (np.tile(counts / len(y), (rows, 1)) for rows in (len(split.new), len(y)))
    return ClassForecast.from_proba(new, classes, seen, y)


def _last_score(task: Task, split: Split, model: Any) -> Any:
    """Its sigma is the usual change between visits. A first visit gets the training mean."""
    train, last = split.train, split.new.tables[HISTORY]["last score"]
    changes = (train.y - train.tables[HISTORY]["last score"]).dropna()
    usual = np.sqrt(np.mean(changes**2)) if len(changes) else _spread(train.y)
    sigmas = np.where(last.isna(), _spread(train.y), usual)
    return gaussian(task, train, last.fillna(train.y.mean()).to_numpy(), sigmas)


def _last_class(task: Task, split: Split, model: Any) -> Any:
    """It is as sure as training found labels to last. A first visit gets the classes' shares."""
    train = split.train
    classes, counts = np.unique(train.y, return_counts=True)
    shares = counts / len(train)
    last = [f"last {name}" for name in classes]
    seen, new = (rows.tables[HISTORY][last].fillna(0).to_numpy() for rows in (train, split.new))
    kept, by_chance = np.sum(seen * (train.y[:, None] == classes)), np.sum(seen @ shares)
    lasting = max(kept - by_chance, 0) / (seen.sum() - by_chance + 1)
    seen, new = (shares + lasting * (x - x.sum(axis=1)[:, None] * shares) for x in (seen, new))
    return ClassForecast.from_proba(new, classes, seen, train.y)


def _spread(y: np.ndarray) -> float:
    """That of a new draw around the mean of these."""
    return np.std(y, ddof=1) * np.sqrt(1 + 1 / len(y))


MEAN = Baseline(
    "the training mean",
    "It sees no input at all.",
    {"numbers": _mean},
    is_guess=True,
)
COMMONEST = Baseline(
    "the commonest class",
    "It sees no input, and gives each class its share of the training rows.",
    {"classes": _commonest},
    is_guess=True,
)
CARRY_FORWARD = Baseline(
    "the last score carried forward",
    "It repeats the true score of a person's previous visit. At a first visit it can only guess, "
    "so it is tested at later visits alone.",
    {"numbers": _last_score, "classes": _last_class},
    applies=lambda task, train: bool(train.is_later_visit.any()),
)
