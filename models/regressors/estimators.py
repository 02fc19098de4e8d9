"""The deep split ensemble, and the four baselines of its paper."""

from models.regressors.base import EnsembleRegressor
from models.regressors.training import Method


class DeepSplitRegressor(EnsembleRegressor):
    """Predicts a number from several sources, with an uncertainty and a novelty for each.

    Args:
        sources: How to divide a table: "auto" clusters its columns, "each" makes every column a
            source, and a dict lists each source's columns. A dict passed as `X` is already divided.
        n_members: Networks in the ensemble.
        preset: "default", which needs no tuning, or "paper".
        epochs: Passes over the rows; None leaves it to the preset.
        settings: Laid over the preset, such as `{"training": {"learning_rate": 0.003}}`.
        cv: A scikit-learn splitter that decides which rows are held out, a split to each member.
        bounds: (low, high), either perhaps None. Means and intervals are cut off there.
        false_alarm_rate: The share of clean rows that may be given a `suspect`.
        trust: False skips novelty and conflict, which makes `fit` a little faster.
        set_aside: Forecast each row without its suspect source.
        random_state: The same seed gives the same model. Global generators are never touched.
        verbose: Show progress; or a function that is called with the share done.

    Attributes:
        sources_: Each source's columns.
        settings_: The settings used, with those left to the data filled in.
        history_: Training and held-out scores by epoch and member.
        held_out_rows_: The positions of training rows that some member held out.
        held_out_: Their `Forecast`, from those members alone.
    """

    _method = Method("split")


class DeepEnsembleRegressor(EnsembleRegressor):
    """A deep ensemble (Lakshminarayanan et al., 2017): one sigma, repeated for every source.

    It takes the arguments of `DeepSplitRegressor`.
    """

    _method = Method("unified")


class DEPCRegressor(EnsembleRegressor):
    """A deep ensemble per input cluster: `n_members` networks for each source, seeing it alone.

    It takes the arguments of `DeepSplitRegressor`.
    """

    _method = Method("per_source")


class AnchoredEnsembleRegressor(EnsembleRegressor):
    """An anchored ensemble (Pearce et al., 2020): each member is pulled to its own prior draw.

    It takes the arguments of `DeepSplitRegressor`, and no sequences.
    """

    _method = Method("unified", anchored=True)


class AEPCRegressor(EnsembleRegressor):
    """An anchored ensemble per input cluster.

    It takes the arguments of `DeepSplitRegressor`, and no sequences.
    """

    _method = Method("per_source", anchored=True)


REGRESSORS: dict[str, type[EnsembleRegressor]] = {
    "deep_split": DeepSplitRegressor,
    "deep_ensemble": DeepEnsembleRegressor,
    "anchored": AnchoredEnsembleRegressor,
    "depc": DEPCRegressor,
    "aepc": AEPCRegressor,
}
