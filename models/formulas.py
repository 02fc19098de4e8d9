"""Each equation once. "Deep split" is Sarawgi et al.'s paper, "DEN" Chandorkar and Kharbanda's.

A function takes Keras tensors or NumPy arrays, and answers in kind. Members lie on axis 1.
"""

import math
from typing import Any

import numpy as np

Tensor = Any


def namespace(values: Tensor) -> Any:
    """NumPy for an array, else `keras.ops`. Scoring a forecast thus never loads TensorFlow."""
    if isinstance(values, np.ndarray | np.generic):
        return np
    from keras import ops

    return ops


def split_gaussian(mean: Tensor, sigmas: Tensor) -> Any:
    """Deep split, equations 1 to 3: one shared mean, and a diagonal of the sources' sigmas."""
    import tensorflow_probability as tfp  # slow to import, and not every fit needs it

    means = mean + namespace(sigmas).zeros_like(sigmas)
    return tfp.distributions.MultivariateNormalDiag(loc=means, scale_diag=sigmas)


def split_nll(targets: Tensor, mean: Tensor, sigmas: Tensor) -> Tensor:
    """Deep split, equation 4: -log p(y, ..., y) under `split_gaussian`."""
    return -split_gaussian(mean, sigmas).log_prob(targets + namespace(sigmas).zeros_like(sigmas))


def gaussian_nll(errors: Tensor, sigma: Tensor) -> Tensor:
    """Deep split, equation 4, for one source: log(sigma) + (error / sigma)^2 / 2 + constant."""
    xp = namespace(errors)
    return xp.log(sigma) + 0.5 * xp.square(errors / sigma) + 0.5 * math.log(2 * math.pi)


def mixture_mean(values: Tensor, shares: Tensor | None = None) -> Tensor:
    """Deep split, equations 6 and 8; DEN, equation 3. Members count equally, or by `shares`."""
    xp = namespace(values)
    if shares is None:
        return xp.mean(values, axis=1, keepdims=True)
    return xp.sum(shares * values, axis=1, keepdims=True)


def mixture_moments(
    means: Tensor, variances: Tensor, shares: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Deep split, equation 7: the mean, and the variances within and between members.

    The two add up to the mixture's variance. The one between members is DEN's equation 4.
    """
    mean = mixture_mean(means, shares)
    between = mixture_mean(namespace(means).square(means - mean), shares)
    return mean, mixture_mean(variances, shares), between


def log_softmax(logits: Tensor) -> Tensor:
    xp = namespace(logits)
    shifted = logits - xp.max(logits, axis=-1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True))


def mean_probabilities(logits: Tensor, temperature: float = 1.0) -> Tensor:
    """DEN, equation 3: (rows, members, classes) logits to the members' mean probabilities."""
    xp = namespace(logits)
    return xp.mean(xp.exp(log_softmax(logits / temperature)), axis=1)


def entropy(probabilities: Tensor) -> Tensor:
    """DEN, equation 5: -sum(p log p) over the last axis, in nats."""
    xp = namespace(probabilities)
    return -xp.sum(probabilities * xp.log(probabilities + 1e-20), axis=-1)


def mutual_information(members: Tensor) -> Tensor:
    """Of (rows, members, classes) probabilities: the entropy of the mean, less the mean entropy."""
    xp = namespace(members)
    return entropy(xp.mean(members, axis=1)) - xp.mean(entropy(members), axis=1)


def squared_norm(rows: Tensor) -> Tensor:
    """(rows, 1). Of whitened rows, it is the squared Mahalanobis distance."""
    return namespace(rows).sum(rows * rows, axis=-1, keepdims=True)


def softplus(x: Tensor) -> Tensor:
    """log(1 + e^x), in a form that stays finite once converted to TFLite."""
    from keras import ops

    return ops.relu(x) + ops.log1p(ops.exp(-ops.abs(x)))
