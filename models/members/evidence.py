"""Bayesian linear regression that learns from the evidence what to ignore (MacKay, 1992).

With few rows of many columns, held-out errors are too noisy to choose a penalty for each source.
"""

from typing import Literal, get_args

import numpy as np

Prior = Literal["shared", "by_source", "by_column"]
"""What has a variance of its own. Few rows cannot tell which is right, so all are averaged."""

_STEPS = 15
_USUAL_SIGNAL, _USUAL_NOISE = 0.1, 0.25  # shares of the targets' variance, as a weak prior


def fit_by_evidence(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (columns, outputs) and an intercept. `sources` numbers each column's source."""
    X, targets, weights = (part[weights > 0] for part in (X, targets, weights))
    shares = weights / weights.sum()
    centre, mean, root = shares @ X, shares @ targets, np.sqrt(shares * len(X))[:, None]
    X, targets = (X - centre) * root, (targets - mean) * root
    slopes = np.mean([_slopes(X, targets, sources, prior) for prior in get_args(Prior)], axis=0)
    return slopes, mean - centre @ slopes


def _slopes(X: np.ndarray, targets: np.ndarray, sources: np.ndarray, prior: Prior) -> np.ndarray:
    """The posterior mean, after fixed-point updates of the slopes' variances and the noise's.

    A source's variance is shared out over its columns, so that a wide one cannot drown the rest.
    """
    total, count = np.mean(targets**2) + 1e-12, sources.max() + 1
    widths = np.maximum(np.bincount(sources, np.mean(X**2, axis=0)), 1e-9)[sources]
    groups = np.zeros_like(sources) if prior == "shared" else sources
    signal, own, noise = np.full(len(sources), total / 2 / count), np.ones(len(sources)), total / 2
    for _ in range(_STEPS):
        variances = signal * own / widths
        precision = np.linalg.inv((X * variances) @ X.T + noise * np.eye(len(X)))
        residuals = precision @ targets
        slopes = variances[:, None] * (X.T @ residuals)
        squares = np.mean(slopes**2, axis=1) * widths
        determined = variances * np.sum((precision @ X) * X, axis=0)  # 1 if by the data alone
        explained = np.bincount(groups, squares / own) + _USUAL_SIGNAL * total / count
        signal = (explained / (np.bincount(groups, determined) + 1))[groups]
        if prior == "by_column":
            own = (squares / signal + 1) / (determined + 1)
        unexplained = noise**2 * np.mean(residuals**2) * len(X) + 2 * _USUAL_NOISE * total
        noise = unexplained / (noise * np.trace(precision) + 1)
    return slopes
