"""`ood_score`: three scores of how unlike the training rows a row is, made into one number.

They are the distance of the input from the training inputs, that of the trunk's features from the
training features, and the members' mutual information. The log of each is standardised on held-out
rows, and `ood_score` is the sum of their softplus, so that a low one cannot cancel a high one.
"""

import numpy as np
from keras import ops
from sklearn.utils.extmath import randomized_svd

from models.formulas import Tensor, softplus, squared_norm
from models.layers import Layer, Shape, register
from models.scaling import standardisation

_INPUT_AXES, _FEATURE_AXES = 24, 48
_INPUT_FLOOR, _FEATURE_FLOOR = 0.01, 1.0  # added to each variance, in units of their mean
_LEAST_REST = 1e-3  # keeps the distance, a difference of two sums, within float32's precision
_TINY = 1e-5
_SHARPNESS = 2.0


@register
class Distance(Layer):
    """Squared Mahalanobis distance under probabilistic PCA, up to a factor: |z|^2 - |z A|^2.

    Args:
        direction: Scale each row to unit length first. A faint image is then no nearer than a
            bright one.
    """

    width: int
    n_axes: int
    direction: bool

    def setup(self) -> None:
        self.centre = self.add_statistic("centre", self.width)
        self.inverse_scale = self.add_statistic("inverse_scale", self.width)
        self.axes = self.add_statistic("axes", self.width, self.n_axes)

    def learn(self, rows: np.ndarray, floor: float) -> None:
        values = np.asarray(self._prepared(ops.convert_to_tensor(rows)), float)
        centre, variance = values.mean(axis=0), values.var(axis=0)
        inverse_scale = (variance + floor * variance.mean() + 1e-12) ** -0.5
        z = (values - centre) * inverse_scale
        _, singular, axes = randomized_svd(z, self.n_axes, random_state=0)
        kept = singular**2 / len(z)
        rest = (z.var(axis=0).sum() - kept.sum()) / max(1, self.width - self.n_axes)
        rest = max(rest, _LEAST_REST * kept[0], 1e-12)
        self.centre.assign(centre)
        self.inverse_scale.assign(inverse_scale)
        self.axes.assign(axes.T * np.sqrt(1 - rest / np.maximum(kept, rest)))

    def call(self, rows: Tensor) -> Tensor:
        z = (self._prepared(rows) - self.centre) * self.inverse_scale
        return squared_norm(z) - squared_norm(ops.matmul(z, self.axes))

    def _prepared(self, rows: Tensor) -> Tensor:
        flat = ops.reshape(rows, (-1, self.width))
        return flat * ops.rsqrt(squared_norm(flat) + _TINY) if self.direction else flat

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 1)


@register
class Strangeness(Layer):
    """A list of three (rows, 1) scores to the (rows,) score."""

    def setup(self) -> None:
        self.centre = self.add_statistic("centre", 3)
        self.inverse_scale = self.add_statistic("inverse_scale", 3)

    def learn(self, scores: list[Tensor]) -> None:
        centre, inverse_scale = standardisation(np.asarray(_logs(scores), float))
        self.centre.assign(centre)
        # A score that hardly varies, as when the members always agree, must not amplify rounding.
        self.inverse_scale.assign(_SHARPNESS * np.minimum(inverse_scale, 10))

    def call(self, scores: list[Tensor]) -> Tensor:
        return ops.sum(softplus((_logs(scores) - self.centre) * self.inverse_scale), axis=-1)

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return (input_shape[0][0],)


def fit_distances(inputs: np.ndarray, features: np.ndarray) -> tuple[Distance, Distance]:
    """For the standardised inputs, and for the trunk's features, of these training rows."""
    is_image = inputs.ndim > 2
    return (
        _fitted(inputs, _INPUT_AXES, _INPUT_FLOOR, is_image, "input_distance"),
        _fitted(features, _FEATURE_AXES, _FEATURE_FLOOR, True, "feature_distance"),
    )


def _fitted(rows: np.ndarray, n_axes: int, floor: float, direction: bool, name: str) -> Distance:
    width = rows[0].size
    distance = Distance(width, min(n_axes, width, len(rows)), direction, name=name)
    distance.learn(rows, floor)
    return distance


def _logs(scores: list[Tensor]) -> Tensor:
    return ops.log(ops.relu(ops.concatenate(scores, axis=-1)) + _TINY)
