"""Pads sources to a few widths, so that folds and tables share a program though they differ."""

from dataclasses import replace

import keras
import numpy as np

from models.trainer.plan import TrainingSet

_WIDEST_UNPADDED = 64


def padded_width(width: int) -> int:
    """The next of 1, 2, 4, 8, 12, 16, 24, 32, 48 and so on."""
    return width if width <= 2 else width + -width % max(4, 2 ** (width.bit_length() - 2))


def padded(data: TrainingSet) -> TrainingSet:
    """With empty columns after those of each wide source."""

    def pad(values: np.ndarray) -> np.ndarray:
        if values.ndim != 2 or (width := values.shape[1]) <= _WIDEST_UNPADDED:
            return values
        return np.pad(values, [(0, 0), (0, padded_width(width) - width)], constant_values=np.nan)

    return replace(data, inputs={name: pad(values) for name, values in data.inputs.items()})


def copy_unpadded(trained: keras.Model, network: keras.Model) -> keras.Model:
    """`network` with the weights of its padded twin, less those of the empty columns."""
    for source, target in zip(trained.weights, network.weights, strict=True):
        target.assign(source.numpy()[tuple(map(slice, target.shape))])
    return network
