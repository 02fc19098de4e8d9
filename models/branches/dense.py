"""The branch for a source of columns."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.special import ndtri

from models.branches.builder import Builder
from models.formulas import Tensor
from models.layers import Layer, MemberBatchNorm, Shape, register


def dense_branch(x: Tensor, build: Builder, name: str, share: float, continuous: int) -> Tensor:
    """The source has `share` of all columns, and its first `continuous` ones are plain numbers."""
    settings = build.settings
    if settings.jitter:
        x = keras.layers.GaussianNoise(settings.jitter, build.seeds(), name=f"{name}_jitter")(x)
    if settings.ramps and continuous:
        x = Detail(continuous, settings.ramps, name=f"{name}_detail")(x)
    layers = settings.branch_units or ()
    if settings.hidden_units:
        layers = (max(1, round(settings.hidden_units * share)),)
    for depth, units in enumerate(layers):
        x = build.dense(x, units, f"{name}_dense_{depth}")
        if depth == len(layers) - 1 and depth:
            break  # the heads of a deep branch read its last layer as it is
        if settings.batch_norm:
            x = MemberBatchNorm(name=f"{name}_norm_{depth}")(x)
        if settings.dropout:
            dropout = keras.layers.Dropout(
                settings.dropout, seed=build.seeds(), name=f"{name}_drop_{depth}"
            )
            x = dropout(x)
    return x


def detailed_width(columns: int, numbers: int, ramps: int | None) -> int:
    return columns + numbers * (1 + ramps) if ramps else columns


@register
class Detail(Layer):
    """Appends a finer view of the first `numbers` standardised columns: zeros until `fit`.

    One part is the columns whitened, which brings out faint differences between correlated ones.
    The other is a piecewise-linear embedding of each (Gorishniy et al., 2022) in `ramps` bins, with
    which a small network learns steps and kinks quickly. The switch is a weight, so that a smooth
    and a detailed network share one compilation.
    """

    _BIN_GAIN, _WHITENED_GAIN, _WHITENED_LIMIT = 2.0, 0.5, 2.5

    numbers: int
    ramps: int

    def setup(self) -> None:
        self.height = self.add_statistic("height")
        self.whitening = self.add_statistic("whitening", self.numbers, self.numbers)

    @property
    def full_height(self) -> float:
        return self._BIN_GAIN / self.ramps**0.5

    def fit(self, features: np.ndarray, counts: Any = ()) -> None:
        """Switch the finer view on, for inputs like these training rows."""
        self.whitening.assign(self.whitening_of(features[:, : self.numbers]))
        self.height.assign(self.full_height)

    def whitening_of(self, numbers: np.ndarray) -> np.ndarray:
        numbers = np.nan_to_num(numbers).astype(float)
        variances, axes = np.linalg.eigh(numbers.T @ numbers / len(numbers))
        ridge = len(numbers) ** -1.5  # the more rows, the fainter a direction may be trusted
        return self._WHITENED_GAIN * axes / np.sqrt(abs(variances) + ridge) @ axes.T

    def whiten(self, numbers: Tensor) -> Tensor:
        return ops.matmul(numbers, self.whitening)

    def call(self, inputs: Tensor) -> Tensor:
        numbers = inputs if self.numbers == inputs.shape[-1] else inputs[..., : self.numbers]
        limit = self._WHITENED_LIMIT
        whitened = ops.clip(self.whiten(numbers), -limit, limit)
        edges = ndtri(np.linspace(0.02, 0.98, self.ramps + 1)).astype("float32")
        middles, slopes = (edges[1:] + edges[:-1]) / 2, 1 / np.diff(edges)
        bins = ops.clip((ops.expand_dims(numbers, -1) - middles) * slopes, -0.5, 0.5)
        bins = ops.reshape(bins, (-1, *inputs.shape[1:-1], self.numbers * self.ramps)) * self.height
        return ops.concatenate([inputs, whitened, bins], axis=-1)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return (*input_shape[:-1], detailed_width(input_shape[-1], self.numbers, self.ramps))
