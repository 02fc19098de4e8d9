"""The linear model behind several baselines, tuned on training rows alone."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

from evaluation.dataset import Dataset
from evaluation.splits import cross_validation
from evaluation.task import Task
from features.names import fold
from models.folds import sample_rows
from models.forecast import Forecast

_PENALTIES = np.logspace(-3, 5, 25)
_FOLDS = 10
_TUNING_WORK = 2e9  # rows x columns^2; more rows than that allows are sampled
_TUNING_ROWS = (1000, 20_000)


def linear_forecast(task: Task, train: Dataset, seen: np.ndarray, new: np.ndarray) -> Forecast:
    """Ridge regression of `train.y` on `seen`. Inner folds pick its penalty and give its sigma."""
    most = np.clip(_TUNING_WORK / seen.shape[1] ** 2, *_TUNING_ROWS)
    tuning = sample_rows(len(train), int(most), task.seed)
    X, y = seen[tuning].astype(float), train.y[tuning]
    errors = []
    # With folds, RidgeCV refits for each penalty. A copy of the target for each shares one SVD.
    for fit, held in inner_splits(task, train[tuning]):
        ridges = Ridge(_PENALTIES, solver="svd").fit(X[fit], np.tile(y[fit, None], len(_PENALTIES)))
        errors.append(ridges.predict(_clipped(X[held], X[fit])) - y[held, None])
    mse = np.mean(np.concatenate(errors) ** 2, axis=0)
    ridge = Ridge(_PENALTIES[mse.argmin()]).fit(seen.astype(float), train.y)
    return gaussian(task, train, ridge.predict(_clipped(new, seen)), np.sqrt(mse.min()))


def gaussian(task: Task, train: Dataset, means: np.ndarray, sigma: float) -> Forecast:
    """Sigma has a floor, or a constant target would get an infinite density."""
    sigma = max(sigma, 1e-12 * np.abs(train.y).max(), 1e-30)
    return Forecast.from_members(means, sigma, task.bounds)


def inner_splits(task: Task, train: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    """They keep groups whole or, if the rows are ordered in time, only look forwards."""
    if task.ordered and len(train) >= 2 * _FOLDS:  # the earliest fits would be too starved
        return list(TimeSeriesSplit(_FOLDS - 1).split(train.y))[_FOLDS // 2 - 1 :]
    return cross_validation(train, _FOLDS, task.seed)


def standardised(train: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Z-scores for numbers and 0/1 columns for text, both learnt from `train`. Unknown is 0."""
    both = pd.concat([train, new.reindex(columns=train.columns)], ignore_index=True)
    parts = [np.zeros((len(both), 1))]
    for name, seen in train.items():
        if pd.api.types.is_numeric_dtype(seen):
            values = pd.to_numeric(both[name], errors="coerce").astype(float)
            seen = seen.astype(float)
            parts.append(((values - seen.mean()) / (seen.std() or 1)).fillna(0).to_numpy()[:, None])
        else:
            folded = both[name].astype(object).map(fold, na_action="ignore")
            categories = folded[: len(train)].dropna().unique()
            parts.extend(folded.isin([category]).to_numpy()[:, None] for category in categories)
    features = np.hstack(parts)
    return features[: len(train)], features[len(train) :]


def _clipped(new: np.ndarray, train: np.ndarray) -> np.ndarray:
    """A line may run on for half the training range. One wild value would wreck its RMSE."""
    low, high = train.min(axis=0), train.max(axis=0)
    return new.clip(low - (high - low) / 2, high + (high - low) / 2)
