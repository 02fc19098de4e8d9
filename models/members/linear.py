"""The closed-form members: a linear model of all sources together, and one of each alone.

They need few rows, and next to no time. Each is solved once for each of the network's members,
on that member's training rows, so that all are judged on the same held-out rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from features.ridge import fit_ridge
from models.folds import sample_rows
from models.members.evidence import fit_by_evidence
from models.members.stack import columns_of, gaussian_kernel
from models.missing import presence
from models.trainer.plan import TrainingSet

FEW_ROWS, _MOST_ROWS = 250, 4_000
_FEWEST_ALIKE, _SHARE_ALIKE = 16, 0.25  # columns, for a source to count as having one unit
_ROWS_PER_CENTRE = 3
_FEWEST_CENTRES, _MOST_CENTRES, _ALL_CENTRES = 40, 500, 4_000
_KERNEL_GAIN = 3.0  # of the kernel's features over the plain ones


class Basis(NamedTuple):
    """How a source becomes the features of a linear model."""

    low: np.ndarray
    high: np.ndarray
    centres: np.ndarray

    def features(self, values: np.ndarray) -> np.ndarray:
        x = columns_of(values).astype(float).clip(self.low, self.high)
        return np.hstack([x, gaussian_kernel(x, self.centres)])


class Linear(NamedTuple):
    source: int | None  # the one that it reads; None for all
    slopes: dict[int, np.ndarray]  # by source: (its leading features, members, outputs)
    intercept: np.ndarray  # (members, outputs)
    is_joint: bool = True  # it has a say in the joint estimate, and not only in its source's own

    def estimates(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, members, outputs), from each source's `Basis.features`."""
        parts = (np.tensordot(features[i][:, : len(s)], s, 1) for i, s in self.slopes.items())
        return sum(parts, self.intercept)

    def mapped(self, matrix: np.ndarray, offset: np.ndarray) -> "Linear":
        """The model whose estimates are `estimates @ matrix + offset`."""
        slopes = {i: part @ matrix for i, part in self.slopes.items()}
        return self._replace(slopes=slopes, intercept=self.intercept @ matrix + offset)


def fit_linear(
    data: TrainingSet, targets: np.ndarray, kernels: bool
) -> tuple[list[Basis], list[Linear]]:
    """`targets` is (rows, outputs). With `kernels`, a source's own model may be non-linear."""
    rows = sample_rows(len(targets), _MOST_ROWS, data.seed)
    sources = [values[rows] for values in data.inputs.values()]
    blocks = [columns_of(values).astype(float) for values in sources]
    counts = data.row_weights[rows, None]
    problem = targets[rows], counts * (data.weights[rows] > 0), counts * (data.held_out[rows] > 0)

    bases, models = [], [_fit_together(blocks, *problem)]
    most = min(_MOST_CENTRES, _ALL_CENTRES // len(blocks)) * kernels
    for i, (x, has) in enumerate(zip(blocks, presence(sources).T, strict=True)):
        # A line may run on for half the training range. One wild value would otherwise wreck it.
        margin, centres = np.ptp(x, axis=0) / 2, _centres(x[has], most, data.seed)
        bases.append(Basis(x.min(axis=0) - margin, x.max(axis=0) + margin, centres))
        if has.any():
            scales = _own_scales(data.spreads[i], x.shape[1])
            slopes, intercept = _fit_source(x[has], scales, centres, *(p[has] for p in problem))
            # Few rows cannot weigh many members, so then only those that see something new join.
            is_joint = len(rows) > FEW_ROWS or bool(np.ptp(scales))
            models.append(Linear(i, {i: slopes}, intercept, is_joint))
    return bases, models


def _fit_together(
    blocks: Sequence[np.ndarray], targets: np.ndarray, weights: np.ndarray, held_out: np.ndarray
) -> Linear:
    """Ridge regression; but for one output of few rows, the evidence picks out the columns."""
    X, widths = np.hstack(blocks), [x.shape[1] for x in blocks]
    if len(X) > FEW_ROWS or targets.shape[1] > 1:
        slopes, intercept = fit_ridge(X, targets, weights, held_out)
    else:
        sources = np.repeat(np.arange(len(blocks)), widths)
        fits = [fit_by_evidence(X, targets, learns, sources) for learns in weights.T]
        slopes, intercept = np.stack([s for s, _ in fits], axis=1), np.array([i for _, i in fits])
    return Linear(None, dict(enumerate(np.split(slopes, np.cumsum(widths)[:-1]))), intercept)


def _own_scales(spreads: np.ndarray, width: int) -> np.ndarray:
    """What undoes the standardising of a source whose columns share a unit, as TF-IDF's do.

    Many such columns have variances of like size. With mixed units, a few dwarf the rest.
    """
    scales, variances = np.ones(width), np.square(spreads, dtype=float)
    if np.count_nonzero(variances) >= _FEWEST_ALIKE:
        variances /= variances[variances > 0].mean()
        if variances.sum() >= _SHARE_ALIKE * (variances @ variances):
            scales[: len(spreads)] = np.sqrt(variances)
    return scales


def _fit_source(
    x: np.ndarray, scales: np.ndarray, centres: np.ndarray, *problem: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's features are whitened, as in Nyström's approximation."""
    variances, axes = np.linalg.eigh(gaussian_kernel(centres, centres))
    whitening = _KERNEL_GAIN * np.sqrt(len(scales)) * axes / np.sqrt(np.maximum(variances, 1e-3))
    features = np.hstack([x * scales, gaussian_kernel(x, centres) @ whitening])
    slopes, intercept = fit_ridge(features, *problem)
    plain, curved = np.split(slopes, [len(scales)])
    slopes = np.concatenate([plain * scales[:, None, None], np.tensordot(whitening, curved, 1)])
    return slopes, intercept


def _centres(x: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each is the mean of a few neighbouring rows, so that no row is stored as it is."""
    x = np.unique(x, axis=0) if most else x
    count = min(most, len(x) // _ROWS_PER_CENTRE)
    if count < _FEWEST_CENTRES:
        return x[:0]
    from sklearn.neighbors import NearestNeighbors  # slow to import, and only classes need it

    neighbours = NearestNeighbors(n_neighbors=_ROWS_PER_CENTRE).fit(x)
    return x[neighbours.kneighbors(x[sample_rows(len(x), count, seed)])[1]].mean(axis=1)
