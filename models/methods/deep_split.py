"""The deep split ensemble (Sarawgi et al.)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import keras
import numpy as np
import pandas as pd

from configs.settings import Settings
from models.branches.builder import Builder
from models.branches.dense import Detail, detailed_width
from models.branches.stacked import stack, start_as_if_unpadded
from models.families.sources import SourceClassifier, SourceMethod, SourceRegressor
from models.heads.base import SourceHead
from models.layers import Seeds
from models.missing import presence
from models.networks.split import Branch, build_network, build_stacked, taking_sources, usual_branch
from models.trainer import TrainingSet, train_in_rounds
from models.trainer.padding import copy_unpadded, padded, padded_width

_FREE_PADDING = 5e6  # cells over a first round, which cost what compiling a source's branch does


class DeepSplit(SourceMethod):
    """An ensemble of networks with a branch and an uncertainty for each source."""

    name = "deep_split"
    title = "Deep split ensemble"
    kind = "split"
    rank = 0
    branch: ClassVar[Branch] = staticmethod(usual_branch)

    def train(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[keras.Model, pd.DataFrame]:
        is_usual = type(self).branch is usual_branch
        fit = (
            self._train_stacked
            if is_usual and _suits_stacking(data, settings)
            else self._train_apart
        )
        network, history = fit(data, head, settings)
        if self.kind != "per_source":
            network = head.with_closed_form(network, data, settings)
        return network, history

    def _train_apart(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[keras.Model, pd.DataFrame]:
        def build(builder: Builder, shapes: Any) -> keras.Model:
            return build_network(shapes, builder, head, self.kind, data.continuous, branch)

        # Padding would change a width's share of the paper's units, and where the bins start.
        is_plain, branch = (
            not (settings.network.hidden_units or settings.network.bins),
            type(self).branch,
        )
        seen = padded(data) if is_plain and branch is usual_branch else data
        network, history = self._train_best(build, seen, head, settings)
        if seen.shapes != data.shapes:
            network = copy_unpadded(network, build(_builder(data, settings), data.shapes))
        return network, history

    def _train_stacked(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[keras.Model, pd.DataFrame]:
        def build(builder: Builder, shapes: Any) -> keras.Model:
            network = build_stacked(shapes, builder, head, self.kind, numbers)
            start_as_if_unpadded(network, _own_widths(data, settings))
            return network

        sources, (width, numbers) = list(data.inputs.values()), _stacked_widths(data)
        inputs = {
            "stacked": np.nan_to_num(stack(sources, width), copy=False),
            "present": presence(sources),
        }
        network, history = self._train_best(build, replace(data, inputs=inputs), head, settings)
        return taking_sources(network, data.shapes), history

    def _train_best(
        self,
        build: Callable[..., keras.Model],
        data: TrainingSet,
        head: SourceHead,
        settings: Settings,
    ) -> tuple[keras.Model, pd.DataFrame]:
        """Where the settings give a `Detail` layer, one ensemble trains with it and one without."""
        networks = [build(_builder(data, settings), data.shapes)]
        if data.held_out.any() and any(isinstance(layer, Detail) for layer in networks[0].layers):
            networks.append(build(_builder(data, settings), data.shapes))
            for layer in networks[1].layers:
                if isinstance(layer, Detail):
                    name = layer.name.removesuffix("_detail")
                    layer.fit(data.inputs[name], data.continuous)
        objective, schedule = self.objective(head, settings), self.schedule(data, settings)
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
    return [detailed_width(shape[-1], numbers, settings.network.bins) for shape, numbers in pairs]


def _suits_stacking(data: TrainingSet, settings: Settings) -> bool:
    """Whether the branches are plain and dense, and padding costs less than compiling each."""
    network, shapes = settings.network, data.shapes.values()
    extras = network.hidden_units or network.jitter or network.batch_norm or network.dropout
    if extras or not (network.source_dropout and network.branch_units) or max(map(len, shapes)) > 1:
        return False
    widest = detailed_width(*_stacked_widths(data), network.bins)
    padding = widest - np.mean(_own_widths(data, settings))
    return bool(padding * len(data.targets) * (settings.training.epochs or 1) <= _FREE_PADDING)


class DeepSplitRegressor(SourceRegressor):
    """Predicts a number from several sources, with an uncertainty and a novelty for each.

    Args:
        sources: How to divide a table: "auto" clusters its columns, "each" makes every column a
            source, and a dict lists each source's columns. A dict passed as `X` is already divided.
        n_members: Networks in the ensemble.
        preset: "default", which needs no tuning, or "paper".
        epochs: Passes over the rows; None leaves it to the preset.
        settings: Laid over the preset, such as `{"training": {"learning_rate": 0.003}}`.
        cv: A scikit-learn splitter that decides which rows are held out, a split to each member.
        refit: Once calibrated, train on with the held-out rows too. For a `cv` that holds out the
            latest rows from every member.
        bounds: (low, high), either perhaps None. Means and intervals are cut off there.
        false_alarm_rate: The share of clean rows that may be given a `suspect`.
        trust: False skips novelty and conflict, which makes `fit` a little faster.
        set_aside: Forecast each row without its suspect source; "all", also its suspect column's.
        random_state: The same seed gives the same model. Global generators are never touched.
        verbose: Show progress; or a function that is called with the share done.

    Attributes:
        sources_: Each source's columns.
        settings_: The settings used, with those left to the data filled in.
        history_: Training and held-out scores by epoch and member.
        held_out_rows_: The positions of training rows that some member held out.
        held_out_: Their `Forecast`, from those members alone.
    """

    method = DeepSplit()


class DeepSplitClassifier(SourceClassifier):
    """Predicts a class from several sources: what each says, and which contradicts the rest.

    It has the arguments and attributes of `DeepSplitRegressor`, but takes no `bounds`.
    `false_alarm_rate` is also the share of clean rows that may be given a `dissenter`.
    """

    method = DeepSplit()
