"""The deep split ensemble (Sarawgi et al.)."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd

from configs.settings import Settings
from models.families.sources import SourceClassifier, SourceMethod, SourceRegressor
from models.heads.base import SourceHead
from models.trainer.plan import TrainingSet


class DeepSplit(SourceMethod):
    """An ensemble of networks with a branch and an uncertainty for each source."""

    name = "deep_split"
    title = "Deep split ensemble"
    kind = "split"
    rank = 0
    stacks = True
    branch: ClassVar[Callable[..., Any] | None] = None  # in place of `usual_branch`

    def train(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[Any, pd.DataFrame]:
        from models.networks.training import train_split

        return train_split(self, data, head, settings)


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
        set_aside: "auto" forecasts a row without its suspect source if that is far stranger than
            the others. True always does, False never, and "all" also drops a suspect column's.
        trusted: Sources that are never named as suspect, such as earlier true scores.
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
