"""Principal components of a wide source, and what they make of rows they have not seen."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils.extmath import randomized_svd

_LARGEST_EXACT = 600


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """(columns, count) orthonormal axes, largest first. An axis with no spread is all zeros."""
    rows, columns = centred.shape
    if min(rows, columns) > _LARGEST_EXACT:
        _, spread, axes = randomized_svd(centred, count, random_state=0)
        axes = axes.T
    else:
        wide = rows < columns
        variance, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        spread = np.sqrt(np.maximum(variance[::-1][:count], 0))
        axes = vectors[:, ::-1][:, :count]
        if wide:
            axes = centred.T @ axes / np.where(spread > 0, spread, 1)
    axes = axes * (spread > 1e-6 * spread.max(initial=0))
    # An axis and its opposite are equally good, and libraries differ in which they return.
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0))
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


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
            axes = principal_axes(others - centre, count)
            rebuilt[fold] = (values[fold] - centre) @ axes @ axes.T + centre
    return rebuilt
