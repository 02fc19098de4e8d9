"""Keras layers that hold every member of an ensemble at once, each with weights of its own.

They make the weights and say what shape comes out. What they compute is in `forward.py`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from configs.settings import NetworkSettings
from models import forward
from models.arrays import Tensor
from models.backend import float32
from models.folds import Seeds

Shape = tuple[int | None, ...]

# Saved files name a layer by its class, so a registered class keeps its name and its fields.
register = keras.saving.register_keras_serializable(package="deepsplit")

_OUTPUT_GAIN = 0.1  # members start near the target's mean and spread, not at random guesses


class Layer(keras.layers.Layer):
    """Declares its arguments as a dataclass does. They become its attributes and its config."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        fields = self._arguments()
        given = dict(zip(fields, args, strict=False))
        given |= {name: kwargs.pop(name) for name in fields if name in kwargs}
        super().__init__(**{"dtype": "float32"} | kwargs)
        for name, value in given.items():
            setattr(self, name, value)
        self.setup()
        self.built = type(self).build is keras.layers.Layer.build

    def setup(self) -> None:
        """Makes the weights whose shapes do not depend on the input."""

    def add_statistic(self, name: str, *shape: int) -> keras.Variable:
        """A weight that is saved with the layer and that no optimiser touches."""
        return self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self._arguments()}
        arrays = {name: value.tolist() for name, value in own.items() if hasattr(value, "tolist")}
        return super().get_config() | own | arrays

    @classmethod
    def _arguments(cls) -> list[str]:
        ours = [kind for kind in reversed(cls.__mro__) if issubclass(kind, Layer)]
        return [name for kind in ours for name in inspect.get_annotations(kind)]


class Elementwise(Layer):
    """A layer whose output has its input's shape. Saying so spares Keras a trace."""

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def uniform(rng: np.random.Generator, limit: float) -> Any:
    return lambda shape, dtype: np.asarray(rng.uniform(-limit, limit, shape), dtype)


@register
class MemberDense(Layer):
    """A dense layer per member: (rows, in) or (members, rows, in) to (members, rows, units).

    Args:
        gain: Scales the Glorot-uniform starting weights.
        l2: Weight of each member's summed squared kernel in the loss.
    """

    units: int
    n_members: int
    activation: str | None = None
    use_bias: bool = True
    gain: float = 1.0
    l2: float = 0.0
    seed: int | None = None

    def build(self, input_shape: Shape) -> None:
        width, between = input_shape[-1] or 0, self._between(input_shape)
        limit = self.gain * (6 / (width + self.units)) ** 0.5
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.n_members, *between, width, self.units),
            initializer=uniform(np.random.default_rng(self.seed), limit),
            regularizer=keras.regularizers.L2(self.l2) if self.l2 else None,
        )
        if self.use_bias:
            shape = (self.n_members, 1, *between, self.units)
            self.bias = self.add_weight(name="bias", shape=shape, initializer="zeros")

    def call(self, inputs: Tensor) -> Tensor:
        return forward.member_dense(self, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, input_shape[-2], self.units)

    def _between(self, input_shape: Shape) -> Shape:
        """Any axes between the rows and the units, which get weights of their own."""
        return ()


@register
class SourceDense(MemberDense):
    """One a source, too: ([members,] rows, sources, in) to (members, rows, sources, units)."""

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape[-3:-1], self.units)

    def _between(self, input_shape: Shape) -> Shape:
        return input_shape[-2:-1]

    def call(self, inputs: Tensor) -> Tensor:
        return forward.source_dense(self, inputs)


@register
class MemberBatchNorm(Elementwise):
    """Batch normalisation of (members, rows, units), with separate statistics for each member."""

    def build(self, input_shape: Shape) -> None:
        self.norm = keras.layers.BatchNormalization(name="norm")
        self.norm.build((None, (input_shape[0] or 0) * (input_shape[2] or 0)))

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return forward.member_batch_norm(self, inputs, lambda x: self.norm(x, training=training))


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
            return forward.member_lstm(self, inputs)
        steps = inputs.shape[1]
        kernel = ops.concatenate([self.kernel, self.recurrent_kernel], axis=1)
        bias = ops.convert_to_tensor(self.bias)
        by_step = ops.transpose(inputs, (1, 0, 2))

        def advance(step: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
            seen = ops.tile(by_step[step][None], (self.n_members, 1, 1))
            gates = ops.matmul(ops.concatenate([seen, hidden], axis=-1), kernel) + bias
            return step + 1, *forward.lstm_step(gates, cell)

        zeros = ops.zeros((self.n_members, ops.shape(inputs)[0], self.units))
        return ops.while_loop(lambda step, *_: step < steps, advance, (0, zeros, zeros), steps)[1]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, input_shape[0], self.units)


@register
class RowsFirst(Layer):
    """(members, rows, units) to (rows, members, units), the order Keras wants of an output."""

    def call(self, inputs: Tensor) -> Tensor:
        return forward.rows_first(self, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[1], input_shape[0], input_shape[2])


def concatenated(tensors: list[Tensor], name: str, axis: int = -1) -> Tensor:
    return keras.layers.Concatenate(axis, name=name)(tensors) if len(tensors) > 1 else tensors[0]


@dataclass(frozen=True)
class Builder:
    """Makes the layers of one network, each with the member axis and a seed of its own."""

    n_members: int
    settings: NetworkSettings
    seeds: Seeds

    def dense(self, x: Tensor, units: int, name: str, by_source: bool = False) -> Tensor:
        layer, activation = SourceDense if by_source else MemberDense, self.settings.activation
        return layer(units, self.n_members, activation, seed=self.seeds(), name=name)(x)

    def output(self, x: Tensor, units: int, name: str) -> Tensor:
        l2, seed = self.settings.head_l2, self.seeds()
        layer = SourceDense if len(x.shape) == 4 else MemberDense
        return layer(units, self.n_members, gain=_OUTPUT_GAIN, l2=l2, seed=seed, name=name)(x)


class _Function(keras.Model):
    def __init__(self, function: Callable[[Any], Any], network: keras.Model) -> None:
        super().__init__(name="forward")
        self.function, self.network, self.built = function, network, True

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.function(inputs)

    def compute_output_spec(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        row = {name: np.zeros((1, *x.shape[1:]), "float32") for name, x in inputs.items()}
        return {
            name: keras.KerasTensor((None, *x.shape[1:]), x.dtype.name.replace("64", "32"))
            for name, x in self.function(row).items()
        }


@float32()
def as_keras_model(
    function: Callable[[Any], Any], shapes: Mapping[str, Any], network: keras.Model
) -> keras.Model:
    """A forward function of arrays by name, which calls `network`, as one Keras model."""
    inputs = {name: keras.Input(tuple(shape)) for name, shape in shapes.items()}
    outputs = _Function(function, network)(inputs)
    for name, tensor in inputs.items():
        tensor.name = name  # which a layer's name could not always be
    return keras.Model(inputs, outputs, name="serving")
