"""Each equation once. "Deep split" is Sarawgi et al.'s paper, "DEN" Chandorkar and Kharbanda's.

A function takes Keras tensors or NumPy arrays, and answers in kind. Members lie on axis 1.
"""

import math
from typing import Any, NamedTuple

from models.arrays import Tensor, activate, is_keras, namespace

MIN_SIGMA = 1e-4


class Outputs(NamedTuple):
    """A network's output for a number, (rows, members, 2 + sources), by name.

    Each part has three axes. A trunk gives no source sigmas.
    """

    mean: Tensor
    noise: Tensor
    sigmas: Tensor

    @classmethod
    def of(cls, outputs: Tensor) -> "Outputs":
        return cls(*namespace(outputs).split(outputs, [1, 2], axis=-1))

    def errors(self, targets: Tensor) -> Tensor:
        return namespace(self.mean).reshape(targets, (-1, 1, 1)) - self.mean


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


def softmax(logits: Tensor) -> Tensor:
    xp = namespace(logits)
    return activate("softmax", logits) if is_keras(logits) else xp.exp(log_softmax(logits))


def mean_probabilities(logits: Tensor, temperature: float = 1.0) -> Tensor:
    """DEN, equation 3: (rows, members, classes) logits to the members' mean probabilities."""
    return namespace(logits).mean(softmax(logits / temperature), axis=1)


def entropy(probabilities: Tensor) -> Tensor:
    """DEN, equation 5: -sum(p log p) over the last axis, in nats."""
    xp = namespace(probabilities)
    return -xp.sum(probabilities * xp.log(probabilities + 1e-20), axis=-1)


def mutual_information(members: Tensor) -> Tensor:
    """Of (rows, members, classes) probabilities: the entropy of the mean, less the mean entropy."""
    xp = namespace(members)
    return entropy(xp.mean(members, axis=1)) - xp.mean(entropy(members), axis=1)


def pool_logits(logits: Tensor, temperature: float = 1.0) -> dict[str, Tensor]:
    """The members' mean `probabilities`, their `entropy`, and the mutual `information`."""
    members = softmax(logits * (1 / temperature))
    probabilities = namespace(members).mean(members, axis=1)
    return {
        "probabilities": probabilities,
        "entropy": entropy(probabilities),
        "information": mutual_information(members),
    }


def squared_norm(rows: Tensor) -> Tensor:
    """(rows, 1). Of whitened rows, it is the squared Mahalanobis distance."""
    return namespace(rows).sum(rows * rows, axis=-1, keepdims=True)


def softplus(x: Tensor) -> Tensor:
    """log(1 + e^x), in a form that stays finite once converted to TFLite."""
    xp = namespace(x)
    return activate("relu", x) + xp.log1p(xp.exp(-xp.abs(x)))
