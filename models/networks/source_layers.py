"""The layers that know about sources: which are present, and which a member may use."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from models.formulas import Tensor
from models.layers import Layer, Shape, register
from models.missing import blanked, own_sources, presence, suspect_flags, zero_nan


@register
class FillMissing(Layer):
    """A list of sources to the same with zeros for NaN, and their `presence`."""

    def call(self, sources: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        return [zero_nan(values) for values in sources], presence(sources)

    def compute_output_shape(self, shapes: list[Shape]) -> tuple[list[Shape], Shape]:
        return list(shapes), (shapes[0][0], len(shapes))


@register
class HideSources(Layer):
    """Presence (rows, sources) to what each member may use, (members, rows, sources).

    In training each member hides sources on a share `rate` of rows: mostly one, at times several,
    never all.
    """

    _SEVERAL = 0.3

    rate: float
    n_members: int
    seed: int | None = None

    def setup(self) -> None:
        self.seeds = keras.random.SeedGenerator(self.seed, name="seeds")

    def call(self, present: Tensor, training: bool = False) -> Tensor:
        present = ops.tile(ops.expand_dims(present, 0), (self.n_members, 1, 1))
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
    """Like `HideSources`, but a member only ever sees its one of `own_sources`."""

    n_members: int

    def call(self, present: Tensor) -> Tensor:
        return ops.expand_dims(present, 0) * own_sources(self.n_members, present.shape[-1])[:, None]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape)


@register
class Gate(Layer):
    """Joins the sources' units, with zeros for those a member may not use, and flags for them."""

    flags: bool

    def call(self, branches: list[Tensor], usable: Tensor) -> Tensor:
        switches = ops.split(usable, len(branches), axis=-1)
        gated = [units * switch for units, switch in zip(branches, switches, strict=True)]
        return ops.concatenate([*gated, 1 - usable] if self.flags else gated, axis=-1)

    def compute_output_shape(self, branches_shape: list[Any], usable_shape: Any) -> Shape:
        width = sum(shape[-1] + self.flags for shape in branches_shape)
        return (*usable_shape[:2], width)


@register
class UsableSources(Layer):
    """Features and the suspect to the features to use, and their `presence`.

    With `set_aside` the suspect source is blanked, unless it is the only one present.
    """

    set_aside: bool = False

    def call(self, features: list[Tensor], suspect: Tensor) -> tuple[list[Tensor], Tensor]:
        present = presence(features)
        if not self.set_aside:
            return features, present
        aside = suspect_flags(suspect, present)
        return blanked(features, aside), present - ops.cast(aside, "float32")

    def compute_output_spec(self, features: list[Tensor], flags: Tensor) -> Tensor:
        same = [keras.KerasTensor(values.shape) for values in features]
        return same, keras.KerasTensor((features[0].shape[0], len(features)))


@register
class WithoutSources(UsableSources):
    """The same, given (rows, sources) flags for those to leave out in place of the suspect."""

    def call(self, features: list[Tensor], unwanted: Tensor) -> tuple[list[Tensor], Tensor]:
        return blanked(features, unwanted > 0), presence(features) * (1 - unwanted)
