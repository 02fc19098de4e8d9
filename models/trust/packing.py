"""Many small statistics in one weight, since Keras takes milliseconds to make each weight."""

import math
from collections.abc import Mapping, Sequence

import keras
import numpy as np
from keras import ops

from models.formulas import Tensor
from models.layers import Layer

Shapes = Mapping[str, Sequence[int]]


def shapes_of(statistics: Mapping[str, np.ndarray]) -> dict[str, list[int]]:
    return {name: list(values.shape) for name, values in statistics.items()}


def add_packed(layer: Layer, shapes: Shapes) -> keras.Variable:
    return layer.add_statistic("statistics", sum(map(math.prod, shapes.values())))


def pack(statistics: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([statistics[name].ravel() for name in sorted(statistics)])


def unpack(packed: keras.Variable, shapes: Shapes) -> dict[str, Tensor]:
    names = sorted(shapes)
    ends = np.cumsum([math.prod(shapes[name]) for name in names])[:-1].tolist()
    parts = ops.split(ops.convert_to_tensor(packed), ends)
    return {
        name: ops.reshape(part, tuple(shapes[name]))
        for name, part in zip(names, parts, strict=True)
    }
