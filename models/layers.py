"""Layers that hold every member of an ensemble at once, each with weights of its own.

Inside a network a tensor is (members, rows, units), so that one batched product serves all
members. A (rows, units) tensor is shared: every member reads the same values.
"""

import inspect
from typing import Any

import keras
import numpy as np
from keras import ops

from models.formulas import Tensor

Shape = tuple[int | None, ...]

# Saved files name a layer by its class, so a registered class keeps its name and its fields.
register = keras.saving.register_keras_serializable(package="deepsplit")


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


class Seeds:
    """Hands each layer a seed of its own, leaving the global generators untouched."""

    def __init__(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self) -> int:
        return int(self._rng.integers(2**31 - 1))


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
        if len(inputs.shape) == 2:
            outputs = ops.einsum("bi,mio->mbo", inputs, self.kernel)
        else:
            outputs = ops.matmul(inputs, self.kernel)
        if self.use_bias:
            outputs = outputs + self.bias
        return keras.activations.get(self.activation)(outputs)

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
        if len(inputs.shape) == 3:
            inputs = ops.tile(inputs[None], (self.n_members, 1, 1, 1))
        outputs = ops.matmul(ops.swapaxes(inputs, 1, 2), self.kernel)
        if self.use_bias:
            outputs = outputs + ops.swapaxes(self.bias, 1, 2)
        # Activated as one long row, since XLA does not vectorise so short a last axis.
        flat = keras.activations.get(self.activation)(ops.reshape(outputs, (-1,)))
        return ops.swapaxes(ops.reshape(flat, [size or -1 for size in outputs.shape]), 1, 2)


@register
class MemberBatchNorm(Elementwise):
    """Batch normalisation of (members, rows, units), with separate statistics for each member."""

    def build(self, input_shape: Shape) -> None:
        self.norm = keras.layers.BatchNormalization(name="norm")
        self.norm.build((None, (input_shape[0] or 0) * (input_shape[2] or 0)))

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        members, _, units = inputs.shape
        side_by_side = ops.reshape(ops.transpose(inputs, (1, 0, 2)), (-1, members * units))
        normalised = self.norm(side_by_side, training=training)
        return ops.transpose(ops.reshape(normalised, (-1, members, units)), (1, 0, 2))


@register
class RowsFirst(Layer):
    """(members, rows, units) to (rows, members, units), the order Keras wants of an output."""

    def call(self, inputs: Tensor) -> Tensor:
        return ops.transpose(inputs, (1, 0, 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[1], input_shape[0], input_shape[2])


def concatenated(tensors: list[Tensor], name: str, axis: int = -1) -> Tensor:
    return keras.layers.Concatenate(axis, name=name)(tensors) if len(tensors) > 1 else tensors[0]
