"""Anchored ensembles (Pearce et al., 2020), with the same outputs as a deep split network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from configs.settings import AnchoredSettings
from models.encoding import add_statistic
from models.layers import Shape, Tensor, register
from models.split.layers import FillMissing, Gate, OwnSource
from models.split.losses import squared_error
from models.split.network import named_inputs


@register
class AnchoredMembers(keras.layers.Layer):
    """One ReLU layer and a linear output per member, each weight pulled towards its anchor.

    It gives (rows, members, 2 + sources): the mean, then the member's fixed noise throughout.
    """

    def __init__(self, width: int, units: int, n_members: int, n_sources: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.width, self.units, self.n_members, self.n_sources = width, units, n_members, n_sources
        shapes = {"hidden": (width, units), "bias": (1, units), "output": (units, 1)}
        self.values = [
            self.add_weight(name=name, shape=(n_members, *shape), initializer="zeros")
            for name, shape in shapes.items()
        ]
        self.anchors = [
            add_statistic(self, f"{name}_anchor", n_members, *shape)
            for name, shape in shapes.items()
        ]
        self.pulls = add_statistic(self, "pulls", n_members, len(shapes))
        self.noise = add_statistic(self, "noise", n_members, 1, 1)
        self.built = True

    def anchor(self, priors: np.ndarray, noise: np.ndarray, rows: int, seed: int) -> None:
        """Start from a draw of the (members, 3) prior variances, given each member's noise's."""
        rng = np.random.default_rng(seed)
        for value, anchor, variance in zip(self.values, self.anchors, priors.T, strict=True):
            drawn = rng.normal(size=value.shape) * np.sqrt(variance)[:, None, None]
            value.assign(drawn)
            anchor.assign(drawn)
        self.pulls.assign(noise[:, None] / priors / rows)
        self.noise.assign(np.sqrt(noise)[:, None, None])

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        hidden, bias, output = self.values
        if training:
            distances = [
                ops.sum(ops.square(value - anchor), axis=(1, 2))
                for value, anchor in zip(self.values, self.anchors, strict=True)
            ]
            self.add_loss(ops.sum(self.pulls * ops.stack(distances, axis=1)))
        if len(inputs.shape) == 2:
            inputs = ops.tile(ops.expand_dims(inputs, 0), (self.n_members, 1, 1))
        mean = ops.matmul(ops.relu(ops.matmul(inputs, hidden) + bias), output)
        noise = ops.tile(ops.zeros_like(mean) + self.noise, (1, 1, 1 + self.n_sources))
        return ops.transpose(ops.concatenate([mean, noise], axis=-1), (1, 0, 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[-2], self.n_members, 2 + self.n_sources)

    def get_config(self) -> dict[str, Any]:
        names = ("width", "units", "n_members", "n_sources")
        return super().get_config() | {name: getattr(self, name) for name in names}


def build_anchored(
    shapes: Mapping[str, Sequence[int]],
    settings: AnchoredSettings,
    noise: np.ndarray,
    rows: int,
    *,
    per_source: bool,
    seed: int,
) -> keras.Model:
    """A member for each `noise` variance. The anchors' pull is divided by `rows`."""
    n_members, units = len(noise), settings.hidden_units
    widths = np.array([shape[0] for shape in shapes.values()])
    inputs = named_inputs(shapes)
    values, present = FillMissing(name="fill_missing")(list(inputs.values()))
    if per_source:
        usable = OwnSource(n_members, name="own_source")(present)
        joined = Gate(flags=False, name="gate")(values, usable)
    else:
        joined = keras.layers.Concatenate(name="join")(values) if len(values) > 1 else values[0]

    seen = np.resize(widths if per_source else widths.sum(), n_members)
    bias = settings.bias_variance
    priors = np.column_stack(np.broadcast_arrays(bias / seen, bias, 1 / units))
    members = AnchoredMembers(int(widths.sum()), units, n_members, len(shapes), name="members")
    members.anchor(priors, noise, rows, seed)
    return keras.Model(inputs, members(joined), name="anchored")


@dataclass(frozen=True)
class SquaredError:
    def loss(self, targets: Tensor, outputs: Tensor) -> Tensor:
        return squared_error(targets, outputs)

    score = loss
