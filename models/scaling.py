"""Standard scores and principal components."""

from collections.abc import Sequence

import numpy as np

FARTHEST = 1e4
"""Standard deviations at which a value is cut off, so that nothing after it overflows."""


def standardisation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and 1 / s.d., ignoring NaN. A constant or empty column is scaled by 0."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.sum(values, axis=0, where=known) / count
    spread = np.sqrt(np.sum((values - centre) ** 2, axis=0, where=known) / count)
    highest = np.max(values, axis=0, where=known, initial=-np.inf)
    lowest = np.min(values, axis=0, where=known, initial=np.inf)
    return centre, (highest > lowest) / np.maximum(spread, np.finfo("float32").tiny)


def principal_axes(values: np.ndarray, count: int, solver: str = "auto") -> np.ndarray:
    """(columns, count) orthonormal axes, largest first. An axis with no spread is all zeros."""
    from sklearn.decomposition import PCA  # slow to import, and prediction has no use for it

    axes = np.zeros((values.shape[1], count), values.dtype)
    if (values != values[:1]).any():
        pca = PCA(min(count, *values.shape), svd_solver=solver, random_state=0).fit(values)
        spread = pca.singular_values_
        axes[:, : len(spread)] = pca.components_.T * (spread > 1e-6 * spread[0])
    return axes


def reconstruct_held_out(values: np.ndarray, count: int, folds: Sequence[np.ndarray]) -> np.ndarray:
    """Each fold's rows as rebuilt from `count` components of the other rows.

    With few rows and many columns, components fit their own rows far better than new ones.
    Projecting these reconstructions gives training rows the smaller scores that new rows get.
    """
    rebuilt = values.copy()
    for fold in folds:
        others = np.delete(values, fold, axis=0)
        if len(others) > 1:
            centre = others.mean(axis=0)
            axes = principal_axes(others, count)
            rebuilt[fold] = (values[fold] - centre) @ axes @ axes.T + centre
    return rebuilt
