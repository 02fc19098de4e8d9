"""Whether a positive, skewed target is better modelled on a log scale, judged on held-out rows.

Training the network on each scale would double a fit. Ridge regression and a small forest stand
in for it, and the scale on which their held-out errors are likeliest wins.
"""

from collections.abc import Sequence

import numpy as np

from features.ridge import fit_ridge
from models.folds import deal_folds, sample_rows
from models.forecast.scale import LogScale
from models.heads.numbers.target import FEW_LEVELS

_SKEWED = 0.5
_FOLDS, _TREES, _MOST_ROWS, _MOST_COLUMNS = 4, 16, 1_000, 200
_CLEARLY = 2.0  # standard errors by which a log scale must win
_LEAST_GAIN = 0.1  # nats a row; the network gains as much by giving each row its own sigma


def log_scales(y: np.ndarray, floor: float = 0.0) -> list[LogScale]:
    """Those worth trying, strongest first. There are none unless `y` trails up from `floor`."""
    if y.min() < floor or len(np.unique(y)) <= FEW_LEVELS:
        return []
    z = (y - y.mean()) / np.ptp(y)
    if np.mean(z**3) < _SKEWED * z.std() ** 3:
        return []
    usual = np.median(y[y > floor]) - floor
    # Values at the floor, or next to it, would otherwise stand far from all the rest.
    least = 0.0 if y.min() - floor > usual / 1_000 else usual / 10
    return [LogScale.of(y, shift - floor) for shift in (least, usual)]


def best_scale(
    scales: Sequence[LogScale],
    y: np.ndarray,
    features: Sequence[np.ndarray],
    groups: np.ndarray | None,
    seed: int,
) -> LogScale | None:
    """None if the target is as well modelled as it stands."""
    rows, plain = sample_rows(len(y), _MOST_ROWS, seed), LogScale(centre=y.mean(), spread=y.std())
    X = np.nan_to_num(np.hstack([part[rows].reshape(len(rows), -1) for part in features]))
    folds = deal_folds(len(rows), _FOLDS, None if groups is None else groups[rows], seed)
    targets = np.column_stack([scale.apply(y[rows]) for scale in (plain, *scales)])
    errors = np.abs(_held_out_estimates(X, targets, folds, seed) - targets)
    errors = errors[errors.mean(axis=1).argmin(axis=0), :, np.arange(targets.shape[1])]
    sizes = errors.mean(axis=1, keepdims=True) + 1e-9
    # Laplace densities, which a few large errors do not sway.
    densities = -errors / sizes - np.log(sizes) + [s.log_slope(y[rows]) for s in (plain, *scales)]
    gains = densities[1:] - densities[0]
    best = gains.mean(axis=1).argmax()
    needed = max(_LEAST_GAIN, _CLEARLY * gains[best].std() / len(rows) ** 0.5)
    return scales[best] if gains[best].mean() > needed else None


def _held_out_estimates(
    X: np.ndarray, targets: np.ndarray, folds: list[np.ndarray], seed: int
) -> np.ndarray:
    """(learners, rows, scales): from ridge regression, from a forest, and their mean."""
    from sklearn.ensemble import ExtraTreesRegressor

    held = np.column_stack([np.isin(np.arange(len(X)), fold) for fold in folds])
    slopes, intercepts = fit_ridge(X, targets, 1.0 - held, 1.0 * held)
    linear, trees = np.empty((2, *targets.shape))
    forest = ExtraTreesRegressor(
        _TREES, min_samples_leaf=2, max_features=min(X.shape[1], _MOST_COLUMNS), random_state=seed
    )
    for fold, rows in enumerate(held.T):
        linear[rows] = X[rows] @ slopes[:, fold] + intercepts[fold]
        trees[rows] = forest.fit(X[~rows], targets[~rows]).predict(X[rows])
    return np.stack([linear, trees, (linear + trees) / 2])
