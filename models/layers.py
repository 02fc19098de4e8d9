"""Layers that hold every member of an ensemble at once, each with weights of its own.

Inside a network a tensor is (members, rows, units), so that one batched product serves all
members. A (rows, units) tensor is shared: every member reads the same values.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]

register = keras.saving.register_keras_serializable(package="deepsplit")


class Seeds:
    """Hands each layer a seed of its own, leaving the global generators untouched."""

    def __init__(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self) -> int:
        return int(self._rng.integers(2**31 - 1))


def _uniform(rng: np.random.Generator, limit: float) -> Any:
    return lambda shape, dtype: np.asarray(rng.uniform(-limit, limit, shape), dtype)


@register
class MemberDense(keras.layers.Layer):
    """A dense layer per member: (rows, in) or (members, rows, in) to (members, rows, units).

    Args:
        gain: Scales the Glorot-uniform starting weights.
        l2: Weight of each member's summed squared kernel in the loss.
    """

    def __init__(
        self,
        units: int,
        n_members: int,
        activation: str | None = None,
        *,
        use_bias: bool = True,
        gain: float = 1.0,
        l2: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.n_members, self.activation = units, n_members, activation
        self.use_bias, self.gain, self.l2, self.seed = use_bias, gain, l2, seed

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1] or 0
        limit = self.gain * (6 / (width + self.units)) ** 0.5
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.n_members, width, self.units),
            initializer=_uniform(np.random.default_rng(self.seed), limit),
            regularizer=keras.regularizers.L2(self.l2) if self.l2 else None,
        )
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias", shape=(self.n_members, 1, self.units), initializer="zeros"
            )

    def call(self, inputs: Tensor) -> Tensor:
        if len(inputs.shape) == 2:
            outputs = ops.einsum("bi,mio->mbo", inputs, self.kernel)
        else:
            outputs = ops.matmul(inputs, self.kernel)
        if self.use_bias:
            outputs = outputs + self.bias
        return keras.activations.get(self.activation)(outputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, input_shape[-2], self.units)

    def get_config(self) -> dict[str, Any]:
        names = ("units", "n_members", "activation", "use_bias", "gain", "l2", "seed")
        return super().get_config() | {name: getattr(self, name) for name in names}


@register
class MemberLSTM(keras.layers.Layer):
    """An LSTM per member: (rows, steps, channels) to its last state, (members, rows, units).

    It is a loop, which compiles quickly, unless the batch is one row: a converted model is
    several times faster unrolled.
    """

    def __init__(self, units: int, n_members: int, *, seed: int | None = None, **kwargs: Any):
        super().__init__(**kwargs)
        self.units, self.n_members, self.seed = units, n_members, seed

    def build(self, input_shape: Shape) -> None:
        rng, units, channels = np.random.default_rng(self.seed), self.units, input_shape[-1] or 0
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.n_members, channels, 4 * units),
            initializer=_uniform(rng, (6 / (channels + 4 * units)) ** 0.5),
        )
        orthogonal = np.linalg.qr(rng.normal(size=(self.n_members, 4 * units, units))).Q
        self.recurrent_kernel = self.add_weight(
            name="recurrent_kernel",
            shape=(self.n_members, units, 4 * units),
            initializer=lambda shape, dtype: orthogonal.mT.astype(dtype),
        )
        # Gates lie in Keras's order (input, forget, cell, output); the forget gate starts open.
        open_forget = np.repeat([0, 1, 0, 0], units)
        self.bias = self.add_weight(
            name="bias",
            shape=(self.n_members, 1, 4 * units),
            initializer=lambda shape, dtype: np.broadcast_to(open_forget, shape).astype(dtype),
        )

    def call(self, inputs: Tensor) -> Tensor:
        if inputs.shape[0] == 1:
            return self._unrolled(inputs)
        steps = inputs.shape[1]
        kernel = ops.concatenate([self.kernel, self.recurrent_kernel], axis=1)
        bias = ops.convert_to_tensor(self.bias)
        by_step = ops.transpose(inputs, (1, 0, 2))

        def advance(step: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
            seen = ops.tile(by_step[step][None], (self.n_members, 1, 1))
            gates = ops.matmul(ops.concatenate([seen, hidden], axis=-1), kernel) + bias
            return step + 1, *_lstm_step(gates, cell)

        zeros = ops.zeros((self.n_members, ops.shape(inputs)[0], self.units))
        return ops.while_loop(lambda step, *_: step < steps, advance, (0, zeros, zeros), steps)[1]

    def _unrolled(self, inputs: Tensor) -> Tensor:
        projected = ops.einsum("si,mio->smo", ops.squeeze(inputs, 0), self.kernel)
        seen = ops.reshape(ops.expand_dims(projected, 2) + self.bias, (-1, 1, 4 * self.units))
        hidden = cell = ops.zeros((self.n_members, 1, self.units))
        for step in ops.split(seen, inputs.shape[1]):
            hidden, cell = _lstm_step(ops.matmul(hidden, self.recurrent_kernel) + step, cell)
        return hidden

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        names = ("units", "n_members", "seed")
        return super().get_config() | {name: getattr(self, name) for name in names}


def _lstm_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, forget, candidate, emit = ops.split(gates, 4, axis=-1)
    cell = ops.sigmoid(forget) * cell + ops.sigmoid(admit) * ops.tanh(candidate)
    return ops.sigmoid(emit) * ops.tanh(cell), cell


@register
class MemberBatchNorm(keras.layers.Layer):
    """Batch normalisation of (members, rows, units), with separate statistics for each member."""

    def build(self, input_shape: Shape) -> None:
        self.norm = keras.layers.BatchNormalization(name="norm")
        self.norm.build((None, (input_shape[0] or 0) * (input_shape[2] or 0)))

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        members, _, units = inputs.shape
        side_by_side = ops.reshape(ops.transpose(inputs, (1, 0, 2)), (-1, members * units))
        normalised = self.norm(side_by_side, training=training)
        return ops.transpose(ops.reshape(normalised, (-1, members, units)), (1, 0, 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@register
class RowsFirst(keras.layers.Layer):
    """(members, rows, units) to (rows, members, units), the order Keras wants of an output."""

    def call(self, inputs: Tensor) -> Tensor:
        return ops.transpose(inputs, (1, 0, 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[1], input_shape[0], input_shape[2])


def softplus(x: Tensor) -> Tensor:
    """log(1 + e^x), in a form that stays finite once converted to TFLite."""
    return ops.relu(x) + ops.log1p(ops.exp(-ops.abs(x)))
