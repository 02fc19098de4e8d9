"""The layers that know about sources: which are present, which to hide, and a sigma for each."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.special import ndtri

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
        self.seeds = keras.random.SeedGenerator(seed)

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
class Ramps(keras.layers.Layer):
    """Appends a piecewise-linear embedding of each standardised column.

    Each ramp rises between two quantiles of the standard normal. With them a small network
    learns kinks and steps that smooth activations alone reach only slowly.
    """

    def __init__(self, count: int, gain: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count, self.gain = count, gain

    def call(self, inputs: Tensor) -> Tensor:
        edges = ndtri(np.linspace(0.02, 0.98, self.count + 1)).astype("float32")
        middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        ramps = ops.clip((ops.expand_dims(inputs, -1) - middles) / widths, -0.5, 0.5)
        ramps = ops.reshape(ramps, (-1, inputs.shape[-1] * self.count))
        return ops.concatenate([inputs, ramps * (self.gain / self.count**0.5)], axis=-1)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return (input_shape[0], input_shape[1] * (self.count + 1))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"count": self.count, "gain": self.gain}


@register
class GaussianHead(keras.layers.Layer):
    """Lays out a network's output, (rows, members, 2 + sources): mean, noise, source sigmas.

    It takes `shared`, the mean and perhaps a raw noise, and `own`, a raw sigma per source. Without
    a noise head, noise^2 is the mean of the sources' variances; without `own`, each source
    repeats the noise.
    """

    def __init__(self, n_sources: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n_sources = n_sources

    def call(self, shared: Tensor, own: Tensor | None = None) -> Tensor:
        if shared.shape[-1] == 1:
            mean, sigmas = shared, softplus(own) + MIN_SIGMA
            variance = ops.mean(ops.square(sigmas), axis=-1, keepdims=True)
            noise = ops.stop_gradient(ops.sqrt(variance))
        else:
            mean, raw = ops.split(shared, 2, axis=-1)
            noise = softplus(raw) + MIN_SIGMA
            repeated = own is None
            sigmas = (
                ops.tile(noise, (1, 1, self.n_sources)) if repeated else softplus(own) + MIN_SIGMA
            )
        return ops.transpose(ops.concatenate([mean, noise, sigmas], axis=-1), (1, 0, 2))

    def compute_output_shape(self, shared_shape: Shape, own_shape: Shape | None = None) -> Shape:
        return (shared_shape[1], shared_shape[0], 2 + self.n_sources)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"n_sources": self.n_sources}
