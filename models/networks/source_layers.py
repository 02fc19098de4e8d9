"""The layers that know about sources: which are present, and which a member may use."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from models import forward
from models.arrays import Tensor
from models.layers import Layer, Shape, register


@register
class FillMissing(Layer):
    """A list of sources to the same with zeros for NaN, and their `presence`."""

    def call(self, sources: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        return forward.fill_missing(self, sources)

    def compute_output_shape(self, shapes: list[Shape]) -> tuple[list[Shape], Shape]:
        return list(shapes), (shapes[0][0], len(shapes))


@register
class SourceDropout(Layer):
    """Presence (rows, sources) to what each member may use, (members, rows, sources).

    In training each member loses sources on a share `rate` of rows: mostly one, at times several,
    never all.
    """

    _SEVERAL = 0.3

    rate: float
    n_members: int
    seed: int | None = None

    def setup(self) -> None:
        self.seeds = keras.random.SeedGenerator(self.seed, name="seeds")

    def call(self, present: Tensor, training: bool = False) -> Tensor:
        present = forward.for_each_member(self, present)
        count = present.shape[-1]
        if not training or count == 1:
            return present
        shape = (self.n_members, ops.shape(present)[1], count + 1)
        dice, order = ops.split(self._uniform(shape), [1], axis=-1)
        first, last = ops.min(order, -1, keepdims=True), ops.max(order, -1, keepdims=True)
        depth = ops.relu(1 - dice / (self._SEVERAL * self.rate))
        hidden = ops.logical_and(dice < self.rate, order <= first + depth * (last - first))
        kept = ops.where(hidden, 0.0, present)
        return ops.where(ops.max(kept, axis=-1, keepdims=True) > 0, kept, present)

    def _uniform(self, shape: Any) -> Tensor:
        # Not keras.random: it scrambles the seed first, which XLA would repeat for every number.
        key, draw = tf.unstack(tf.cast(self.seeds.next(), tf.uint64))
        counter = tf.stack([tf.zeros_like(draw), draw])
        return tf.raw_ops.StatelessRandomUniformV2(
            shape=shape, key=key[None], counter=counter, alg=tf.random.Algorithm.PHILOX.value
        )

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape)


@register
class OwnSource(Layer):
    """Like `SourceDropout`, but a member only ever sees its one of `own_sources`."""

    n_members: int

    def call(self, present: Tensor) -> Tensor:
        return forward.own_source(self, present)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape)


@register
class Gate(Layer):
    """Joins the sources' units, with zeros for those a member may not use, and flags for them."""

    flags: bool

    def call(self, branches: list[Tensor], usable: Tensor) -> Tensor:
        return forward.gate(self, branches, usable)

    def compute_output_shape(self, branches_shape: list[Any], usable_shape: Any) -> Shape:
        width = sum(shape[-1] + self.flags for shape in branches_shape)
        return (*usable_shape[:2], width)


@register
class StackSources(Layer):
    width: int

    def call(self, sources: list[Tensor]) -> Tensor:
        return forward.stack_sources(sources, self.width)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (shapes[0][0], len(shapes), self.width)


@register
class StackedGate(Layer):
    """`Gate` for (members, rows, sources, units)."""

    flags: bool

    def call(self, branches: Tensor, usable: Tensor) -> Tensor:
        return forward.stacked_gate(self, branches, usable)

    def compute_output_shape(self, branches_shape: Any, usable_shape: Any) -> Shape:
        return (*branches_shape[:2], branches_shape[2] * (branches_shape[3] + self.flags))
