"""Trains a deep split network in the layout that compiles fastest."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import pandas as pd

from configs.settings import Settings
from models.folds import Seeds
from models.forward import stack_sources
from models.heads.base import SourceHead
from models.layers import Builder
from models.missing import presence
from models.networks.branches import FineFeatures, fine_width, start_as_if_unpadded
from models.networks.split import build_network, build_stacked, taking_sources, usual_branch
from models.trainer.padding import copy_unpadded, padded, padded_width
from models.trainer.plan import TrainingSet
from models.trainer.rounds import train_in_rounds

_FREE_PADDING = 5e6  # cells over a first round, which cost what compiling a source's branch does

Trained = tuple[keras.Model, pd.DataFrame]


def train_split(method: Any, data: TrainingSet, head: SourceHead, settings: Settings) -> Trained:
    """The network that a `DeepSplit` method describes, trained, and its history."""
    branch = type(method).branch or usual_branch
    if branch is usual_branch and _suits_stacking(data, settings):
        return _train_stacked(method, data, head, settings)

    def build(builder: Builder, shapes: Any) -> keras.Model:
        return build_network(shapes, builder, head, method.kind, data.continuous, branch)

    # Padding would change a width's share of the paper's units, and where the bins start.
    is_plain = not (settings.network.hidden_units or settings.network.bins)
    seen = padded(data) if is_plain and branch is usual_branch else data
    network, history = _train_best(method, build, seen, head, settings)
    if seen.shapes != data.shapes:
        network = copy_unpadded(network, build(_builder(data, settings), data.shapes))
    return network, history


def _train_stacked(method: Any, data: TrainingSet, head: SourceHead, settings: Settings) -> Trained:
    def build(builder: Builder, shapes: Any) -> keras.Model:
        network = build_stacked(shapes, builder, head, method.kind, numbers)
        start_as_if_unpadded(network, _own_widths(data, settings))
        return network

    sources, (width, numbers) = list(data.inputs.values()), _stacked_widths(data)
    inputs = {
        "stacked": np.nan_to_num(stack_sources(sources, width), copy=False),
        "present": presence(sources),
    }
    network, history = _train_best(method, build, replace(data, inputs=inputs), head, settings)
    return taking_sources(network, data.shapes), history


def _train_best(
    method: Any,
    build: Callable[..., keras.Model],
    data: TrainingSet,
    head: SourceHead,
    settings: Settings,
) -> Trained:
    """Where the settings give `FineFeatures`, one ensemble trains with them and one without."""
    networks = [build(_builder(data, settings), data.shapes)]
    if data.held_out.any() and any(isinstance(x, FineFeatures) for x in networks[0].layers):
        networks.append(build(_builder(data, settings), data.shapes))
        for layer in networks[1].layers:
            if isinstance(layer, FineFeatures):
                layer.fit(data.inputs[layer.name.removesuffix("_fine")], data.continuous)
    objective, schedule = method.objective(head, settings), method.schedule(data, settings)
    return train_in_rounds(networks, data, objective, schedule, settings.training.rounds or 1)


def _builder(data: TrainingSet, settings: Settings) -> Builder:
    return Builder(data.n_members, settings.network, Seeds(data.seed))


def _stacked_widths(data: TrainingSet) -> tuple[int, int]:
    """Of every source once stacked: all its columns, and those that may be plain numbers."""
    widest = max(shape[-1] for shape in data.shapes.values())
    return padded_width(widest), padded_width(max(data.continuous, default=0))


def _own_widths(data: TrainingSet, settings: Settings) -> list[int]:
    """What each source's first layer reads, before padding."""
    pairs = zip(data.shapes.values(), data.continuous, strict=True)
    return [fine_width(shape[-1], numbers, settings.network.bins) for shape, numbers in pairs]


def _suits_stacking(data: TrainingSet, settings: Settings) -> bool:
    """Whether the branches are plain and dense, and padding costs less than compiling each."""
    network, shapes = settings.network, data.shapes.values()
    extras = network.hidden_units or network.jitter or network.batch_norm or network.dropout
    if extras or not (network.source_dropout and network.branch_units) or max(map(len, shapes)) > 1:
        return False
    widest = fine_width(*_stacked_widths(data), network.bins)
    padding = widest - np.mean(_own_widths(data, settings))
    return bool(padding * len(data.targets) * (settings.training.epochs or 1) <= _FREE_PADDING)
