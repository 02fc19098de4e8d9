"""In Keras: a network's logits, (rows, members, [1 + sources,] classes), and the losses."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import ops

from configs.den import DenSettings
from configs.settings import Settings
from models import forward
from models.arrays import Tensor
from models.layers import Builder, Layer, Shape, register
from models.trainer.plan import Objective


def source_outputs(
    build: Builder, fused: Tensor, branches: Mapping[str, Tensor], present: Tensor, n_classes: int
) -> Tensor:
    readers = {"joint": fused} | {f"{label}_own": x for label, x in branches.items()}
    logits = [build.output(x, n_classes, f"{name}_logits") for name, x in readers.items()]
    return ClassHead(name="class_head")([present, *logits])


def objective(settings: Settings | DenSettings) -> Objective:
    loss = crossentropy if isinstance(settings, DenSettings) else split_crossentropy
    return Objective(loss, loss)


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
        return forward.class_head(self, inputs)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        members, rows, classes = shapes[1]
        return (rows, members, 1 + (shapes[0][1] or 0) * (len(shapes) > 2), classes)


@register
class BranchCrossentropy(keras.losses.Loss):
    """Softmax cross-entropy of class numbers and `build_den`'s logits, averaged over branches."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return ops.mean(crossentropy(y_true, y_pred), axis=1)
