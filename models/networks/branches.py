"""What reads one source: dense layers for columns, an LSTM for steps, or all dense ones at once."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from models import forward
from models.arrays import Tensor
from models.layers import Builder, Layer, MemberBatchNorm, MemberLSTM, Shape, register


def dense_branch(x: Tensor, build: Builder, name: str, share: float, continuous: int) -> Tensor:
    """The source has `share` of all columns, and its first `continuous` ones are plain numbers."""
    settings = build.settings
    if settings.jitter:
        x = keras.layers.GaussianNoise(settings.jitter, build.seeds(), name=f"{name}_jitter")(x)
    if settings.bins and continuous:
        x = FineFeatures(continuous, settings.bins, name=f"{name}_fine")(x)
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


def sequence_branch(x: Tensor, build: Builder, name: str) -> Tensor:
    settings = build.settings
    x = MemberLSTM(settings.lstm_units, build.n_members, seed=build.seeds(), name=f"{name}_lstm")(x)
    if settings.batch_norm:
        x = MemberBatchNorm(name=f"{name}_norm")(x)
    for depth, units in enumerate(settings.sequence_units):
        x = build.dense(x, units, f"{name}_dense_{depth}")
    return x


def stacked_branches(x: Tensor, build: Builder, numbers: int) -> Tensor:
    """(rows, sources, width) to (members, rows, sources, units), with the sources as an axis.

    A program then has the same few kernels for thirty sources as for three.
    """
    if build.settings.bins and numbers:
        x = StackedFineFeatures(numbers, build.settings.bins, x.shape[1], name="stacked_fine")(x)
    for depth, units in enumerate(build.settings.branch_units or ()):
        x = build.dense(x, units, f"sources_dense_{depth}", by_source=True)
    return x


def start_as_if_unpadded(network: keras.Model, widths: Sequence[int]) -> None:
    """Gives each source's first layer the Glorot scale of its own `widths`, before padding."""
    kernel = network.get_layer("sources_dense_0").kernel
    padded, units = kernel.shape[-2:]
    gains = np.sqrt((padded + units) / (np.array(widths) + units))
    kernel.assign(kernel.numpy() * gains[:, None, None].astype("float32"))


def fine_width(columns: int, numbers: int, bins: int | None) -> int:
    return columns + numbers * (1 + bins) if bins else columns


@register
class FineFeatures(Layer):
    """Appends a finer view of the first `numbers` standardised columns: zeros until `fit`.

    One part is the columns whitened, which brings out faint differences between correlated ones.
    The other is a piecewise-linear embedding of each (Gorishniy et al., 2022) in `bins` bins, with
    which a small network learns steps and kinks quickly. The switch is a weight, so that networks
    with and without them share one compilation.
    """

    _BIN_GAIN, _WHITENED_GAIN = 2.0, 0.5

    numbers: int
    bins: int

    def setup(self) -> None:
        self.height = self.add_statistic("height")
        self.whitening = self.add_statistic("whitening", self.numbers, self.numbers)

    @property
    def full_height(self) -> float:
        return self._BIN_GAIN / self.bins**0.5

    def fit(self, features: np.ndarray, counts: Any = ()) -> None:
        """Switch the finer view on, for inputs like these training rows."""
        self.whitening.assign(self.whitening_of(features[:, : self.numbers]))
        self.height.assign(self.full_height)

    def whitening_of(self, numbers: np.ndarray) -> np.ndarray:
        numbers = np.nan_to_num(numbers).astype(float)
        variances, axes = np.linalg.eigh(numbers.T @ numbers / len(numbers))
        ridge = len(numbers) ** -1.5  # the more rows, the fainter a direction may be trusted
        return self._WHITENED_GAIN * axes / np.sqrt(abs(variances) + ridge) @ axes.T

    def call(self, inputs: Tensor) -> Tensor:
        return forward.fine_features(self, inputs)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return (*input_shape[:-1], fine_width(input_shape[-1], self.numbers, self.bins))


@register
class StackedFineFeatures(FineFeatures):
    """A `FineFeatures` for each source. Columns beyond a source's own numbers stay switched off."""

    n_sources: int

    def setup(self) -> None:
        shape = (self.n_sources, self.numbers)
        self.height = self.add_statistic("height", self.n_sources, self.numbers * self.bins)
        self.whitening = self.add_statistic("whitening", *shape, self.numbers)

    def fit(self, features: np.ndarray, counts: Any = ()) -> None:
        heights, whitenings = np.zeros(self.height.shape), np.zeros(self.whitening.shape)
        for source, count in enumerate(counts):
            heights[source, : count * self.bins] = self.full_height
            whitenings[source, :count, :count] = self.whitening_of(features[:, source, :count])
        self.height.assign(heights)
        self.whitening.assign(whitenings)
