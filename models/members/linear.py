"""A linear path beside the network, solved in closed form, for few rows of many columns.

A network has too few rows there to learn which sources to ignore. Bayesian linear regression
learns it from the evidence (MacKay, 1992), and held-out rows decide how much of the mean it gives.
"""

from collections.abc import Sequence
from typing import Literal, get_args

import keras
import numpy as np
from keras import ops
from sklearn.linear_model import ridge_regression

from models.chunks import in_chunks
from models.folds import sample_rows
from models.formulas import Tensor
from models.heads.numbers.outputs import Outputs
from models.layers import Layer, Shape, register
from models.trainer import TrainingSet

Prior = Literal["shared", "by_source", "by_column"]
"""What has a variance of its own. Few rows cannot tell which is right, so all are averaged."""

_STEPS = 30
_MOST_EVIDENCE_ROWS = 200
_USUAL_SIGNAL, _USUAL_NOISE = 0.1, 0.25  # shares of the target's variance, worth a row or two
_SHARES = np.linspace(0, 1, 21)
_PULL_TO_HALF = 4


@register
class LinearPath(Layer):
    """Moves each member's mean a share of the way to its own linear estimate.

    It takes the network's output, which sources are present, and each source with zeros for NaN.
    Only the network has learnt to do without a source, so the share falls with what is missing.
    """

    width: int
    n_members: int
    n_sources: int

    is_closed_form = True

    def setup(self) -> None:
        self.coefficients = self.add_statistic("coefficients", self.width, self.n_members)
        self.intercepts = self.add_statistic("intercepts", self.n_members)
        self.low = self.add_statistic("low", self.width)
        self.high = self.add_statistic("high", self.width)
        self.importance = self.add_statistic("importance", self.n_sources, self.n_members)
        self.share = self.add_statistic("share")

    def call(self, inputs: list[Tensor]) -> Tensor:
        outputs, present, *sources = inputs
        flat = [ops.mean(x, axis=1) if len(x.shape) == 3 else x for x in sources]
        features = ops.maximum(ops.minimum(ops.concatenate(flat, axis=-1), self.high), self.low)
        linear = ops.expand_dims(ops.matmul(features, self.coefficients) + self.intercepts, -1)
        share = ops.expand_dims(self.share * ops.square(ops.matmul(present, self.importance)), -1)
        mean, noise, sigmas = Outputs.of(outputs)
        return ops.concatenate([mean + share * (linear - mean), noise, sigmas], axis=-1)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return shapes[0]


def add_linear_path(network: keras.Model, data: TrainingSet) -> keras.Model:
    """The trained network with a `LinearPath` after it. Each member's learns from its own rows."""
    filled = [np.nan_to_num(values) for values in data.inputs.values()]
    blocks = [(x.mean(axis=1) if x.ndim == 3 else x).astype(float) for x in filled]
    X, owners = np.hstack(blocks), np.repeat(range(len(blocks)), [x.shape[1] for x in blocks])
    fits = [fit_linear(X, data.targets, owners, weights, data.seed) for weights in data.weights.T]
    coefficients = np.column_stack([slopes for slopes, _ in fits])
    parts = [X[:, owners == k] @ coefficients[owners == k] for k in range(len(blocks))]
    spreads = np.std(parts, axis=1) + 1e-12

    path = LinearPath(X.shape[1], data.n_members, len(blocks), name="linear_path")
    path.coefficients.assign(coefficients)
    path.intercepts.assign(np.array([intercept for _, intercept in fits]))
    path.importance.assign(spreads / spreads.sum(axis=0))
    # A line may run on for half the training range. One wild value would otherwise wreck it.
    path.low.assign(X.min(axis=0) - np.ptp(X, axis=0) / 2)
    path.high.assign(X.max(axis=0) + np.ptp(X, axis=0) / 2)
    *sources, present = keras.tree.flatten(network.get_layer("fill_missing").output)
    blended = keras.Model(
        network.input, path([network.output, present, *sources]), name=network.name
    )

    held = np.flatnonzero(data.held_out.any(axis=1))
    errors = []
    for share in (0.0, 1.0):
        path.share.assign(share)
        outputs = in_chunks(
            lambda tensors: blended(dict(zip(data.inputs, tensors, strict=True))),
            [values[held] for values in data.inputs.values()],
        )
        errors.append(Outputs.of(outputs).errors(data.targets[held])[..., 0])
    path.share.assign(blend_share(errors, data.held_out[held]))
    return blended


def blend_share(errors: Sequence[np.ndarray], weights: np.ndarray) -> float:
    """The second estimate's share, as a posterior mean that few rows leave near a half.

    The likelihood counts half, since the network's epoch was chosen on these same rows.
    """
    first, second = errors
    blends = (
        np.array([np.sum(weights * (first + s * (second - first)) ** 2) for s in _SHARES]) + 1e-12
    )
    belief = (blends.min() / blends) ** (weights.any(axis=1).sum() / 4)
    belief *= (_SHARES * (1 - _SHARES) + 1e-3) ** _PULL_TO_HALF
    return float(np.average(_SHARES, weights=belief))


def fit_linear(
    X: np.ndarray, y: np.ndarray, owners: np.ndarray, weights: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Coefficients and an intercept. `owners` gives each column's source."""
    used = weights > 0
    if not used.any() or not np.ptp(y[used]):
        return np.zeros(X.shape[1]), float(y[used].sum() / max(1, used.sum()))
    X, y, weights = X[used], y[used], weights[used] / weights[used].mean()
    centre, mean = np.average(X, 0, weights), float(np.average(y, 0, weights))
    X, y = (X - centre) * np.sqrt(weights)[:, None], (y - mean) * np.sqrt(weights)
    sample, solutions = sample_rows(len(y), _MOST_EVIDENCE_ROWS, seed), []
    for prior in get_args(Prior):
        variances, noise = _evidence(X[sample], y[sample], owners, prior)
        scales = np.sqrt(variances)
        solutions.append(scales * ridge_regression(X * scales, y, noise))
    coefficients = np.mean(solutions, axis=0)
    return coefficients, mean - centre @ coefficients


def _evidence(
    X: np.ndarray, y: np.ndarray, owners: np.ndarray, prior: Prior
) -> tuple[np.ndarray, float]:
    """Each coefficient's prior variance and the noise's, by MacKay's fixed-point updates.

    A source's variance is shared out over its columns, so that a wide one cannot drown the rest.
    """
    total, sources = np.mean(y**2) + 1e-12, owners.max() + 1
    widths = np.maximum(np.bincount(owners, np.mean(X**2, axis=0)), 1e-9)[owners]
    groups = np.zeros_like(owners) if prior == "shared" else owners
    signal, own, noise = np.full(len(owners), total / 2 / sources), np.ones(len(owners)), total / 2
    for _ in range(_STEPS):
        variances = signal * own / widths
        precision = np.linalg.inv((X * variances) @ X.T + noise * np.eye(len(y)))
        residuals = precision @ y
        squares = (variances * (X.T @ residuals)) ** 2 * widths
        determined = variances * np.sum((precision @ X) * X, axis=0)  # 1 if by the data alone
        explained = np.bincount(groups, squares / own) + _USUAL_SIGNAL * total / sources
        signal = (explained / (np.bincount(groups, determined) + 1))[groups]
        if prior == "by_column":
            own = (squares / signal + 1) / (determined + 1)
        unexplained = noise**2 * residuals @ residuals + 2 * _USUAL_NOISE * total
        noise = unexplained / (noise * np.trace(precision) + 1)
    return signal * own / widths, float(noise)
