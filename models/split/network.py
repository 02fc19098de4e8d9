"""Builds the deep split network, and its unified-sigma twin, as functional Keras models."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import keras

from configs.errors import InputError
from configs.settings import NetworkSettings, load_settings
from models.layers import MemberBatchNorm, MemberDense, MemberLSTM, Seeds, Tensor
from models.sizing import USUAL_HIDING
from models.split.layers import Detail, FillMissing, Gate, GaussianHead, HideSources, OwnSource

Kind = Literal["split", "unified", "per_source"]
_HEAD_GAIN = 0.1  # members start near the target's mean and spread, not at random guesses


def build_deep_split(
    shapes: Mapping[str, Sequence[int]],
    n_members: int = 5,
    *,
    preset: str = "default",
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> keras.Model:
    """A deep split ensemble as one functional Keras model, to compile with `SplitNLL`.

    Give it standardised inputs and targets. A source that is all NaN in a row is missing there.

    Args:
        shapes: Each source's shape without the rows: (columns,) gets a dense branch, and
            (steps, channels) an LSTM.
        n_members: How many independent members lie on the member axis.
        preset: "default" or "paper". With a sequence among the sources, "paper" is the paper's
            speech network.
        settings: Laid over the preset, such as `{"network": {"fusion_units": [128]}}`.
        seed: Fixes the starting weights and the hiding of sources.

    Returns:
        A model from a dict of arrays by source to (rows, members, 2 + sources): each member's
        mean, its overall noise, then a sigma per source in the order of `shapes`. All but the mean
        are standard deviations.
    """
    if n_members < 1:
        raise InputError(f"n_members must be at least 1, not {n_members!r}.")
    if not shapes:
        raise InputError("Give at least one source, such as {'sensor': (4,)}.")
    for name, shape in shapes.items():
        if not isinstance(name, str) or not name or "/" in name:
            raise InputError(f"Keras cannot name an input {name!r}. Use text without a slash.")
        if not isinstance(shape, Sequence) or len(shape) not in (1, 2):
            raise InputError(
                f"Source {name!r} has shape {shape!r}. Give (columns,) or (steps, channels)."
            )
    has_sequence = any(len(shape) == 2 for shape in shapes.values())
    network = load_settings(preset, "speech" if has_sequence else "table", settings).network
    if network.hiding is None:
        network = network.model_copy(update={"hiding": USUAL_HIDING})
    return build_network(shapes, n_members, network, seed=seed)


def build_network(
    shapes: Mapping[str, Sequence[int]],
    n_members: int,
    settings: NetworkSettings,
    *,
    kind: Kind = "split",
    numbers: Sequence[int] = (),
    seed: int | None = None,
) -> keras.Model:
    """`unified` has one sigma for all sources; `per_source` also shows a member only one source.

    `numbers` says how many of each source's leading columns are continuous; by default, all.
    """
    parts = _Parts(n_members, settings, Seeds(seed))
    inputs, labels = named_inputs(shapes), _labels(shapes)
    values, present = FillMissing(name="fill_missing")(list(inputs.values()))

    usable = None
    if kind == "per_source":
        usable = OwnSource(n_members, name="own_source")(present)
    elif settings.hiding:
        usable = HideSources(settings.hiding, n_members, seed=parts.seeds(), name="hide_sources")(
            present
        )

    if kind != "split" and settings.hidden_units and all(len(x.shape) == 2 for x in values):
        # The published baselines are one ordinary layer across all the columns they see.
        branches = []
        hidden = parts.dense(parts.join(values, usable), settings.hidden_units, "hidden_dense")
    else:
        widths = [x.shape[-1] for x in values]
        branches = [
            parts.branch(x, x.shape[-1] / sum(widths), count, label)
            for x, count, label in zip(values, numbers or widths, labels, strict=True)
        ]
        hidden = parts.join(branches, usable)
    for depth, units in enumerate(settings.fusion_units):
        hidden = parts.dense(hidden, units, f"fusion_{depth}")

    has_noise_head = bool(settings.fusion_units) or kind != "split"
    heads = [parts.head(hidden, 1 + has_noise_head, "mean_head")]
    if kind == "split":
        own = [
            parts.head(x, 1, f"{label}_sigma") for label, x in zip(labels, branches, strict=True)
        ]
        heads.append(_side_by_side(own, "source_sigmas"))
        if usable is not None:
            heads.append(parts.widening(usable))
    outputs = GaussianHead(len(inputs), name="gaussian_head")(heads)
    return keras.Model(inputs, outputs, name="deep_split" if kind == "split" else "deep_ensemble")


def named_inputs(shapes: Mapping[str, Sequence[int]]) -> dict[str, Tensor]:
    return {name: keras.Input(tuple(shape), name=name) for name, shape in shapes.items()}


def _labels(names: Iterable[str]) -> list[str]:
    """Prefixes for each source's layers, in the few characters that TensorFlow allows."""
    labels = [re.sub("[^A-Za-z0-9]+", "_", name).strip("_") for name in names]
    distinct = all(labels) and len(set(labels)) == len(labels)
    return labels if distinct else [f"source_{position}" for position in range(len(labels))]


