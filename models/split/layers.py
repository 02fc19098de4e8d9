"""The layers that know about sources: which are present, which to hide, and a sigma for each."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.special import ndtri

from models.encoding import add_statistic
from models.layers import Shape, Tensor, register, softplus

MIN_SIGMA = 1e-4


def presence(sources: list[Tensor]) -> Tensor:
    """(rows, sources): 0 where all of a source is NaN, else 1."""
    gone = [
        ops.all(ops.isnan(values), axis=tuple(range(1, len(values.shape)))) for values in sources
    ]
    return 1 - ops.cast(ops.stack(gone, axis=1), "float32")


@register
class FillMissing(keras.layers.Layer):
    """A list of sources to the same with zeros for NaN, and their `presence`."""

    def call(self, sources: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        filled = [ops.where(ops.isnan(values), 0.0, values) for values in sources]
        return filled, presence(sources)

    def compute_output_shape(self, shapes: list[Shape]) -> tuple[list[Shape], Shape]:
        return list(shapes), (shapes[0][0], len(shapes))


@register
class HideSources(keras.layers.Layer):
    """Presence (rows, sources) to what each member may use, (members, rows, sources).

    In training each member hides sources on a share `rate` of rows: mostly one, at times several,
    never all.
    """

    _SEVERAL = 0.3

    def __init__(self, rate: float, n_members: int, *, seed: int | None = None, **kwargs: Any):
        super().__init__(**kwargs)
        self.rate, self.n_members, self.seed = rate, n_members, seed
        self.seeds = keras.random.SeedGenerator(seed, name="seeds")

    def call(self, present: Tensor, training: bool = False) -> Tensor:
        present = ops.tile(ops.expand_dims(present, 0), (self.n_members, 1, 1))
        count = present.shape[-1]
        if not training or count == 1:
            return present
        shape = (self.n_members, ops.shape(present)[1], count + 1)
        dice, order = ops.split(keras.random.uniform(shape, seed=self.seeds), [1], axis=-1)
        first, last = ops.min(order, -1, keepdims=True), ops.max(order, -1, keepdims=True)
        depth = ops.relu(1 - dice / (self._SEVERAL * self.rate))
        hidden = ops.logical_and(dice < self.rate, order <= first + depth * (last - first))
        kept = ops.where(hidden, 0.0, present)
        return ops.where(ops.max(kept, axis=-1, keepdims=True) > 0, kept, present)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape)

    def get_config(self) -> dict[str, Any]:
        names = ("rate", "n_members", "seed")
        return super().get_config() | {name: getattr(self, name) for name in names}


@register
class OwnSource(keras.layers.Layer):
    """Like `HideSources`, but member i only ever sees source i modulo the number of sources."""

    def __init__(self, n_members: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n_members = n_members

    def call(self, present: Tensor) -> Tensor:
        count = present.shape[-1]
        own = np.eye(count, dtype="float32")[np.arange(self.n_members) % count]
        return ops.expand_dims(present, 0) * own[:, None, :]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"n_members": self.n_members}


@register
class Gate(keras.layers.Layer):
    """Joins the sources' units, with zeros for those a member may not use, and flags for them."""

    def __init__(self, flags: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.flags = flags

    def call(self, branches: list[Tensor], usable: Tensor) -> Tensor:
        switches = ops.split(usable, len(branches), axis=-1)
        gated = [units * switch for units, switch in zip(branches, switches, strict=True)]
        return ops.concatenate([*gated, 1 - usable] if self.flags else gated, axis=-1)

    def compute_output_shape(self, branches_shape: list[Any], usable_shape: Any) -> Shape:
        width = sum(shape[-1] + self.flags for shape in branches_shape)
        return (*usable_shape[:2], width)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"flags": self.flags}


@register
class Detail(keras.layers.Layer):
    """Appends a finer view of the first `numbers` standardised columns: zeros until `sharpen`.

    One part is the columns whitened, which brings out faint differences between correlated ones.
    The other is `ramps` pieces of a piecewise-linear embedding of each, between quantiles of the
    normal, with which a small network learns steps and kinks quickly. The switch is a weight, so
    that a smooth and a detailed network share one compilation.
    """

    _RAMP_GAIN, _WHITENED_GAIN, _WHITENED_REACH = 2.0, 0.5, 2.5

    def __init__(self, numbers: int, ramps: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.numbers, self.ramps = numbers, ramps
        self.height = add_statistic(self, "height")
        self.whitening = add_statistic(self, "whitening", numbers, numbers)
        self.built = True

    def sharpen(self, features: np.ndarray) -> None:
        """Switch the finer view on, for inputs like these training rows."""
        numbers = np.nan_to_num(features[:, : self.numbers]).astype(float)
        variances, axes = np.linalg.eigh(numbers.T @ numbers / len(numbers))
        ridge = len(numbers) ** -1.5  # the more rows, the fainter a direction may be trusted
        self.whitening.assign(self._WHITENED_GAIN * axes / np.sqrt(abs(variances) + ridge) @ axes.T)
        self.height.assign(self._RAMP_GAIN / self.ramps**0.5)

    def call(self, inputs: Tensor) -> Tensor:
        numbers = inputs if self.numbers == inputs.shape[-1] else inputs[:, : self.numbers]
        reach = self._WHITENED_REACH
        whitened = ops.clip(ops.matmul(numbers, self.whitening), -reach, reach)
        edges = ndtri(np.linspace(0.02, 0.98, self.ramps + 1)).astype("float32")
        middles, slopes = (edges[1:] + edges[:-1]) / 2, 1 / np.diff(edges)
        ramps = ops.clip((ops.expand_dims(numbers, -1) - middles) * slopes, -0.5, 0.5)
        ramps = ops.reshape(ramps, (-1, self.numbers * self.ramps)) * self.height
        return ops.concatenate([inputs, whitened, ramps], axis=-1)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return (input_shape[0], input_shape[1] + self.numbers * (1 + self.ramps))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"numbers": self.numbers, "ramps": self.ramps}


@register
class GaussianHead(keras.layers.Layer):
    """Lays out a network's output, (rows, members, 2 + sources): mean, noise, source sigmas.

    It takes a list: the mean and perhaps a raw noise; a raw sigma per source; and the error that
    absent sources add to each sigma. Without a noise head, noise^2 is the mean of the sources'
    variances; without sigmas, each source repeats the noise.
    """

    def __init__(self, n_sources: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n_sources = n_sources

    def call(self, heads: list[Tensor]) -> Tensor:
        shared, *own = heads
        sigmas = softplus(own[0]) + MIN_SIGMA if own else None
        if len(own) > 1:
            sigmas = ops.sqrt(ops.square(sigmas) + ops.square(own[1]))
        if shared.shape[-1] == 1:
            variance = ops.mean(ops.square(sigmas), axis=-1, keepdims=True)
            mean, noise = shared, ops.stop_gradient(ops.sqrt(variance))
        else:
            mean, raw = ops.split(shared, 2, axis=-1)
            noise = softplus(raw) + MIN_SIGMA
        if sigmas is None:
            sigmas = ops.tile(noise, (1, 1, self.n_sources))
        return ops.transpose(ops.concatenate([mean, noise, sigmas], axis=-1), (1, 0, 2))

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (shapes[0][1], shapes[0][0], 2 + self.n_sources)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"n_sources": self.n_sources}
