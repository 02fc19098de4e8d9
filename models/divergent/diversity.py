"""Layers that make the members on one trunk differ."""

import math

import keras
import numpy as np
from keras import ops

from models import forward
from models.arrays import Tensor
from models.layers import Elementwise, Layer, Shape, register


@register
class HashedDropout(Elementwise):
    """Dropout that hashes each unit's position with the seed.

    Under XLA on a CPU, drawing a random number per unit takes longer than the rest of the update.
    """

    rate: float
    seed: int | None = None

    def setup(self) -> None:
        self.generator = keras.random.SeedGenerator(self.seed, name="seeds")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        seed, counter = ops.unstack(ops.cast(self.generator.next(), "int32"), 2)
        positions = ops.reshape(ops.arange(ops.size(inputs), dtype="int32"), ops.shape(inputs))
        bits = _scrambled(positions + _scrambled(_scrambled(seed) + counter))
        kept = ops.bitwise_and(bits, 0xFFFF) >= round(self.rate * 2**16)
        return inputs * ops.cast(kept, inputs.dtype) * (1 / (1 - self.rate))


def _scrambled(bits: Tensor) -> Tensor:
    for _ in range(2):
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, 16)) * 0x45D9F3B
    return ops.bitwise_xor(bits, ops.right_shift(bits, 16))


@register
class MemberViews(Layer):
    """Shows each member its own stretch of the units: (rows, units) to (members, rows, fewer).

    Branches that read the same features learn the same function, whatever their start.
    """

    hidden_share: float
    n_members: int

    def call(self, inputs: Tensor) -> Tensor:
        return forward.member_views(self, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        seen = math.ceil((1 - self.hidden_share) * (input_shape[-1] or 0))
        return (self.n_members, input_shape[0], seen)


@register
class TakeTurns(Elementwise):
    """Lets one member of (members, rows, units) learn from each batch, in rotation.

    Values pass unchanged; only the gradient is held back from the others.
    """

    def setup(self) -> None:
        self.turn = self.add_statistic("turn")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        members = inputs.shape[0]
        learning = ops.equal(ops.arange(members, dtype="float32"), self.turn)[:, None, None]
        self.turn.assign(ops.mod(self.turn + 1, members))
        return ops.where(learning, inputs, ops.stop_gradient(inputs))


@register
class MemberMasks(Layer):
    """Hides a fixed share of the units from each member, giving (members, rows, units).

    The masks are weights, so predictions repeat and an exported model keeps its spread.
    """

    rate: float
    n_members: int
    seed: int | None = None

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1] or 0
        kept = max(1, round((1 - self.rate) * width))
        one = np.where(np.arange(width) < kept, width / kept, 0)
        masks = np.random.default_rng(self.seed).permuted(
            np.tile(one, (self.n_members, 1, 1)), axis=-1
        )
        self.masks = self.add_statistic("masks", *masks.shape)
        self.masks.assign(masks)

    def call(self, inputs: Tensor) -> Tensor:
        return forward.member_masks(self, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape[-2:])
