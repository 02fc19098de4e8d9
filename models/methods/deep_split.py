"""The deep split ensemble (Sarawgi et al.)."""

from typing import ClassVar

import keras
import pandas as pd

from configs.settings import Settings
from models.branches.builder import Builder
from models.branches.dense import Detail
from models.families.sources import SourceClassifier, SourceMethod, SourceRegressor
from models.heads.base import SourceHead
from models.layers import Seeds
from models.networks.split import Branch, build_network, usual_branch
from models.trainer import TrainingSet, train_in_rounds
from models.trainer.padding import copy_unpadded, padded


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
        """Where the settings give a `Detail` layer, one ensemble trains with it and one without."""

        def build(data: TrainingSet) -> keras.Model:
            builder = Builder(data.n_members, settings.network, Seeds(data.seed))
            return build_network(
                data.shapes, builder, head, self.kind, data.continuous, type(self).branch
            )

        # Padding would change a width's share of the paper's units, and where the ramps start.
        is_plain = not (settings.network.hidden_units or settings.network.ramps)
        seen = padded(data) if is_plain and type(self).branch is usual_branch else data
        networks = [build(seen)]
        if data.held_out.any() and any(isinstance(layer, Detail) for layer in networks[0].layers):
            networks.append(build(data))
            for layer in networks[1].layers:
                if isinstance(layer, Detail):
                    layer.fit(data.inputs[layer.name.removesuffix("_detail")])
        objective, schedule = self.objective(head, settings), self.schedule(data, settings)
        rounds = settings.training.rounds or 1
        network, history = train_in_rounds(networks, seen, objective, schedule, rounds)
        if seen.shapes != data.shapes:
            network = copy_unpadded(network, build(data))
        if self.kind != "per_source":
            network = head.with_closed_form(network, data, settings)
        return network, history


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
