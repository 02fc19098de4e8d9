"""The branch for a source of steps."""

import numpy as np
from keras import ops

from models.branches.builder import Builder
from models.formulas import Tensor
from models.layers import Layer, MemberBatchNorm, Shape, register, uniform


def sequence_branch(x: Tensor, build: Builder, name: str) -> Tensor:
    settings = build.settings
    x = MemberLSTM(settings.lstm_units, build.n_members, seed=build.seeds(), name=f"{name}_lstm")(x)
    if settings.batch_norm:
        x = MemberBatchNorm(name=f"{name}_norm")(x)
    for depth, units in enumerate(settings.sequence_units):
        x = build.dense(x, units, f"{name}_dense_{depth}")
    return x


@register
class MemberLSTM(Layer):
    """An LSTM per member: (rows, steps, channels) to its last state, (members, rows, units).

    It is a loop, which compiles quickly, unless the batch is one row: a converted model is
    several times faster unrolled.
    """

    units: int
    n_members: int
    seed: int | None = None

    def build(self, input_shape: Shape) -> None:
        rng, units, channels = np.random.default_rng(self.seed), self.units, input_shape[-1] or 0
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.n_members, channels, 4 * units),
            initializer=uniform(rng, (6 / (channels + 4 * units)) ** 0.5),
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


def _lstm_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, forget, candidate, emit = ops.split(gates, 4, axis=-1)
    cell = ops.sigmoid(forget) * cell + ops.sigmoid(admit) * ops.tanh(candidate)
    return ops.sigmoid(emit) * ops.tanh(cell), cell
