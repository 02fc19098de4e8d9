"""A wide source as the rest of the model sees it: an estimate, and how unusual the row is.

Thousands of columns would drown a table's few, so ridge regression reduces them to an estimate of
the target. Training rows get theirs out of fold, so the model learns how far to trust it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

DISTANCES = ("distance", "residual")
"""The last columns: from the training rows along their principal axes, and off those axes."""

_FOLDS = 5
_LIMIT = 6.0  # standard deviations; one wild measure must not decide the estimate
_AXES, _MOST_AXIS_ROWS = 16, 2_000
_LEAST_SKILL = 2.0  # standard errors above chance

Reduction = Mapping[str, np.ndarray]


def reduce(reduction: Reduction, wide: Any, xp: Any = np) -> Any:
    """(rows, estimates + 2). `xp` is NumPy, or `keras.ops` for an export."""
    values = standardised(reduction, wide, xp)
    estimates = _product(_clipped(values, xp), reduction["slopes"], xp) + reduction["intercepts"]
    return xp.concatenate([estimates, _distances(reduction, values, xp)], axis=1)


def standardised(reduction: Reduction, wide: Any, xp: Any = np) -> Any:
    """Sparse values stay as they are, since they carry their own weights."""
    if _is_sparse(wide):
        return wide
    values = (wide - reduction["centre"]) * reduction["inverse_scale"]
    return xp.clip(xp.where(xp.isnan(values), 0.0, values), -1e6, 1e6)


def fit_reduction(
    wide: Any, targets: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """What `reduce` needs, and what it would give each row had it not learnt from that row's group.

    `targets` is (rows, estimates), with NaN in the rows that are not to be learnt from.
    """
    from features.ridge import fit_ridge

    reduction = {} if _is_sparse(wide) else _standardisation(wide)
    values, folds = standardised(reduction, wide), _folds(groups, seed)
    inputs, known = _clipped(values, np), ~np.isnan(targets[:, :1])
    targets = np.where(known, targets - targets[known[:, 0]].sum(0) / max(known.sum(), 1), 0.0)
    held_out = folds[:, None] == np.arange(folds.max() + 1)
    slopes = fit_ridge(inputs, targets, 1.0 * (~held_out & known), 1.0 * (held_out & known))[0]
    # One centre for all folds: each one's own intercept would leak the mean of its held-out rows.
    centre = np.asarray(inputs.mean(axis=0)).reshape(-1)
    scores = (inputs @ slopes.reshape(len(slopes), -1).astype("f4")).reshape(-1, *slopes.shape[1:])
    estimates = (scores - np.tensordot(centre, slopes, 1))[held_out]
    if not _beats_chance(estimates, targets):  # or standardising would make much of its noise
        estimates, slopes = 0 * estimates, 0 * slopes
    reduction |= {"slopes": slopes.mean(axis=1), "intercepts": -centre @ slopes.mean(axis=1)}

    distances = np.zeros((len(folds), len(DISTANCES)))
    order = np.random.default_rng(seed).permutation(len(folds))
    for held in held_out.T:
        others = order[~held[order]] if not held.all() else order
        # The last fold's axes stay: those of more rows would put new rows on another scale.
        reduction |= _axes(values[others[:_MOST_AXIS_ROWS]])
        distances[held] = _distances(reduction, values[held], np)
    arrays = {name: array.astype("float32") for name, array in reduction.items()}
    return arrays, np.hstack([estimates, distances])


def ridge_targets(y: pd.Series) -> pd.DataFrame:
    """A column for each class (one for two), or the number on the scale that is least skewed."""
    if y.dtype.kind not in "fiu":
        classes = pd.get_dummies(y, dtype=float).mask(y.isna(), axis=0)
        return classes.iloc[:, 1:] if classes.shape[1] == 2 else classes
    if y.min() > 0 and abs(np.log(y).skew()) < abs(y.skew()):
        y = np.log(y)
    return ((y - y.mean()) / (y.std() or 1.0)).clip(-_LIMIT, _LIMIT).to_frame("")


def _is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def _product(values: Any, matrix: np.ndarray, xp: Any) -> Any:
    return values @ matrix if _is_sparse(values) else xp.matmul(values, matrix)


def _clipped(values: Any, xp: Any) -> Any:
    return values if _is_sparse(values) else xp.clip(values, -_LIMIT, _LIMIT)


def _standardisation(wide: np.ndarray) -> dict[str, np.ndarray]:
    table = pd.DataFrame(wide, dtype=float)
    centre, spread = table.mean().fillna(0).to_numpy(), table.std().fillna(0).to_numpy()
    varies = spread > 1e-5 * np.abs(centre)
    inverse_scale = varies / np.where(varies, spread, 1.0)
    return {"centre": centre.astype("f4"), "inverse_scale": inverse_scale.astype("f4")}


def _folds(groups: np.ndarray, seed: int) -> np.ndarray:
    codes = pd.factorize(groups)[0]
    codes = codes if codes.any() else np.arange(len(codes))  # one group cannot be held out
    return np.random.default_rng(seed).permutation(codes.max() + 1)[codes] % _FOLDS


def _beats_chance(estimates: np.ndarray, targets: np.ndarray) -> bool:
    agreement = np.sum(estimates * targets, axis=1)
    return bool(agreement.sum() > _LEAST_SKILL * np.sqrt(len(agreement)) * agreement.std())


def _axes(values: Any) -> dict[str, np.ndarray]:
    """Principal axes, and a weight for each. Sparse rows have one: the direction of their mean."""
    if _is_sparse(values):
        mean = np.asarray(values.mean(axis=0)).reshape(-1, 1)
        axes = mean / (np.linalg.norm(mean) or 1.0)
    else:
        from sklearn.utils.extmath import randomized_svd

        values = _clipped(values, np)
        count = max(1, min(_AXES, len(values) // 10, values.shape[1] // 2))
        axes = randomized_svd(values, count, n_iter=3, random_state=0)[2].T
    variances = np.mean(np.square(values @ axes), axis=0)
    return {"axes": axes, "precisions": 1 / (variances + 1e-3 * variances.max() + 1e-12)}


def _distances(reduction: Reduction, values: Any, xp: Any) -> Any:
    """The logs of Hotelling's T^2 and of the squared length that the axes leave over."""
    squares = xp.square(_product(values, reduction["axes"], xp))
    if _is_sparse(values):
        length = np.asarray(values.power(2).sum(axis=1)).reshape(-1, 1)
    else:
        length = xp.sum(xp.square(values), axis=1, keepdims=True)
    along = xp.mean(squares * reduction["precisions"], axis=1, keepdims=True)
    off = xp.maximum(length - xp.sum(squares, axis=1, keepdims=True), 1e-3 * length)
    return xp.log(xp.concatenate([along, off], axis=1) + 0.01)
