"""`ood_score`: three scores of how unlike the training rows a row is, made into one number.

They are the distance of the input from the training inputs, that of the trunk's features from the
training features, and the members' mutual information. The log of each is standardised on held-out
rows, and `ood_score` is the sum of their softplus, so that a low one cannot cancel a high one.
"""

import math

import numpy as np
from sklearn.utils.extmath import randomized_svd

from models.arrays import Arrays, Tensor, activate, as_float32, namespace, prefixed, section
from models.formulas import softplus, squared_norm
from models.scaling import standardisation

_INPUT_AXES, _FEATURE_AXES = 24, 48
_INPUT_FLOOR, _FEATURE_FLOOR = 0.01, 1.0  # added to each variance, in units of their mean
_LEAST_REST = 1e-3  # keeps the distance, a difference of two sums, within float32's precision
_TINY = 1e-5
_SHARPNESS = 2.0


def ood_score(fitted: Arrays, inputs: Tensor, features: Tensor, information: Tensor) -> Tensor:
    """(rows,), from the standardised inputs, the trunk's features and the mutual information."""
    z = (_logs(fitted, inputs, features, information) - fitted["centre"]) * fitted["inverse_scale"]
    return namespace(z).sum(softplus(z), axis=-1)


def fit_ood(trained: tuple[np.ndarray, np.ndarray], *held_out: np.ndarray) -> Arrays:
    """From the training rows' inputs and features, and `ood_score`'s arguments for other rows."""
    inputs, features = trained
    fitted = prefixed("inputs", _fit_distance(inputs, _INPUT_AXES, _INPUT_FLOOR, inputs.ndim > 2))
    fitted |= prefixed("features", _fit_distance(features, _FEATURE_AXES, _FEATURE_FLOOR, True))
    centre, inverse_scale = standardisation(_logs(fitted, *held_out))
    # A score that hardly varies, as when the members always agree, must not amplify rounding.
    inverse_scale = _SHARPNESS * np.minimum(inverse_scale, 10)
    return fitted | as_float32({"centre": centre, "inverse_scale": inverse_scale})


def _logs(fitted: Arrays, inputs: Tensor, features: Tensor, information: Tensor) -> Tensor:
    xp = namespace(inputs)
    scores = [
        _distance(section("inputs", fitted), inputs, len(inputs.shape) > 2),
        _distance(section("features", fitted), features, True),
        xp.expand_dims(information, -1),
    ]
    return xp.log(activate("relu", xp.concatenate(scores, axis=-1)) + _TINY)


def _distance(fitted: Arrays, rows: Tensor, direction: bool) -> Tensor:
    """Squared Mahalanobis distance under probabilistic PCA, up to a factor: |z|^2 - |z A|^2."""
    z = (_flat(rows, direction) - fitted["centre"]) * fitted["inverse_scale"]
    return squared_norm(z) - squared_norm(namespace(z).matmul(z, fitted["axes"]))


def _fit_distance(rows: np.ndarray, n_axes: int, floor: float, direction: bool) -> Arrays:
    values = _flat(rows.astype(float), direction)
    centre, variance, n_axes = values.mean(axis=0), values.var(axis=0), min(n_axes, *values.shape)
    inverse_scale = (variance + floor * variance.mean() + 1e-12) ** -0.5
    z = (values - centre) * inverse_scale
    _, singular, axes = randomized_svd(z, n_axes, random_state=0)
    kept = singular**2 / len(z)
    rest = (z.var(axis=0).sum() - kept.sum()) / max(1, z.shape[1] - n_axes)
    rest = max(rest, _LEAST_REST * kept[0], 1e-12)
    axes = axes.T * np.sqrt(1 - rest / np.maximum(kept, rest))
    return as_float32({"centre": centre, "inverse_scale": inverse_scale, "axes": axes})


def _flat(rows: Tensor, direction: bool) -> Tensor:
    """With `direction`, of unit length, so that a faint image is no nearer than a bright one."""
    xp = namespace(rows)
    flat = xp.reshape(rows, (-1, math.prod(rows.shape[1:])))
    return flat * (1 / xp.sqrt(squared_norm(flat) + _TINY)) if direction else flat
