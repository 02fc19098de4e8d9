"""Anchored ensembles (Pearce et al., 2020)."""

from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from configs.settings import Settings
from models.families.sources import SourceMethod, SourceRegressor
from models.heads.base import SourceHead
from models.trainer.plan import Objective, Schedule, TrainingSet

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
        from models.heads.numbers.outputs import SQUARED_ERROR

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
    ) -> tuple[Any, pd.DataFrame]:
        """With no noise variance given, a first run measures it on held-out rows for the second."""
        from models.networks.anchored import build_anchored
        from models.trainer.loop import train

        plan, per_source = settings.anchored, self.kind == "per_source"
        assert plan.batch_size
        if any(len(shape) > 1 for shape in data.shapes.values()):
            raise InputError(
                "Anchored ensembles take no sequences. Flatten that source, or drop it."
            )
        # Pearce et al. divide the pull by the batch's rows; the MAP objective, by all rows.
        rows = plan.batch_size if plan.pull_per_batch else len(data.targets)

        def run(noise: np.ndarray) -> tuple[Any, pd.DataFrame]:
            network = build_anchored(
                data.shapes, plan, noise, rows, per_source=per_source, seed=data.seed
            )
            objective, schedule = self.objective(head, settings), self.schedule(data, settings)
            return network, train(network, data, objective, schedule)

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
