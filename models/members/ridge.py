"""Least-squares classifiers beside the network: one for each source, and one over all of them.

They are solved in closed form, so they need few rows. Given enough, a source's also reads a
Gaussian kernel around centres, each the mean of several training rows (a Nyström approximation).
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops
from sklearn.neighbors import NearestNeighbors

from models.folds import sample_rows
from models.formulas import Tensor, namespace, squared_norm
from models.layers import Layer, Shape, register
from models.missing import presence
from models.trainer import TrainingSet

_LIMIT = 6.0  # standard deviations; one wild value must not decide the class
_PENALTIES = np.logspace(-4, 3, 22)  # in units of one row's squared length
_MOST_ROWS = 4_000
_ROWS_PER_CENTRE = 3
_FEWEST_CENTRES, _MOST_CENTRES, _ALL_CENTRES = 40, 500, 4_000
_WIDTH_POWER = 0.25
_GAMMA = 1.0
_KERNEL_GAIN = 3.0  # of the kernel's features over the plain ones


@register
class RidgeScores(Layer):
    """Appends the classifiers' scores to the network's logits, in the same order.

    It takes those logits, which sources are present, and each source with zeros for NaN.
    """

    widths: Sequence[int]
    n_centres: Sequence[int]
    n_members: int
    n_classes: int

    is_closed_form = True

    def setup(self) -> None:
        sizes = list(zip(self.widths, self.n_centres, strict=True))
        # For each member: the source's part of the joint scores, then its own scores.
        outputs = self.n_members * 2 * self.n_classes
        self.centres = [self.add_statistic("centres", max(c, 1), width) for width, c in sizes]
        self.slopes = [self.add_statistic("slopes", width + c, outputs) for width, c in sizes]
        self.intercepts = self.add_statistic("intercepts", len(sizes), outputs)

    def call(self, inputs: list[Tensor]) -> Tensor:
        logits, present, *sources = inputs
        scores = []
        for x, count, centres, slopes in zip(
            map(_flat, sources), self.n_centres, self.centres, self.slopes, strict=True
        ):
            x = ops.concatenate([x, _kernel(x, centres)], axis=1) if count else x
            scores.append(ops.expand_dims(ops.matmul(x, slopes), 1))
        joined = (ops.concatenate(scores, axis=1) + self.intercepts) * ops.expand_dims(present, -1)
        joined = ops.reshape(joined, (-1, len(sources), self.n_members, 2 * self.n_classes))
        joint, own = ops.split(ops.transpose(joined, (0, 2, 1, 3)), 2, axis=-1)
        parts = [logits, ops.sum(joint, axis=2, keepdims=True)]
        return ops.concatenate([*parts, own] if logits.shape[2] > 1 else parts, axis=2)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        rows, members, terms, classes = shapes[0]
        return (rows, members, 2 * (terms or 0), classes)


def add_ridge_scores(network: keras.Model, data: TrainingSet, n_classes: int) -> keras.Model:
    """The trained network with `RidgeScores` after it. Each member's learn from its own rows."""
    layer = fit_scores(data, n_classes, by_source=network.output.shape[2] > 1)
    *filled, is_present = keras.tree.flatten(network.get_layer("fill_missing").output)
    outputs = layer([network.output, is_present, *filled])
    return keras.Model(network.input, outputs, name=network.name)


