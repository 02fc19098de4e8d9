"""In Keras: a network's last layers for a number, which give its `Outputs`, and the losses."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import keras
from keras import ops

from configs.den import DenSettings
from configs.settings import Settings
from models import forward
from models.arrays import Tensor
from models.formulas import Outputs, gaussian_nll, split_gaussian, split_nll
from models.layers import Builder, Elementwise, Layer, MemberDense, Shape, concatenated, register
from models.trainer.plan import Objective


def source_outputs(
    build: Builder, fused: Tensor, branches: Mapping[str, Tensor], usable: Tensor, present: Tensor
) -> Tensor:
    n_sources = present.shape[-1]
    has_noise = bool(build.settings.fusion_units) or not branches
    heads = [build.output(fused, 1 + has_noise, "mean_head")]
    if branches:
        own = [build.output(x, 1, f"{label}_sigma") for label, x in branches.items()]
        heads.append(concatenated(own, "source_sigmas"))
    if branches and usable is not None:
        # The error that comes of the mean doing without some sources; zero with all present.
        absent = keras.layers.Rescaling(-1.0, 1.0, name="absent_sources")(usable)
        options = {"use_bias": False, "seed": build.seeds(), "name": "sigma_widening"}
        heads.append(MemberDense(n_sources, build.n_members, **options)(absent))
    return GaussianHead(n_sources, name="gaussian_head")(heads)


def objective(settings: Settings | DenSettings) -> Objective:
    if isinstance(settings, DenSettings):
        if settings.training.regression_loss == "mse":
            return SQUARED_ERROR
        return Objective(beta_nll(0.5), noise_nll)
    if settings.training.beta is None:
        return Objective(joint_nll, mean_source_nll)
    # The best epoch is that of least squared error, since sigma is refitted afterwards.
    return Objective(beta_nll(settings.training.beta), squared_error)


@register
class GaussianHead(Layer):
    """Lays out the `Outputs` of a network with sources.

    It takes a list: the mean and perhaps a raw noise; a raw sigma per source; and the error that
    absent sources add to each sigma. Without a noise head, noise^2 is the mean of the sources'
    variances; without sigmas, each source repeats the noise.
    """

    n_sources: int

    def call(self, heads: list[Tensor]) -> Tensor:
        return forward.gaussian_head(self, heads)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (shapes[0][1], shapes[0][0], 2 + self.n_sources)


@register
class MeanAndNoise(Elementwise):
    """Makes the second of two outputs a standard deviation."""

    def call(self, inputs: Tensor) -> Tensor:
        return forward.mean_and_noise(self, inputs)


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
