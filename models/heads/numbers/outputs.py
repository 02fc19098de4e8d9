"""A network's output for a number, (rows, members, 2 + sources), and the losses over it."""

from functools import cache
from typing import Any, NamedTuple

import keras
from keras import ops

from models.formulas import Tensor, gaussian_nll, namespace, softplus, split_gaussian, split_nll
from models.layers import Elementwise, Layer, Shape, register
from models.trainer import Objective

MIN_SIGMA = 1e-4


class Outputs(NamedTuple):
    """The parts of that output by name, each with three axes. A trunk gives no source sigmas."""

    mean: Tensor
    noise: Tensor
    sigmas: Tensor

    @classmethod
    def of(cls, outputs: Tensor) -> "Outputs":
        return cls(*namespace(outputs).split(outputs, [1, 2], axis=-1))

    def errors(self, targets: Tensor) -> Tensor:
        return namespace(self.mean).reshape(targets, (-1, 1, 1)) - self.mean


@register
class GaussianHead(Layer):
    """Lays out the `Outputs` of a network with sources.

    It takes a list: the mean and perhaps a raw noise; a raw sigma per source; and the error that
    absent sources add to each sigma. Without a noise head, noise^2 is the mean of the sources'
    variances; without sigmas, each source repeats the noise.
    """

    n_sources: int

    def call(self, heads: list[Tensor]) -> Tensor:
        shared, *own = heads
        sigmas = None
        if own:  # stacked sources' come as (members, rows, sources, 1)
            raw = ops.squeeze(own[0], -1) if len(own[0].shape) == 4 else own[0]
            sigmas = softplus(raw) + MIN_SIGMA
        if len(own) > 1:
            sigmas = ops.sqrt(ops.square(sigmas) + ops.square(own[1]))
        if shared.shape[-1] == 1:
            variance = ops.mean(ops.square(sigmas), axis=-1, keepdims=True)
            mean, noise = shared, ops.stop_gradient(ops.sqrt(variance))
        else:
            mean, raw = ops.split(shared, 2, axis=-1)
            noise = softplus(raw) + MIN_SIGMA
        if sigmas is None:
            sigmas = ops.tile(noise, (1, 1, self.n_sources))
        return ops.transpose(ops.concatenate([mean, noise, sigmas], axis=-1), (1, 0, 2))

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (shapes[0][1], shapes[0][0], 2 + self.n_sources)


@register
class MeanAndNoise(Elementwise):
    """Makes the second of two outputs a standard deviation."""

    def call(self, inputs: Tensor) -> Tensor:
        mean, raw = ops.split(inputs, 2, axis=-1)
        return ops.concatenate([mean, softplus(raw) + MIN_SIGMA], axis=-1)


def as_distribution(outputs: Tensor) -> Any:
    """A deep split network's outputs as a TensorFlow Probability `MultivariateNormalDiag`.

    Its batch shape is (rows, members) and its event shape (sources,). Every component has the
    shared mean; `stddev()` gives the sources' sigmas (equations 1 to 3 of the paper).
    """
    named = Outputs.of(ops.convert_to_tensor(outputs))
    return split_gaussian(named.mean, named.sigmas)


# Each loss takes targets and outputs, and gives (rows, members).
def squared_error(targets: Tensor, outputs: Tensor) -> Tensor:
    return ops.square(Outputs.of(outputs).errors(targets))[..., 0]


def noise_nll(targets: Tensor, outputs: Tensor) -> Tensor:
    named = Outputs.of(outputs)
    return gaussian_nll(named.errors(targets), named.noise)[..., 0]


def joint_nll(targets: Tensor, outputs: Tensor) -> Tensor:
    named = Outputs.of(outputs)
    return split_nll(ops.reshape(targets, (-1, 1, 1)), named.mean, named.sigmas)


def mean_source_nll(targets: Tensor, outputs: Tensor) -> Tensor:
    named = Outputs.of(outputs)
    return ops.mean(gaussian_nll(named.errors(targets), named.sigmas), axis=-1)


@cache  # equal objectives share a compilation
def beta_nll(beta: float) -> Any:
    """Beta-NLL (Seitzer et al., 2022) for the mean and noise; any source sigmas only follow.

    Plain NLL gives up on rows it finds hard; weighting each by noise^(2 beta) does not.
    """

    def loss(targets: Tensor, outputs: Tensor) -> Tensor:
        named = Outputs.of(outputs)
        errors = named.errors(targets)
        nll = gaussian_nll(errors, named.noise)
        if named.sigmas.shape[-1]:
            nll += ops.mean(
                gaussian_nll(ops.stop_gradient(errors), named.sigmas), -1, keepdims=True
            )
        return ops.squeeze(ops.stop_gradient(named.noise) ** (2 * beta) * nll, axis=-1)

    return loss


SQUARED_ERROR = Objective(squared_error, squared_error)


@register
class SplitNLL(keras.losses.Loss):
    """The paper's loss for `model.compile`: minus `as_distribution(outputs).log_prob(y)`.

    Each member is scored on its own, and the scores are averaged. Where the network has an overall
    noise head, that head learns alongside without adding to the reported value.
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        named = Outputs.of(y_pred)
        noise = gaussian_nll(ops.stop_gradient(named.errors(y_true)), named.noise)[..., 0]
        return ops.mean(joint_nll(y_true, y_pred) + noise - ops.stop_gradient(noise), axis=1)


@register
class BranchNLL(keras.losses.Loss):
    """Gaussian negative log-likelihood under each branch's mean and noise, averaged."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(noise_nll(y_true, y_pred), axis=1)


@register
class BranchMSE(keras.losses.Loss):
    """The paper's regression loss: each branch's squared error, averaged. It trains no noise."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(squared_error(y_true, y_pred), axis=1)
