"""The deep split network, and its unified twin, as functional Keras models."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from configs.errors import InputError
from configs.settings import load_settings
from models.arrays import Tensor
from models.backend import float32
from models.folds import Seeds
from models.heads.base import SourceHead
from models.heads.classes.head import Classes
from models.heads.numbers.head import Numbers
from models.inputs.checks import MAX_MEMBERS, checked_classes, checked_count
from models.layers import Builder, concatenated
from models.networks.branches import dense_branch, sequence_branch, stacked_branches
from models.networks.source_layers import (
    FillMissing,
    Gate,
    OwnSource,
    SourceDropout,
    StackedGate,
    StackSources,
)
from models.sizing import USUAL_SOURCE_DROPOUT, USUAL_UNITS, filled, regime_for

Branch = Callable[[Tensor, Builder, str, float, int], Tensor]


@float32()
def build_deep_split(
    shapes: Mapping[str, Sequence[int]],
    n_members: int = 5,
    *,
    n_classes: int | None = None,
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
        n_classes: How many classes there are, to compile with `SplitCrossentropy` instead.
        preset: "default" or "paper". With a sequence among the sources, "paper" is the paper's
            speech network.
        settings: Laid over the preset, such as `{"network": {"fusion_units": [128]}}`.
        seed: Fixes the starting weights and the source dropout.

    Returns:
        A model from a dict of arrays by source to (rows, members, 2 + sources): each member's
        mean, its overall noise, then a sigma per source in the order of `shapes`. All but the mean
        are standard deviations. For classes, to (rows, members, 1 + sources, classes): the logits
        from all sources together, then those from each alone.
    """
    checked_count("n_members", n_members, MAX_MEMBERS)
    head = Numbers() if checked_classes(n_classes) is None else Classes(np.arange(n_classes or 0))
    if not shapes:
        raise InputError("Give at least one source, such as {'sensor': (4,)}.")
    for name, shape in shapes.items():
        if not isinstance(name, str) or not name or "/" in name:
            raise InputError(f"Keras cannot name an input {name!r}. Use text without a slash.")
        if not isinstance(shape, Sequence) or len(shape) not in (1, 2):
            raise InputError(
                f"Source {name!r} has shape {shape!r}. Give (columns,) or (steps, channels)."
            )
    network = load_settings(preset, regime_for(preset, shapes.values()), settings).network
    network = filled(
        network, {"source_dropout": USUAL_SOURCE_DROPOUT, "branch_units": (USUAL_UNITS,)}
    )
    return build_network(shapes, Builder(n_members, network, Seeds(seed)), head)


def usual_branch(x: Tensor, build: Builder, name: str, share: float, continuous: int) -> Tensor:
    """One source, (rows, ...), to (members, rows, units). The arguments are `dense_branch`'s."""
    if len(x.shape) == 3:
        return sequence_branch(x, build, name)
    return dense_branch(x, build, name, share, continuous)


def build_network(
    shapes: Mapping[str, Sequence[int]],
    build: Builder,
    head: SourceHead,
    kind: str = "split",
    continuous: Sequence[int] = (),
    branch: Branch = usual_branch,
) -> keras.Model:
    """`kind` is "split", "unified" (no output by source) or "per_source" (a source a member).

    `continuous` says how many of each source's leading columns are plain numbers; by default, all.
    """
    settings = build.settings
    inputs, values, present = source_inputs(shapes)
    usable, branches = _usable(present, build, kind), {}
    if kind != "split" and settings.hidden_units and all(len(x.shape) == 2 for x in values):
        # The published baselines are one ordinary layer across all the columns they see.
        joined = join_sources(values, usable, bool(settings.source_dropout))
        hidden = build.dense(joined, settings.hidden_units, "hidden_dense")
    else:
        widths = [x.shape[-1] for x in values]
        for x, count, label in zip(values, continuous or widths, _labels(shapes), strict=True):
            branches[label] = branch(x, build, label, x.shape[-1] / sum(widths), count)
        hidden = join_sources(list(branches.values()), usable, bool(settings.source_dropout))
    return _fused(inputs, hidden, branches if kind == "split" else {}, usable, present, build, head)


def build_stacked(
    shapes: Mapping[str, Sequence[int]], build: Builder, head: SourceHead, kind: str, numbers: int
) -> keras.Model:
    """The same network with its sources as an axis. It takes them `stacked`, and `present`."""
    inputs = {name: keras.Input(tuple(shape), name=name) for name, shape in shapes.items()}
    present, flags = inputs["present"], bool(build.settings.source_dropout)
    usable, branches = (
        _usable(present, build, kind),
        stacked_branches(inputs["stacked"], build, numbers),
    )
    hidden = StackedGate(flags, name="gated_sources")(branches, usable)
    own = {"sources": branches} if kind == "split" else {}
    return _fused(inputs, hidden, own, usable, present, build, head)


def taking_sources(stacked: keras.Model, shapes: Mapping[str, Sequence[int]]) -> keras.Model:
    """`build_stacked`'s network behind the inputs that `build_network`'s has."""
    inputs, values, present = source_inputs(shapes)
    together = StackSources(stacked.input["stacked"].shape[-1], name="stack_sources")(values)
    outputs = stacked({"stacked": together, "present": present})
    return keras.Model(inputs, outputs, name=f"{stacked.name}_by_source")


def _usable(present: Tensor, build: Builder, kind: str) -> Tensor | None:
    if kind == "per_source":
        return OwnSource(build.n_members, name="own_source")(present)
    if rate := build.settings.source_dropout:
        return SourceDropout(rate, build.n_members, build.seeds(), name="source_dropout")(present)
    return None


def _fused(
    inputs: Any,
    hidden: Tensor,
    own: Mapping[str, Tensor],
    usable: Tensor | None,
    present: Tensor,
    build: Builder,
    head: SourceHead,
) -> keras.Model:
    for depth, units in enumerate(build.settings.fusion_units):
        hidden = build.dense(hidden, units, f"fusion_{depth}")
    outputs = head.source_outputs(build, hidden, own, usable, present)
    return keras.Model(inputs, outputs, name="deep_split" if own else "deep_ensemble")


def source_inputs(shapes: Mapping[str, Sequence[int]]) -> tuple[Any, list[Tensor], Tensor]:
    """A model's inputs by name, their values with zeros for NaN, and which are present."""
    inputs = {name: keras.Input(tuple(shape), name=name) for name, shape in shapes.items()}
    values, present = FillMissing(name="fill_missing")(list(inputs.values()))
    return inputs, values, present


def join_sources(sources: list[Tensor], usable: Tensor | None, flags: bool) -> Tensor:
    if usable is None:
        return concatenated(sources, "joined_sources")
    return Gate(flags, name="gated_sources")(sources, usable)


def _labels(names: Iterable[str]) -> list[str]:
    """Prefixes for each source's layers, in the few characters that TensorFlow allows."""
    labels = [re.sub("[^A-Za-z0-9]+", "_", name).strip("_") for name in names]
    distinct = all(labels) and len(set(labels)) == len(labels)
    return labels if distinct else [f"source_{position}" for position in range(len(labels))]
