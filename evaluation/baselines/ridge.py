from typing import Any

import numpy as np

from evaluation.baselines import Baseline
from evaluation.dataset import Split
from evaluation.linear import linear_forecast
from evaluation.task import Task
from models.folds import sample_rows

_MOST_ROWS = 200_000  # a linear model has long since settled


def flat_features(model: Any, X: Any, without: tuple[str, ...]) -> np.ndarray:
    """Standardised sources side by side: a sequence by its mean, and a missing source as zeros."""
    sources = model.source_features(X)
    filled = [np.nan_to_num(sources[name]) for name in sources if name not in without]
    return np.hstack([values.mean(axis=1) if values.ndim == 3 else values for values in filled])


def forecast(task: Task, split: Split, model: Any) -> Any:
    train = split.train
    train = train[sample_rows(len(train), _MOST_ROWS)]
    features = (flat_features(model, rows.X, task.without) for rows in (train, split.new))
    return linear_forecast(task, train, *features)


BASELINE = Baseline("ridge regression", "A linear model of the same features.", forecast)
