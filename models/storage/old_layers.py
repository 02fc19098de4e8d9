"""Layers that a bare `.keras` file from the time of formats 1 and 2 may name.

Keras finds a layer's weights by its class's name, so each needs a class of that name.
"""

from typing import Any

import numpy as np
from keras import ops

from models.arrays import Tensor
from models.layers import Layer, Shape, register
from models.members.stack import stacked
from models.networks.branches import FineFeatures, StackedFineFeatures
from models.networks.source_layers import SourceDropout
from models.storage.migrations import from_linear_path, from_ridge_scores


@register
class HideSources(SourceDropout):
    pass


@register
class Detail(FineFeatures):
    def __init__(self, **config: Any) -> None:
        super().__init__(**{"bins": config.pop("ramps", None)} | config)


@register
class StackedDetail(Detail, StackedFineFeatures):
    pass


class _ClosedForm(Layer):
    """It ended a fitted estimator's `network_`, and took its outputs, presence and the sources."""

    def load_own_variables(self, store: Any) -> None:
        self.arrays = tuple(
            np.asarray(store[str(position)]) for position in range(len(store.keys()))
        )

    def save_own_variables(self, store: Any) -> None:
        for position, values in enumerate(self.arrays):
            store[str(position)] = values


@register
class LinearPath(_ClosedForm):
    width: int
    n_members: int
    n_sources: int

    def call(self, inputs: list[Tensor]) -> Tensor:
        outputs, present, *sources = inputs
        stack = from_linear_path(self.arrays, [x.shape[-1] for x in sources])
        return stacked(stack, outputs, sources, present)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return shapes[0]


@register
class RidgeScores(_ClosedForm):
    widths: list[int]
    n_centres: list[int]
    n_members: int
    n_classes: int

    def call(self, inputs: list[Tensor]) -> Tensor:
        logits, present, *sources = inputs
        terms = logits.shape[2]
        stack = from_ridge_scores(self.arrays, self.get_config(), np.ones((terms, 1), "float32"))
        stack["network"] = np.zeros(terms * self.n_classes, "float32")
        return ops.concatenate([logits, stacked(stack, logits, sources, present)], axis=2)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        rows, members, terms, classes = shapes[0]
        return (rows, members, 2 * (terms or 0), classes)
