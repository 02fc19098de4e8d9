"""The divergent ensemble network (Chandorkar and Kharbanda, 2024), and its baselines.

Those are separate networks, Monte Carlo dropout (Gal and Ghahramani, 2016) and the bootstrap.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from models.divergent.estimator import TrunkClassifier, TrunkMethod, TrunkRegressor
from models.folds import Seeds
from models.trainer.plan import TrainingSet


class Divergent(TrunkMethod):
    """One trunk, run once, and a branch on it for each member."""

    name = "den"
    title = "Divergent ensemble"
    rank = 0


class DivergentClassifier(TrunkClassifier):
    """One trunk, run once, and a branch on it for each member."""

    method = Divergent()


class DivergentRegressor(TrunkRegressor):
    """One trunk, run once, and a branch on it for each member."""

    method = Divergent()


class SeparateEnsemble(TrunkMethod):
    """Separately trained networks, each shaped like the trunk and one branch."""

    name = "deep_ensemble"
    title = "Separate networks"
    rank = 1
    separate = True


class SeparateEnsembleClassifier(TrunkClassifier):
    """Separately trained networks, each shaped like the trunk and one branch."""

    method = SeparateEnsemble()


class SeparateEnsembleRegressor(TrunkRegressor):
    """Separately trained networks, each shaped like the trunk and one branch."""

    method = SeparateEnsemble()


class MCDropout(TrunkMethod):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    name = "mc_dropout"
    title = "MC dropout"
    rank = 2

    def build(self, n_members: int, **design: Any) -> Any:
        return super().build(1, dropout=design["settings"].mc_dropout, **design)

    def finish(self, network: Any, n_members: int, seeds: Seeds) -> Any:
        from models.divergent.trunk import with_fixed_masks

        return with_fixed_masks(network, n_members, seeds)


class MCDropoutClassifier(TrunkClassifier):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    method = MCDropout()


class MCDropoutRegressor(TrunkRegressor):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    method = MCDropout()


class Bootstrap(TrunkMethod):
    """Separately trained networks, each on its own resample of the rows."""

    name = "bootstrap"
    title = "Bootstrap"
    rank = 3
    separate = True

    def rows(self, data: TrainingSet, seeds: Seeds) -> TrainingSet:
        """The training rows drawn with replacement; the held-out rows as they are."""
        learning = np.flatnonzero(data.weights)
        drawn = np.random.default_rng(seeds()).choice(learning, len(learning))
        rows = np.concatenate([drawn, np.flatnonzero(data.held_out)])
        names = ("inputs", "targets", "weights", "held_out")
        return replace(data, **{name: getattr(data, name)[rows] for name in names})


class BootstrapClassifier(TrunkClassifier):
    """Separately trained networks, each on its own resample of the rows."""

    method = Bootstrap()


class BootstrapRegressor(TrunkRegressor):
    """Separately trained networks, each on its own resample of the rows."""

    method = Bootstrap()
