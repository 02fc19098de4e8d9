"""The bootstrap ensemble."""

from dataclasses import replace

import numpy as np

from models.divergent.estimator import TrunkClassifier, TrunkMethod, TrunkRegressor
from models.layers import Seeds
from models.trainer import TrainingSet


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
