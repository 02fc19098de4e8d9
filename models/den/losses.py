"""Losses that score each branch on its own, for `model.compile` and for the compiled trainer."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
from keras import ops

from models.layers import Tensor, register
from models.split.losses import gaussian_nll, squared_error

_PerBranch = Callable[[Tensor, Tensor], Tensor]  # targets and outputs to (rows, members)


def crossentropy(labels: Tensor, logits: Tensor) -> Tensor:
    chosen = ops.one_hot(ops.cast(ops.reshape(labels, (-1, 1)), "int32"), logits.shape[-1])
    return -ops.sum(chosen * ops.log_softmax(logits), axis=-1)


def nll(targets: Tensor, outputs: Tensor) -> Tensor:
    return gaussian_nll(ops.reshape(targets, (-1, 1)) - outputs[..., 0], outputs[..., 1])


def beta_nll(targets: Tensor, outputs: Tensor) -> Tensor:
    """Weighting by the noise (beta = 0.5) keeps the mean from giving up on hard rows."""
    return ops.stop_gradient(outputs[..., 1]) * nll(targets, outputs)


@dataclass(frozen=True)
class BranchObjective:
    loss: _PerBranch
    score: _PerBranch


OBJECTIVES = {
    "crossentropy": BranchObjective(crossentropy, crossentropy),
    "mse": BranchObjective(squared_error, squared_error),
    "nll": BranchObjective(beta_nll, nll),
}


@register
class BranchCrossentropy(keras.losses.Loss):
    """Softmax cross-entropy of class numbers and `build_den`'s logits, averaged over branches."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(crossentropy(y_true, y_pred), axis=1)


@register
class BranchNLL(keras.losses.Loss):
    """Gaussian negative log-likelihood under each branch's mean and noise, averaged."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(nll(y_true, y_pred), axis=1)


@register
class BranchMSE(keras.losses.Loss):
    """The paper's regression loss: each branch's squared error, averaged. It trains no noise."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(squared_error(y_true, y_pred), axis=1)
