"""Ridge regression for several folds at once, with one penalty chosen on their held-out rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

_PENALTIES = np.logspace(-4, 3, 22)  # in units of one row's squared length
_SPARSE_PENALTIES = np.logspace(2, -2, 9)
_TOLERANCE, _MOST_STEPS = 3e-3, 30  # of conjugate gradients, for each penalty


def fit_ridge(
    X: Any, targets: np.ndarray, weights: np.ndarray, held_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (columns, folds, outputs) and intercepts (folds, outputs).

    `targets` is (rows, outputs). `weights` and `held_out` are (rows, folds): how much each fold
    learns from a row, and how much the row counts in that fold's choice of the penalty.
    """
    if sparse.issparse(X):
        return _fit_sparse(X, targets, weights, held_out)
    if X.shape[1] > len(X):  # the slopes lie in the span of the rows, which is smaller
        basis = np.linalg.qr(X.T)[0]
        slopes, intercepts = fit_ridge(X @ basis, targets, weights, held_out)
        return np.tensordot(basis, slopes, 1), intercepts
    penalties = _PENALTIES * (X.var(axis=0).sum() or 1.0)
    paths, errors = [], np.zeros(len(penalties))
    for learns, holds in zip(weights.T, held_out.T, strict=True):
        share = learns / (learns.sum() or 1.0)
        centre, mean = share @ X, share @ targets
        root = np.sqrt(share * np.count_nonzero(learns))[:, None]
        centred = (X - centre) * root
        variances, axes = np.linalg.eigh(centred.T @ centred)
        pulls = axes.T @ (centred.T @ ((targets - mean) * root))
        path = pulls / (np.abs(variances)[:, None] + penalties[:, None, None])
        estimates = ((X[holds > 0] - centre) @ axes) @ path + mean
        errors += np.square(estimates - targets[holds > 0]).sum(axis=-1) @ holds[holds > 0]
        paths.append((axes, path, centre, mean))
    best = errors.argmin() if errors.any() else len(penalties) // 2
    slopes = np.stack([axes @ path[best] for axes, path, _, _ in paths], axis=1)
    offsets = [mean - centre @ slopes[:, fold] for fold, (_, _, centre, mean) in enumerate(paths)]
    return slopes, np.array(offsets)


def _fit_sparse(
    X: Any, targets: np.ndarray, weights: np.ndarray, held_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By conjugate gradients, in time that grows with the cells that are not zero.

    Each penalty starts from the last one's slopes, until the held-out error rises.
    """
    shape = (X.shape[1], weights.shape[1], targets.shape[1])
    shares = (weights / np.maximum(weights.sum(axis=0), 1e-12))[..., None].astype(X.dtype)
    counts = shares * np.count_nonzero(weights, axis=0)[:, None].astype(X.dtype)
    wanted = targets[:, None].astype(X.dtype)

    def scores(slopes: np.ndarray) -> np.ndarray:
        return np.reshape(X @ slopes.reshape(shape[0], -1), (-1, *shape[1:]))

    def pulls(values: np.ndarray) -> np.ndarray:
        centred = counts * (values - np.sum(shares * values, axis=0))
        return np.ravel(X.T @ centred.reshape(len(centred), -1))

    def solve(penalty: float, start: np.ndarray) -> np.ndarray:
        normal = LinearOperator(
            (start.size,) * 2, lambda v: pulls(scores(v)) + penalty * v, dtype=X.dtype
        )
        return np.asarray(cg(normal, pulls(wanted), start, rtol=_TOLERANCE, maxiter=_MOST_STEPS)[0])

    length = float(X.data @ X.data) / X.shape[0] or 1.0
    slopes, intercepts, least = np.zeros(np.prod(shape), X.dtype), np.zeros(shape[1:]), np.inf
    for penalty in (_SPARSE_PENALTIES * length).tolist():
        errors = wanted - scores(trial := solve(penalty, slopes))
        offsets = np.sum(shares * errors, axis=0)
        if (error := np.sum(held_out[..., None] * np.square(errors - offsets))) >= least:
            break
        slopes, intercepts, least = trial, offsets, error
    return slopes.reshape(shape), intercepts