class _Parts:
    def __init__(self, n_members: int, settings: NetworkSettings, seeds: Seeds) -> None:
        self.n_members, self.settings, self.seeds = n_members, settings, seeds

    def dense(self, x: Tensor, units: int, name: str) -> Tensor:
        activation = self.settings.activation
        return MemberDense(units, self.n_members, activation, seed=self.seeds(), name=name)(x)

    def head(self, x: Tensor, units: int, name: str) -> Tensor:
        l2, seed = self.settings.head_l2, self.seeds()
        return MemberDense(units, self.n_members, gain=_HEAD_GAIN, l2=l2, seed=seed, name=name)(x)

    def branch(self, x: Tensor, share: float, numbers: int, name: str) -> Tensor:
        settings = self.settings
        if len(x.shape) == 3:
            units, seed = settings.lstm_units, self.seeds()
            x = MemberLSTM(units, self.n_members, seed=seed, name=f"{name}_lstm")(x)
            if settings.batch_norm:
                x = MemberBatchNorm(name=f"{name}_norm")(x)
            for depth, units in enumerate(settings.sequence_units):
                x = self.dense(x, units, f"{name}_dense_{depth}")
            return x

        if settings.jitter:
            x = keras.layers.GaussianNoise(settings.jitter, self.seeds(), name=f"{name}_jitter")(x)
        if settings.ramps and numbers:
            x = Detail(numbers, settings.ramps, name=f"{name}_detail")(x)
        layers = settings.branch_units
        if settings.hidden_units:
            layers = (max(1, round(settings.hidden_units * share)),)
        for depth, units in enumerate(layers):
            x = self.dense(x, units, f"{name}_dense_{depth}")
            if depth == len(layers) - 1 and depth:
                break  # the heads of a deep branch read its last layer as it is
            if settings.batch_norm:
                x = MemberBatchNorm(name=f"{name}_norm_{depth}")(x)
            if settings.dropout:
                seed = self.seeds()
                x = keras.layers.Dropout(settings.dropout, seed=seed, name=f"{name}_drop_{depth}")(
                    x
                )
        return x

    def join(self, branches: list[Tensor], usable: Tensor | None) -> Tensor:
        if usable is None:
            return _side_by_side(branches, "joined_sources")
        return Gate(flags=bool(self.settings.hiding), name="gated_sources")(branches, usable)

    def widening(self, usable: Tensor) -> Tensor:
        """The error that comes of the mean doing without some sources; zero with all present."""
        absent = keras.layers.Rescaling(-1.0, 1.0, name="absent_sources")(usable)
        options: dict[str, Any] = {
            "use_bias": False,
            "seed": self.seeds(),
            "name": "sigma_widening",
        }
        return MemberDense(usable.shape[-1], self.n_members, **options)(absent)


def _side_by_side(tensors: list[Tensor], name: str) -> Tensor:
    return keras.layers.Concatenate(name=name)(tensors) if len(tensors) > 1 else tensors[0]
