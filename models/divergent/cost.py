"""What a network costs to store and to run."""

import math

import keras

from models.layers import MemberDense

_PRODUCTS = (
    keras.layers.Dense,
    keras.layers.Conv1D,
    keras.layers.Conv2D,
    keras.layers.Conv3D,
    MemberDense,
)


def parameters(network: keras.Model) -> int:
    """How many weights training sets. Fixed masks and statistics do not count."""
    return sum(math.prod(weight.shape) for weight in network.trainable_weights)


def multiply_adds(network: keras.Model) -> int:
    """Those of the dense and convolutional layers, for one row."""
    total = 0
    for layer in network.layers:
        if isinstance(layer, keras.Model):
            total += multiply_adds(layer)
        elif isinstance(layer, _PRODUCTS):
            outputs = math.prod(size or 1 for size in layer.output.shape)
            kernel = layer.kernel.shape
            total += outputs * math.prod(
                kernel[1:-1] if type(layer) is MemberDense else kernel[:-1]
            )
    return total
