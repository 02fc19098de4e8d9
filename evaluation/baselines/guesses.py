"""Guesses from the training targets alone, and from a person's last true score."""

from typing import Any

import numpy as np
import pandas as pd

from evaluation.baselines import Baseline, only_for
from evaluation.dataset import Dataset, Split
from evaluation.linear import by_head, gaussian
from evaluation.task import Task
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
    train, last = split.train, _last(split.new).astype(float)
    changes = (train.y - _last(train).astype(float)).dropna()
    usual = np.sqrt(np.mean(changes**2)) if len(changes) else _spread(train.y)
    sigmas = np.where(last.isna(), _spread(train.y), usual)
    return gaussian(task, train, last.fillna(train.y.mean()).to_numpy(), sigmas)


def _last_class(task: Task, split: Split, model: Any) -> Any:
    """It is as sure as training found labels to last. A first visit gets the classes' shares."""
    train = split.train
    classes, counts = np.unique(train.y, return_counts=True)
    shares = counts / len(train)
    seen, new = (_last(rows).to_numpy()[:, None] == classes for rows in (train, split.new))
    kept, by_chance = np.sum(_last(train) == train.y), np.sum(seen @ shares)
    lasting = max(kept - by_chance, 0) / (seen.sum() - by_chance + 1)
    seen, new = (shares + lasting * (x - x.any(axis=1)[:, None] * shares) for x in (seen, new))
    return ClassForecast.from_proba(new, classes, seen, train.y)


def _last(rows: Dataset) -> pd.Series:
    return rows.tables["carry_forward"]["last"]


def _spread(y: np.ndarray) -> float:
    """That of a new draw around the mean of these."""
    return np.std(y, ddof=1) * np.sqrt(1 + 1 / len(y))


MEAN = Baseline(
    "the training mean",
    "It sees no input at all.",
    _mean,
    applies=only_for("numbers"),
    is_guess=True,
)
COMMONEST = Baseline(
    "the commonest class",
    "It sees no input, and gives each class its share of the training rows.",
    _commonest,
    applies=only_for("classes"),
    is_guess=True,
)
CARRY_FORWARD = Baseline(
    "the last score carried forward",
    "It repeats the true score of a person's previous visit. At a first visit it can only guess.",
    by_head(numbers=_last_score, classes=_last_class),
    applies=lambda task, train: "carry_forward" in train.tables,
)
