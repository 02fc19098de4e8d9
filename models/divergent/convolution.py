"""What a trunk does first with images, in forms that train quickly under XLA on a CPU."""

import itertools

import keras
import numpy as np
from keras import ops

from configs.den import DenNetworkSettings, WarpSettings
from models.arrays import Tensor
from models.folds import Seeds
from models.forward import patch_product
from models.layers import Elementwise, register

_KERNEL = 4
_SMALLEST_WARPED = 8  # pixels a side
_WARPS = 16  # per batch; one for every image takes longer than the rest of the update


def augmented(images: Tensor, warp: WarpSettings, seeds: Seeds) -> Tensor:
    """The images with a channel axis, warped while training."""
    shape = images.shape[1:]
    if len(shape) == 2:
        images = keras.layers.Reshape((*shape, 1), name="grey")(images)
    if warp == WarpSettings() or min(shape[:2]) < _SMALLEST_WARPED:
        return images
    return RandomWarp(**warp.model_dump(), seed=seeds(), name="warp")(images)


def image_branch(images: Tensor, settings: DenNetworkSettings, seeds: Seeds) -> Tensor:
    for depth, filters in enumerate(settings.filters):
        images = PatchConv2D(
            filters,
            _KERNEL,
            strides=2,
            padding="same",
            activation=settings.activation,
            kernel_initializer=keras.initializers.GlorotUniform(seeds()),
            name=f"convolution_{depth}",
        )(images)
    return images


@register
class PatchConv2D(keras.layers.Conv2D):
    """A `Conv2D` that trains as one matrix product over its patches.

    On a CPU, XLA takes several times longer over a convolution's gradient than over a product's.
    """

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        plain = (self.groups, self.dilation_rate, self.data_format) == (1, (1, 1), "channels_last")
        if not (training and plain):
            return super().call(images)
        return self.activation(patch_product(self, images))


@register
class RandomWarp(Elementwise):
    """Moves each (height, width, channels) image by a smooth random field while training.

    Keras's own geometric augmentations do not compile under XLA.

    Args:
        shift: Standard deviation of the move along each axis, as a share of the side.
        skew: That of each entry of a linear map, which turns, zooms and shears.
        bend: That of each of the slow waves laid on top, as a share of the side.
    """

    shift: float
    skew: float
    bend: float
    seed: int | None = None

    def setup(self) -> None:
        self.generator = keras.random.SeedGenerator(self.seed, name="seeds")

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        if not training:
            return images
        _, height, width, channels = images.shape
        rows, area = ops.shape(images)[0], height * width
        fields = self._fields(height, width)
        draws = keras.random.normal((2, _WARPS, len(fields)), seed=self.generator)
        y, x = np.indices((height, width), "float32").reshape(2, -1)
        # Past the border the edge pixels repeat, which suits any background.
        y = ops.clip(y + ops.matmul(draws[0], height * fields), 0, height - 1.001)
        x = ops.clip(x + ops.matmul(draws[1], width * fields), 0, width - 1.001)
        top, left = ops.floor(y), ops.floor(x)
        down, right = ops.reshape(y - top, (-1, 1)), ops.reshape(x - left, (-1, 1))
        corner = ops.cast(top * width + left, "int32") + area * np.arange(_WARPS)[:, None]
        corner = ops.reshape(corner, (-1,))

        # The images that share a warp lie side by side, so one look-up fetches a pixel of each.
        padded = ops.pad(ops.reshape(images, (rows, -1)), [(0, -rows % _WARPS), (0, 0)])
        pixels = ops.transpose(ops.reshape(padded, (-1, _WARPS * area, channels)), (1, 0, 2))
        pixels = ops.reshape(pixels, (_WARPS * area, -1))
        a, b, c, d = (ops.take(pixels, corner + step, axis=0) for step in (0, 1, width, width + 1))
        upper, lower = a + right * (b - a), c + right * (d - c)
        warped = ops.reshape(upper + down * (lower - upper), (_WARPS * area, -1, channels))
        return ops.reshape(ops.transpose(warped, (1, 0, 2)), (-1, height, width, channels))[:rows]

    def _fields(self, height: int, width: int) -> np.ndarray:
        """(fields, pixels): the displacements that a warp is a random sum of."""
        v, u = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
        waves = [
            self.bend * np.cos(np.pi * i * u) * np.cos(np.pi * j * v)
            for i, j in itertools.product(range(4), repeat=2)
            if i + j > 1
        ]
        linear = [np.full_like(u, self.shift), self.skew * (u - 0.5), self.skew * (v - 0.5)]
        return np.reshape([*linear, *waves], (-1, height * width)).astype("float32")
