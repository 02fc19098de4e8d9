"""The closed-form members: linear models of all sources together, and of each alone.

They need few rows, and next to no time. Each is solved once for each of the network's members,
on that member's training rows, so that all are judged on the same held-out rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from features.ridge import fit_ridge
from models.folds import sample_rows
from models.members.stack import columns_of, gaussian_kernel
from models.missing import presence
from models.trainer.plan import TrainingSet

_MOST_ROWS = 4_000
_WIDTH_POWER = 0.25
_ROWS_PER_CENTRE = 3
_FEWEST_CENTRES, _MOST_CENTRES, _ALL_CENTRES = 40, 500, 4_000
_KERNEL_GAIN = 3.0  # of the kernel's features over the plain ones


class Learner(NamedTuple):
    title: str
    source: int | None  # the one that it reads; None for all
    slopes: dict[int, np.ndarray]  # by source: (features, members, outputs)
    intercept: np.ndarray  # (members, outputs)


class Design(NamedTuple):
    """How a source becomes the features of a linear model."""

    low: np.ndarray
    high: np.ndarray
    centres: np.ndarray

    def features(self, values: np.ndarray) -> np.ndarray:
        x = columns_of(values).astype(float).clip(self.low, self.high)
        return np.hstack([x, gaussian_kernel(x, self.centres)])


def fit_learners(
    data: TrainingSet, targets: np.ndarray, kernels: bool
) -> tuple[list[Design], list[Learner]]:
    """`targets` is (rows, outputs). With `kernels`, a source's own model may be non-linear."""
    rows = sample_rows(len(targets), _MOST_ROWS, data.seed)
    sources = [values[rows] for values in data.inputs.values()]
    present, blocks = presence(sources) > 0, [columns_of(x).astype(float) for x in sources]
    problem = (targets[rows], data.weights[rows], data.held_out[rows])
    most = min(_MOST_CENTRES, _ALL_CENTRES // len(blocks)) * kernels
    designs, learners = [], [_fit_together(blocks, *problem)]
    for i, (x, has) in enumerate(zip(blocks, present.T, strict=True)):
        # A line may run on for half the training range. One wild value would otherwise wreck it.
        margin, centres = np.ptp(x, axis=0) / 2, _centres(x[has], most, data.seed)
        designs.append(Design(x.min(axis=0) - margin, x.max(axis=0) + margin, centres))
        if has.any():
            slopes, intercept = _fit_alone(x[has], centres, *(part[has] for part in problem))
            learners.append(Learner(f"linear on {data.names[i]}", i, {i: slopes}, intercept))
    return designs, learners


def _fit_together(blocks: Sequence[np.ndarray], *problem: np.ndarray) -> Learner:
    widths = [x.shape[1] for x in blocks]
    scales = np.repeat(widths, widths) ** -_WIDTH_POWER
    slopes, intercept = fit_ridge(np.hstack(blocks) * scales, *problem)
    parts = np.split(slopes * scales[:, None, None], np.cumsum(widths)[:-1])
    return Learner("linear on all sources", None, dict(enumerate(parts)), intercept)


def _fit_alone(
    x: np.ndarray, centres: np.ndarray, *problem: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not len(centres):
        return fit_ridge(x, *problem)
    variances, axes = np.linalg.eigh(gaussian_kernel(centres, centres))
    whitening = _KERNEL_GAIN * np.sqrt(x.shape[1]) * axes / np.sqrt(np.maximum(variances, 1e-3))
    features = np.hstack([x, gaussian_kernel(x, centres) @ whitening])
    slopes, intercept = fit_ridge(features, *problem)
    slopes[x.shape[1] :] = np.tensordot(whitening, slopes[x.shape[1] :], 1)
    return slopes, intercept


def _centres(x: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each is the mean of a few neighbouring rows, so that no row is stored as it is."""
    if min(most, len(x) // _ROWS_PER_CENTRE) >= _FEWEST_CENTRES:
        x = np.unique(x, axis=0)
    count = min(most, len(x) // _ROWS_PER_CENTRE)
    if count < _FEWEST_CENTRES:
        return x[:0]
    neighbours = NearestNeighbors(n_neighbors=_ROWS_PER_CENTRE).fit(x)
    return x[neighbours.kneighbors(x[sample_rows(len(x), count, seed)])[1]].mean(axis=1)