def fit_scores(data: TrainingSet, n_classes: int, by_source: bool) -> RidgeScores:
    rows = sample_rows(len(data.targets), _MOST_ROWS, data.seed)
    sources = [values[rows] for values in data.inputs.values()]
    present, blocks = presence(sources), [_flat(np.nan_to_num(x)).astype(float) for x in sources]
    targets = n_classes * np.eye(n_classes)[data.targets[rows]] - 1
    weights, held_out = data.weights[rows], data.held_out[rows]
    most = min(_MOST_CENTRES, _ALL_CENTRES // len(blocks)) * by_source
    centres = [_centres(x[has], most, data.seed) for x, has in zip(blocks, present.T, strict=True)]

    widths = [x.shape[1] for x in blocks]
    layer = RidgeScores(widths, list(map(len, centres)), data.n_members, n_classes, name="ridge")
    scaled = np.hstack([x / x.shape[1] ** _WIDTH_POWER for x in blocks])
    joint, joint_intercept = fit_ridge(scaled, targets, weights, held_out)
    intercepts = []
    for i, (x, part) in enumerate(
        zip(blocks, np.split(joint, np.cumsum(widths)[:-1]), strict=True)
    ):
        slopes = np.zeros((widths[i] + len(centres[i]), data.n_members, 2, n_classes))
        slopes[: widths[i], :, 0] = part / widths[i] ** _WIDTH_POWER
        intercept = np.stack([joint_intercept / len(blocks), 0 * joint_intercept], axis=1)
        if by_source and (has := present[:, i]).any():
            own = _fit_source(x[has], centres[i], targets[has], weights[has], held_out[has])
            slopes[:, :, 1], intercept[:, 1] = own
        if len(centres[i]):
            layer.centres[i].assign(centres[i])
        layer.slopes[i].assign(slopes.reshape(len(slopes), -1))
        intercepts.append(intercept.ravel())
    layer.intercepts.assign(np.array(intercepts))
    return layer


def fit_ridge(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, held_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (columns, members, classes) and intercepts, with a penalty from held-out rows."""
    basis = np.linalg.qr(X.T)[0] if X.shape[1] > len(X) else np.eye(X.shape[1])
    X = X @ basis
    penalties = _PENALTIES * (X.var(axis=0).sum() or 1.0)
    paths, errors = [], np.zeros(len(penalties))
    for learns, holds in zip(weights.T, held_out.T, strict=True):
        share = learns / (learns.sum() or 1.0)
        centre, mean, root = (
            share @ X,
            share @ targets,
            np.sqrt(share * (learns > 0).sum())[:, None],
        )
        centred = (X - centre) * root
        variances, axes = np.linalg.eigh(centred.T @ centred)
        pulls = axes.T @ (centred.T @ ((targets - mean) * root))
        path = pulls / (np.abs(variances)[:, None] + penalties[:, None, None])
        scores = ((X[holds > 0] - centre) @ axes) @ path + mean
        errors += np.square(scores - targets[holds > 0]).sum(axis=-1) @ holds[holds > 0]
        paths.append((axes, path, centre, mean))
    best = errors.argmin() if errors.any() else len(penalties) // 2
    slopes = np.stack([axes @ path[best] for axes, path, *_ in paths])
    intercepts = [
        mean - centre @ own for own, (*_, centre, mean) in zip(slopes, paths, strict=True)
    ]
    return (basis @ slopes).transpose(1, 0, 2), np.array(intercepts)


def _fit_source(
    x: np.ndarray, centres: np.ndarray, *problem: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not len(centres):
        return fit_ridge(x, *problem)
    variances, axes = np.linalg.eigh(_kernel(centres, centres))
    whitening = _KERNEL_GAIN * np.sqrt(x.shape[1]) * axes / np.sqrt(np.maximum(variances, 1e-3))
    slopes, intercepts = fit_ridge(np.hstack([x, _kernel(x, centres) @ whitening]), *problem)
    slopes[x.shape[1] :] = np.tensordot(whitening, slopes[x.shape[1] :], 1)
    return slopes, intercepts


def _centres(x: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each is the mean of a few neighbouring rows, so that no row is stored as it is."""
    x = np.unique(x, axis=0)
    count = min(most, len(x) // _ROWS_PER_CENTRE)
    if count < _FEWEST_CENTRES:
        return x[:0]
    neighbours = NearestNeighbors(n_neighbors=_ROWS_PER_CENTRE).fit(x)
    return x[neighbours.kneighbors(x[sample_rows(len(x), count, seed)])[1]].mean(axis=1)


def _flat(x: Tensor) -> Tensor:
    xp = namespace(x)
    return xp.clip(xp.mean(x, axis=1) if len(x.shape) == 3 else x, -_LIMIT, _LIMIT)


def _kernel(x: Tensor, centres: Tensor) -> Tensor:
    """exp(-|x - c|^2 / columns), which suits standardised columns."""
    xp = namespace(x)
    squares = squared_norm(x) - 2 * xp.matmul(x, xp.transpose(centres))
    return xp.exp(-(squares + xp.transpose(squared_norm(centres))) * _GAMMA / x.shape[1])
