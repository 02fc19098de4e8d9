"""Dense branches with the sources as an axis: one product serves them all, as it does members.

A program then has the same few kernels for thirty sources as for three.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from models.branches.builder import Builder
from models.branches.dense import Detail
from models.formulas import Tensor, namespace
from models.layers import Layer, Shape, register


def stacked_branches(x: Tensor, build: Builder, numbers: int) -> Tensor:
    """(rows, sources, width) to (members, rows, sources, units). See `Detail` for `numbers`."""
    if build.settings.ramps and numbers:
        x = StackedDetail(numbers, build.settings.ramps, x.shape[1], name="stacked_detail")(x)
    for depth, units in enumerate(build.settings.branch_units or ()):
        x = build.dense(x, units, f"sources_dense_{depth}", by_source=True)
    return x


def start_as_if_unpadded(network: keras.Model, widths: Sequence[int]) -> None:
    """Gives each source's first layer the Glorot scale of its own `widths`, details included."""
    kernel = network.get_layer("sources_dense_0").kernel
    padded, units = kernel.shape[-2:]
    gains = np.sqrt((padded + units) / (np.array(widths) + units))
    kernel.assign(kernel.numpy() * gains[:, None, None].astype("float32"))


def stack(sources: Sequence[Tensor], width: int) -> Tensor:
    """Sources of (rows, columns) as one (rows, sources, width), padded with zeros."""
    xp, zero = namespace(sources[0]), sum(x.shape[1] for x in sources)
    places, start = np.full((len(sources), width), zero, "int32"), 0
    for row, x in zip(places, sources, strict=True):
        row[: x.shape[1]] = start + np.arange(x.shape[1])
        start += x.shape[1]
    joined = xp.concatenate([*sources, xp.zeros_like(sources[0][:, :1])], axis=1)
    return xp.reshape(xp.take(joined, places.ravel(), axis=1), (-1, *places.shape))


@register
class StackSources(Layer):
    width: int

    def call(self, sources: list[Tensor]) -> Tensor:
        return stack(sources, self.width)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (shapes[0][0], len(shapes), self.width)


@register
class StackedDetail(Detail):
    """A `Detail` for each source. Columns beyond a source's own numbers stay switched off."""

    n_sources: int

    def setup(self) -> None:
        shape = (self.n_sources, self.numbers)
        self.height = self.add_statistic("height", self.n_sources, self.numbers * self.ramps)
        self.whitening = self.add_statistic("whitening", *shape, self.numbers)

    def fit(self, features: np.ndarray, counts: Any = ()) -> None:
        heights, whitenings = np.zeros(self.height.shape), np.zeros(self.whitening.shape)
        for source, count in enumerate(counts):
            heights[source, : count * self.ramps] = self.full_height
            whitenings[source, :count, :count] = self.whitening_of(features[:, source, :count])
        self.height.assign(heights)
        self.whitening.assign(whitenings)

    def whiten(self, numbers: Tensor) -> Tensor:
        return ops.einsum("rsi,sio->rso", numbers, self.whitening)


@register
class StackedGate(Layer):
    """`Gate` for (members, rows, sources, units)."""

    flags: bool

    def call(self, branches: Tensor, usable: Tensor) -> Tensor:
        members, _, sources, units = branches.shape
        gated = ops.reshape(branches * ops.expand_dims(usable, -1), (members, -1, sources * units))
        return ops.concatenate([gated, 1 - usable], axis=-1) if self.flags else gated

    def compute_output_shape(self, branches_shape: Any, usable_shape: Any) -> Shape:
        return (*branches_shape[:2], branches_shape[2] * (branches_shape[3] + self.flags))
