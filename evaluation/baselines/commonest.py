from typing import Any

import numpy as np

from evaluation.baselines import Baseline
from evaluation.dataset import Split
from evaluation.task import Task
from models.forecast.classes import ClassForecast


def forecast(task: Task, split: Split, model: Any) -> Any:
    y = split.train.y
    classes, counts = np.unique(y, return_counts=True)
    new, seen = (np.tile(counts / len(y), (rows, 1)) for rows in (len(split.new), len(y)))
    return ClassForecast.from_proba(new, classes, seen, y)


BASELINE = Baseline(
    "the commonest class",
    "It sees no input, and gives each class its share of the training rows.",
    forecast,
    applies=lambda task, train: task.head == "classes",
    is_guess=True,
)
