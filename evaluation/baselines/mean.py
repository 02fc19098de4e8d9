from typing import Any

import numpy as np

from evaluation.baselines import Baseline
from evaluation.dataset import Split
from evaluation.linear import gaussian
from evaluation.task import Task


def forecast(task: Task, split: Split, model: Any) -> Any:
    """The training mean, with the spread that a new draw would have around it."""
    train = split.train
    sigma = np.std(train.y, ddof=1) * np.sqrt(1 + 1 / len(train))
    return gaussian(task, train, np.full(len(split.new), train.y.mean()), sigma)


BASELINE = Baseline(
    "the training mean",
    "It sees no input at all.",
    forecast,
    applies=lambda task, train: task.head == "numbers",
    is_guess=True,
)
