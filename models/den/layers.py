"""Layers that make members differ, and the head for numbers."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from models.layers import Shape, Tensor, register, softplus

_LEAST_NOISE = 1e-4


@register
class HashedDropout(keras.layers.Layer):
    """Dropout that hashes each unit's position with the seed.

    Under XLA on a CPU, drawing a random number per unit takes longer than the rest of the update.
    """

    def __init__(self, rate: float, *, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate, self.seed = rate, seed
        self.generator = keras.random.SeedGenerator(seed, name="seeds")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        seed, counter = ops.unstack(ops.cast(self.generator.next(), "int32"), 2)
        positions = ops.reshape(ops.arange(ops.size(inputs), dtype="int32"), ops.shape(inputs))
        bits = _scrambled(positions + _scrambled(_scrambled(seed) + counter))
        kept = ops.bitwise_and(bits, 0xFFFF) >= round(self.rate * 2**16)
        return inputs * ops.cast(kept, inputs.dtype) * (1 / (1 - self.rate))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rate": self.rate, "seed": self.seed}


def _scrambled(bits: Tensor) -> Tensor:
    for _ in range(2):
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, 16)) * 0x45D9F3B
    return ops.bitwise_xor(bits, ops.right_shift(bits, 16))


@register
class MemberMasks(keras.layers.Layer):
    """Hides a fixed share of the units from each member, giving (members, rows, units).

    The masks are weights, so predictions repeat and an exported model keeps its spread.
    """

    def __init__(self, rate: float, n_members: int, *, seed: int | None = None, **kwargs: Any):
        super().__init__(**kwargs)
        self.rate, self.n_members, self.seed = rate, n_members, seed

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1] or 0
        kept = max(1, round((1 - self.rate) * width))
        one = np.where(np.arange(width) < kept, width / kept, 0)
        masks = np.random.default_rng(self.seed).permuted(
            np.tile(one, (self.n_members, 1, 1)), axis=-1
        )
        self.masks = self.add_weight(
            name="masks",
            shape=masks.shape,
            initializer=lambda shape, dtype: masks.astype(dtype),
            trainable=False,
        )

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.masks

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape[-2:])

    def get_config(self) -> dict[str, Any]:
        names = ("rate", "n_members", "seed")
        return super().get_config() | {name: getattr(self, name) for name in names}


@register
class MemberViews(keras.layers.Layer):
    """Shows each member its own stretch of the units: (rows, units) to (members, rows, fewer).

    Branches that read the same features learn the same function, whatever their start.
    """

    def __init__(self, hidden_share: float, n_members: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_share, self.n_members = hidden_share, n_members

    def call(self, inputs: Tensor) -> Tensor:
        width, seen = inputs.shape[-1], self.compute_output_shape(inputs.shape)[-1]
        ring = ops.concatenate([inputs, inputs], axis=-1)
        starts = [member * width // self.n_members for member in range(self.n_members)]
        # Not `stack`, which XNNPACK hands back to TFLite's slower kernels.
        views = ops.concatenate([ring[:, start : start + seen] for start in starts])
        return ops.reshape(views, (self.n_members, -1, seen))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        seen = math.ceil((1 - self.hidden_share) * (input_shape[-1] or 0))
        return (self.n_members, input_shape[0], seen)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_share", "n_members")
        return super().get_config() | {name: getattr(self, name) for name in names}


@register
class TakeTurns(keras.layers.Layer):
    """Lets one member of (members, rows, units) learn from each batch, in rotation.

    Values pass unchanged; only the gradient is held back from the others.
    """

    def build(self, input_shape: Shape) -> None:
        self.turn = self.add_weight(name="turn", shape=(), initializer="zeros", trainable=False)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        members = inputs.shape[0]
        learning = ops.equal(ops.arange(members, dtype="float32"), self.turn)[:, None, None]
        self.turn.assign(ops.mod(self.turn + 1, members))
        return ops.where(learning, inputs, ops.stop_gradient(inputs))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@register
class MeanAndNoise(keras.layers.Layer):
    """Makes the second of two outputs a standard deviation."""

    def call(self, inputs: Tensor) -> Tensor:
        mean, raw = ops.split(inputs, 2, axis=-1)
        return ops.concatenate([mean, softplus(raw) + _LEAST_NOISE], axis=-1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
