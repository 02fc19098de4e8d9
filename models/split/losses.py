"""Losses over a network's output, (rows, members, 2 + sources): mean, noise, source sigmas."""

import math
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from models.layers import Tensor, register


def as_distribution(outputs: Tensor) -> Any:
    """A deep split network's outputs as a TensorFlow Probability `MultivariateNormalDiag`.

    Its batch shape is (rows, members) and its event shape (sources,). Every component has the
    shared mean; `stddev()` gives the sources' sigmas (equations 1 to 3 of the paper).
    """
    import tensorflow_probability as tfp  # slow to import, and not every fit needs it

    outputs = ops.convert_to_tensor(outputs)
    mean, sigmas = outputs[..., :1], outputs[..., 2:]
    return tfp.distributions.MultivariateNormalDiag(
        loc=mean + ops.zeros_like(sigmas), scale_diag=sigmas
    )


def gaussian_nll(errors: Tensor, sigma: Tensor) -> Tensor:
    return ops.log(sigma) + 0.5 * ops.square(errors / sigma) + 0.5 * math.log(2 * math.pi)


def squared_error(targets: Tensor, outputs: Tensor) -> Tensor:
    return ops.square(ops.reshape(targets, (-1, 1)) - outputs[..., 0])


def split_nll(targets: Tensor, outputs: Tensor) -> Tensor:
    """Equation 4, as (rows, members)."""
    targets = ops.reshape(targets, (-1, 1, 1))
    return -as_distribution(outputs).log_prob(targets + ops.zeros_like(outputs[..., 2:]))


@register
class SplitNLL(keras.losses.Loss):
    """The paper's loss for `model.compile`: minus `as_distribution(outputs).log_prob(y)`.

    Each member is scored on its own, and the scores are averaged. Where the network has an overall
    noise head, that head learns alongside without adding to the reported value.
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        errors = ops.stop_gradient(ops.reshape(y_true, (-1, 1)) - y_pred[..., 0])
        noise = gaussian_nll(errors, y_pred[..., 1])
        return ops.mean(split_nll(y_true, y_pred) + noise - ops.stop_gradient(noise), axis=1)


@dataclass(frozen=True)
class PaperObjective:
    """Equation 4 per source, both to train on and to pick the best epoch."""

    def loss(self, targets: Tensor, outputs: Tensor) -> Tensor:
        return split_nll(targets, outputs)

    def score(self, targets: Tensor, outputs: Tensor) -> Tensor:
        errors = targets[:, None, None] - outputs[..., :1]
        return ops.mean(gaussian_nll(errors, outputs[..., 2:]), axis=-1)


@dataclass(frozen=True)
class BetaObjective:
    """Beta-NLL (Seitzer et al., 2022) for the mean and noise; the source sigmas only follow.

    Plain NLL gives up on rows it finds hard; weighting each by noise^(2 beta) does not. The best
    epoch is that of least squared error, since sigma is rescaled on held-out rows afterwards.
    """

    beta: float

    def loss(self, targets: Tensor, outputs: Tensor) -> Tensor:
        mean, noise, sigmas = ops.split(outputs, [1, 2], axis=-1)
        errors = targets[:, None, None] - mean
        following = ops.mean(gaussian_nll(ops.stop_gradient(errors), sigmas), -1, keepdims=True)
        weight = ops.stop_gradient(noise) ** (2 * self.beta)
        return ops.squeeze(weight * (gaussian_nll(errors, noise) + following), axis=-1)

    def score(self, targets: Tensor, outputs: Tensor) -> Tensor:
        return squared_error(targets, outputs)
