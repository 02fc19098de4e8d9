"""The linear model behind several baselines, tuned on training rows alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit

from evaluation.classification import class_nll
from evaluation.dataset import Dataset
from evaluation.splits import cross_validation
from evaluation.task import Task
from models.folds import sample_rows
from models.forecast.classes import ClassForecast
from models.forecast.numbers import Forecast

_PENALTIES = np.logspace(-3, 5, 25)
_LOGISTIC_PENALTIES = np.logspace(4, -4, 17)  # from the strongest, so each fit starts the next
_FOLDS, _LOGISTIC_FOLDS = 10, 5
_TUNING_WORK = 2e9  # rows x columns^2; more rows than that allows are sampled
_TUNING_ROWS = (1000, 20_000)
_OVERFITTED = 1.1  # times the least log loss; weaker penalties are slow to fit, and only worse
_LEAST_PROBABILITY = 1e-6  # of a class that the rows fitted to lack


def ridge_forecast(task: Task, train: Dataset, seen: np.ndarray, new: np.ndarray) -> Forecast:
    """From `seen` to `train.y`, asked about `new`. Inner folds give its penalty and its sigma."""
    seen, new = seen.astype(float), new.astype(float)
    splits, truth = _inner_splits(task, train, seen.shape[1], _FOLDS)
    estimates = [_ridge(seen[fit], train.y[fit], seen[held]) for fit, held in splits]
    mse = np.mean((np.concatenate(estimates) - truth[:, None]) ** 2, axis=0)
    ridge = Ridge(_PENALTIES[mse.argmin()]).fit(seen, train.y)
    return gaussian(task, train, ridge.predict(_clipped(new, seen)), np.sqrt(mse.min()))


def logistic_forecast(
    task: Task, train: Dataset, seen: np.ndarray, new: np.ndarray
) -> ClassForecast:
    """The same for classes. The inner folds calibrate its prediction sets."""
    seen, new = seen.astype(float), new.astype(float)
    splits, truth = _inner_splits(task, train, seen.shape[1], _LOGISTIC_FOLDS)
    classes, codes = np.unique(train.y, return_inverse=True)
    paths = [_logistic(seen[fit], codes[fit], seen[held], len(classes)) for fit, held in splits]
    tried = []
    for penalty, *parts in zip(_LOGISTIC_PENALTIES, *paths, strict=True):
        held_out = np.concatenate(parts)
        tried.append((class_nll(np.searchsorted(classes, truth), held_out), penalty, held_out))
        least, best, calibrating = min(tried, key=lambda each: each[0])
        if tried[-1][0] > _OVERFITTED * least:
            break
    proba = next(_logistic(seen, codes, new, len(classes), np.array([best])))
    return ClassForecast.from_proba(proba, classes, calibrating, truth)


def gaussian(task: Task, train: Dataset, means: np.ndarray, sigma: Any) -> Forecast:
    """Sigma has a floor, or a constant target would get an infinite density."""
    sigma = np.maximum(sigma, max(1e-12 * np.abs(train.y).max(), 1e-30))
    return Forecast.from_members(means, sigma, task.bounds)


def _inner_splits(
    task: Task, train: Dataset, columns: int, folds: int
) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """Splits that keep groups whole or only look forwards in time, and their held-out targets."""
    most = np.clip(_TUNING_WORK / columns**2, *_TUNING_ROWS)
    rows = sample_rows(len(train), int(most), task.seed)
    if task.ordered and len(rows) >= 2 * _FOLDS:  # the earliest fits would be too starved
        splits = list(TimeSeriesSplit(_FOLDS - 1).split(rows))[_FOLDS // 2 - 1 :]
    else:
        tuning = Dataset(None, train.ids, train.y, train.groups)[rows]
        splits = cross_validation(tuning, folds, task.seed)
    splits = [(rows[fit], rows[held]) for fit, held in splits]
    return splits, np.concatenate([train.y[held] for _, held in splits])


def _ridge(seen: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(rows, penalties). RidgeCV would refit for each; a copy of y for each shares one SVD."""
    ridges = Ridge(_PENALTIES, solver="svd").fit(seen, np.tile(y[:, None], len(_PENALTIES)))
    return ridges.predict(_clipped(new, seen))


def _logistic(
    seen: np.ndarray,
    codes: np.ndarray,
    new: np.ndarray,
    classes: int,
    penalties: np.ndarray = _LOGISTIC_PENALTIES,
) -> Iterator[np.ndarray]:
    """(rows, classes) under each penalty in turn."""
    new, present = _clipped(new, seen), np.unique(codes)
    if seen.shape[1] > len(seen):  # the weights lie in the span of the rows, which is smaller
        basis = np.linalg.qr(seen.T)[0]
        seen, new = seen @ basis, new @ basis
    model = LogisticRegression(warm_start=True, max_iter=500)
    for penalty in penalties:
        proba = np.full((len(new), classes), _LEAST_PROBABILITY)
        model.set_params(C=1 / penalty)
        proba[:, present] += model.fit(seen, codes).predict_proba(new) if len(present) > 1 else 1
        yield proba / proba.sum(axis=1, keepdims=True)


def _clipped(new: np.ndarray, train: np.ndarray) -> np.ndarray:
    """A line may run on for half the training range. One wild value would wreck its score."""
    low, high = train.min(axis=0), train.max(axis=0)
    return new.clip(low - (high - low) / 2, high + (high - low) / 2)
