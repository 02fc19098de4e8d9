"""Pads wide sources to a few widths, so that folds share a program though their words differ."""

from dataclasses import replace

import keras
import numpy as np

from models.trainer.plan import TrainingSet

_WIDEST_UNPADDED = 64


def padded(data: TrainingSet) -> TrainingSet:
    """With empty columns, up to a power of two or one and a half times one."""

    def pad(values: np.ndarray) -> np.ndarray:
        if values.ndim != 2 or (width := values.shape[1]) <= _WIDEST_UNPADDED:
            return values
        extra = -width % 2 ** (width.bit_length() - 2)
        return np.pad(values, [(0, 0), (0, extra)], constant_values=np.nan)

    return replace(data, inputs={name: pad(values) for name, values in data.inputs.items()})


def copy_unpadded(trained: keras.Model, network: keras.Model) -> keras.Model:
    """`network` with the weights of its padded twin, less those of the empty columns."""
    for source, target in zip(trained.weights, network.weights, strict=True):
        target.assign(source.numpy()[tuple(map(slice, target.shape))])
    return network
