"""The network of an anchored ensemble, with the same outputs as a deep split network."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
from keras import ops

from configs.settings import AnchoredSettings
from models import forward
from models.arrays import Tensor
from models.layers import Layer, Shape, register
from models.networks.source_layers import OwnSource
from models.networks.split import join_sources, source_inputs


@register
class AnchoredMembers(Layer):
    """One ReLU layer and a linear output per member, each weight pulled towards its anchor.

    It gives (rows, members, 2 + sources): the mean, then the member's fixed noise throughout.
    """

    width: int
    units: int
    n_members: int
    n_sources: int

    def setup(self) -> None:
        members, units = self.n_members, self.units
        shapes = {"hidden": (self.width, units), "bias": (1, units), "output": (units, 1)}
        self.values = [
            self.add_weight(name=name, shape=(members, *shape), initializer="zeros")
            for name, shape in shapes.items()
        ]
        self.hidden, self.bias, self.last = self.values
        self.anchors = [self.add_statistic(f"{v.name}_anchor", *v.shape) for v in self.values]
        self.pulls = self.add_statistic("pulls", members, len(shapes))
        self.noise = self.add_statistic("noise", members, 1, 1)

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
        if training:
            distances = [
                ops.sum(ops.square(value - anchor), axis=(1, 2))
                for value, anchor in zip(self.values, self.anchors, strict=True)
            ]
            self.add_loss(ops.sum(self.pulls * ops.stack(distances, axis=1)))
        return forward.anchored_members(self, inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[-2], self.n_members, 2 + self.n_sources)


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
    inputs, values, present = source_inputs(shapes)
    usable = OwnSource(n_members, name="own_source")(present) if per_source else None
    joined = join_sources(values, usable, flags=False)

    seen = np.resize(widths if per_source else widths.sum(), n_members)
    bias = settings.bias_variance
    priors = np.column_stack(np.broadcast_arrays(bias / seen, bias, 1 / units))
    members = AnchoredMembers(int(widths.sum()), units, n_members, len(shapes), name="members")
    members.anchor(priors, noise, rows, seed)
    return keras.Model(inputs, members(joined), name="anchored")
