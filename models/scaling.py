"""Standard scores and principal components."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Tensor, namespace

FARTHEST = 1e4
"""Standard deviations at which a value is cut off, so that nothing after it overflows."""

# A long tail reaches this many medians of a column's positive values; fewer if it is mostly zero.
_LONG_TAIL, _LONG_SPARSE_TAIL = 30, 8
_KNEE = 0.25  # in those medians: where the scale turns from linear to logarithmic


def standardisation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and 1 / s.d., ignoring NaN. A constant or empty column is scaled by 0."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.sum(values, axis=0, where=known) / count
    spread = np.sqrt(np.sum((values - centre) ** 2, axis=0, where=known) / count)
    highest = np.max(values, axis=0, where=known, initial=-np.inf)
    lowest = np.min(values, axis=0, where=known, initial=np.inf)
    return centre, (highest > lowest) / np.maximum(spread, np.finfo("float32").tiny)


def compressed(values: Tensor, knees: np.ndarray) -> Tensor:
    """knee * log(1 + value / knee) for a positive value. A column whose knee is 0 is unchanged."""
    xp, has_knee = namespace(values), (knees > 0).astype("float32")
    above = xp.maximum(values, 0.0) * has_knee
    return values - above + xp.log(1 + above * (1 / (knees + (1 - has_knee)))) * knees


def tail_knees(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A knee for each column with a long tail, such as a count of rare words, and 0 for the rest.

    Standardised as it is, nearly all of such a column would be one value. It is still left alone
    where the (rows, outputs) `targets` clearly follow it in a straight line.
    """
    knees = np.zeros(values.shape[1], "float32")
    for place, column in enumerate(values.T):
        known = ~np.isnan(column)
        x, positive = column[known], column[column > 0]
        if not len(positive) or x.min() < 0:
            continue
        usual = np.median(positive)
        if x.max() > usual * (_LONG_SPARSE_TAIL if 2 * len(positive) < len(x) else _LONG_TAIL):
            knee = np.array([_KNEE * usual], "float32")
            straight, curved = (_explained(v, targets[known]) for v in (x, compressed(x, knee)))
            knees[place] = knee[0] * (straight < curved + 4 / len(x))
    return knees


def _explained(x: np.ndarray, targets: np.ndarray) -> float:
    """The share of the targets' variance that a straight line in x accounts for."""
    x, targets = x - x.mean(), targets - targets.mean(axis=0)
    return np.sum((x @ targets) ** 2) / (x @ x * np.sum(targets**2) or 1.0)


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
