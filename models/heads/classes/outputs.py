"""A network's logits, (rows, members, [1 + sources,] classes), and the losses over them."""

import keras
import numpy as np
from keras import ops
from scipy.optimize import minimize_scalar

from models.formulas import Tensor, entropy, mean_probabilities, mutual_information
from models.layers import Layer, Shape, register

_LOG_TEMPERATURE_SPREAD = 0.3  # of a prior, without which a few easy rows would call for zero


def crossentropy(labels: Tensor, logits: Tensor) -> Tensor:
    chosen = ops.one_hot(ops.cast(ops.reshape(labels, (-1, 1)), "int32"), logits.shape[-1])
    return -ops.sum(chosen * ops.log_softmax(logits), axis=-1)


def split_crossentropy(labels: Tensor, logits: Tensor) -> Tensor:
    """That of the joint logits, plus the mean of the sources' own."""
    _, members, terms, classes = logits.shape
    each = crossentropy(labels, ops.reshape(logits, (-1, members * terms, classes)))
    shares = np.r_[1, np.ones(terms - 1) / max(terms - 1, 1)].astype("float32")
    return ops.sum(ops.reshape(each, (-1, members, terms)) * shares, axis=-1)


@register
class SplitCrossentropy(keras.losses.Loss):
    """For `build_deep_split(n_classes=...)` and class numbers: each member's loss, averaged.

    A member's is the cross-entropy of its joint logits, plus the mean of its sources' own.
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(split_crossentropy(y_true, y_pred), axis=1)


@register
class ClassHead(Layer):
    """Lays out a list: which sources are present, the joint logits, and any sources' own.

    A missing source's are zero, so they teach its branch nothing.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        present, *logits = inputs
        terms = [x if len(x.shape) == 4 else ops.expand_dims(x, 2) for x in logits]
        stacked = ops.transpose(ops.concatenate(terms, axis=2), (1, 0, 2, 3))
        if len(logits) == 1:
            return stacked
        counts = ops.concatenate([ops.ones_like(present[:, :1]), present], axis=1)
        return stacked * ops.reshape(counts, (-1, 1, stacked.shape[2], 1))

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        members, rows, classes = shapes[1]
        return (rows, members, 1 + (shapes[0][1] or 0) * (len(shapes) > 2), classes)


@register
class BranchCrossentropy(keras.losses.Loss):
    """Softmax cross-entropy of class numbers and `build_den`'s logits, averaged over branches."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(crossentropy(y_true, y_pred), axis=1)


@register
class PoolClasses(Layer):
    """Logits to mean `probabilities`, their `entropy`, and the members' mutual `information`."""

    temperature: float = 1.0

    def call(self, logits: Tensor) -> dict[str, Tensor]:
        members = keras.activations.softmax(logits * (1 / self.temperature))
        probabilities = ops.mean(members, axis=1)
        return {
            "probabilities": probabilities,
            "entropy": entropy(probabilities),
            "information": ops.expand_dims(mutual_information(members), -1),
        }


def fit_temperature(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The one under which the members' mean probability of the labels is likeliest."""

    def cost(log_temperature: float) -> float:
        pooled = mean_probabilities(logits.astype(float), np.exp(log_temperature))
        given = np.log(pooled[np.arange(len(labels)), labels] + 1e-300)
        return (log_temperature / _LOG_TEMPERATURE_SPREAD) ** 2 / 2 - weights @ given

    return float(np.exp(minimize_scalar(cost, bounds=(-3, 3)).x))
