"""Anchored ensembles (Pearce et al., 2020), with the same outputs as a deep split network."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
import pandas as pd
from keras import ops

from configs.errors import InputError
from configs.settings import AnchoredSettings, Settings
from models.families.sources import SourceMethod, SourceRegressor
from models.formulas import Tensor
from models.heads.base import SourceHead
from models.heads.numbers.outputs import SQUARED_ERROR
from models.layers import Layer, Shape, register
from models.networks.source_layers import OwnSource
from models.networks.split import join_sources, source_inputs
from models.trainer import Objective, Schedule, TrainingSet, train

_FIRST_NOISE_VARIANCE = 0.1
_UPDATES_PER_DECAY = 20


class AnchoredEnsemble(SourceMethod):
    """Networks of one hidden layer, each pulled towards its own draw from the prior."""

    name = "anchored"
    title = "Anchored ensemble"
    score = "Mean squared error"
    rank = 2
    sample_variance = True

    def holdout(self, settings: Settings) -> float:
        own = settings.anchored.holdout
        return super().holdout(settings) if own is None else own

    def objective(self, head: SourceHead, settings: Settings) -> Objective:
        return SQUARED_ERROR

    def schedule(self, data: TrainingSet, settings: Settings) -> Schedule:
        plan = settings.anchored
        assert plan.epochs and plan.batch_size
        decay = plan.decay ** (1 / _UPDATES_PER_DECAY) if plan.decay else None
        return Schedule(
            plan.epochs, plan.batch_size, plan.learning_rate, decay or "cosine", checks=25
        )

    def train(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[keras.Model, pd.DataFrame]:
        """With no noise variance given, a first run measures it on held-out rows for the second."""
        plan, per_source = settings.anchored, self.kind == "per_source"
        assert plan.batch_size
        if any(len(shape) > 1 for shape in data.shapes.values()):
            raise InputError(
                "Anchored ensembles take no sequences. Flatten that source, or drop it."
            )
        # Pearce et al. divide the pull by the batch's rows; the MAP objective, by all rows.
        rows = plan.batch_size if plan.pull_per_batch else len(data.targets)

        def run(noise: np.ndarray) -> tuple[keras.Model, pd.DataFrame]:
            network = build_anchored(
                data.shapes, plan, noise, rows, per_source=per_source, seed=data.seed
            )
            return network, train(network, data, SQUARED_ERROR, self.schedule(data, settings))

        network, history = run(
            np.full(data.n_members, plan.noise_variance or _FIRST_NOISE_VARIANCE)
        )
        errors = history.groupby("member")["validation"].min().to_numpy()
        if plan.noise_variance or np.isnan(errors).all():
            return network, history
        by_source = errors.reshape(-1, len(data.shapes) if per_source else 1)
        noise = np.nan_to_num(pd.DataFrame(by_source).mean().to_numpy(), nan=1.0)
        return run(np.tile(noise, len(by_source)))


class AnchoredEnsembleRegressor(SourceRegressor):
    """An anchored ensemble, which takes no sequences. See `DeepSplitRegressor`."""

    method = AnchoredEnsemble()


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
