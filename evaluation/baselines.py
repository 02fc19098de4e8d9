"""The simple forecasts that a network must beat, fitted on training rows alone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

from features.names import fold
from models.folds import deal_folds, sample_rows
from models.forecast import Forecast

Bounds = tuple[float, float] | None

_PENALTIES = np.logspace(-3, 5, 25)
_FOLDS = 10
_TUNING_WORK = 2e9  # rows x columns^2; more rows than that allows are sampled
_TUNING_ROWS = (1000, 20_000)


def mean_forecast(y: np.ndarray, rows: int, bounds: Bounds = None) -> Forecast:
    """The training mean, with the spread that a new draw would have around it."""
    sigma = np.std(y, ddof=1) * np.sqrt(1 + 1 / len(y))
    return Forecast.from_members(np.full(rows, np.mean(y)), _floored(sigma, y), bounds)


def ridge_forecast(
    train: np.ndarray,
    y: np.ndarray,
    new: np.ndarray,
    *,
    groups: np.ndarray | None = None,
    ordered: bool = False,
    bounds: Bounds = None,
    seed: int = 0,
) -> Forecast:
    """Ridge regression. Cross-validation picks its penalty, and gives its one sigma.

    The folds keep groups whole or, if the rows are `ordered` in time, only look forwards.
    """
    most = np.clip(_TUNING_WORK / train.shape[1] ** 2, *_TUNING_ROWS)
    tuning = sample_rows(len(y), int(most), seed)
    features, targets = train[tuning].astype(float), y[tuning]
    errors = []
    for fit, held in _splits(
        len(targets), None if groups is None else groups[tuning], ordered, seed
    ):
        paths = _ridge_path(
            features[fit], targets[fit], _within_reach(features[held], features[fit])
        )
        errors.append(paths - targets[held, None])
    mse = np.mean(np.concatenate(errors) ** 2, axis=0)
    ridge = Ridge(_PENALTIES[mse.argmin()]).fit(train.astype(float), y)
    mean = ridge.predict(_within_reach(new, train))
    return Forecast.from_members(mean, _floored(np.sqrt(mse.min()), y), bounds)


def flat_features(sources: Mapping[str, np.ndarray]) -> np.ndarray:
    """Standardised sources side by side: a sequence by its mean, and a missing source as zeros."""
    filled = [np.nan_to_num(values) for values in sources.values()]
    return np.hstack([values.mean(axis=1) if values.ndim == 3 else values for values in filled])


def covariate_features(train: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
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


def _splits(
    rows: int, groups: np.ndarray | None, ordered: bool, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    if ordered and rows >= 2 * _FOLDS:  # the earliest fits would be too starved to stand for ours
        return list(TimeSeriesSplit(_FOLDS - 1).split(np.empty(rows)))[_FOLDS // 2 - 1 :]
    folds = deal_folds(rows, _FOLDS, groups, seed)
    return [(np.setdiff1d(np.arange(rows), held), held) for held in folds]


def _within_reach(new: np.ndarray, train: np.ndarray) -> np.ndarray:
    """A line may run on for half the training range. One wild value would wreck its RMSE."""
    low, high = train.min(axis=0), train.max(axis=0)
    return new.clip(low - (high - low) / 2, high + (high - low) / 2)


def _ridge_path(train: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predictions (rows, penalties), from one decomposition."""
    centre = train.mean(axis=0)
    centred = train - centre
    left, singular, axes = np.linalg.svd(centred, full_matrices=False)
    weights = (singular * (left.T @ (y - y.mean())))[:, None] / (
        singular[:, None] ** 2 + _PENALTIES
    )
    return (new - centre) @ (axes.T @ weights) + y.mean()


def _floored(sigma: float, y: np.ndarray) -> float:
    """A constant target would otherwise get an infinite density."""
    return max(float(sigma), 1e-12 * float(np.abs(y).max()), 1e-30)
