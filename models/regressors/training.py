"""How each kind of ensemble is built and handed to the trainer."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
import pandas as pd

from configs.errors import InputError
from configs.settings import Settings
from models.split.anchored import SquaredError, build_anchored
from models.split.losses import BetaObjective, PaperObjective
from models.split.network import Kind, build_network
from models.trainer import Objective, Schedule, train

_FIRST_NOISE_VARIANCE = 0.1
_UPDATES_PER_DECAY = 20


@dataclass(frozen=True)
class Lesson:
    """Standardised rows, and what each member is to do with them."""

    inputs: dict[str, np.ndarray]
    targets: np.ndarray
    weights: np.ndarray  # (rows, members)
    held_out: np.ndarray  # (rows, members)
    seed: int
    progress: Callable[[float], None] | None

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: values.shape[1:] for name, values in self.inputs.items()}

    @property
    def n_members(self) -> int:
        return self.weights.shape[1]

    def teach(self, network: keras.Model, objective: Objective, schedule: Schedule) -> pd.DataFrame:
        return train(
            network,
            self.inputs,
            self.targets,
            self.weights,
            self.held_out,
            objective=objective,
            schedule=schedule,
            seed=self.seed,
            progress=self.progress,
        )


def train_gaussian(
    lesson: Lesson, settings: Settings, kind: Kind
) -> tuple[keras.Model, pd.DataFrame]:
    """Members that predict their own sigma."""
    plan = settings.training
    assert plan.epochs and plan.batch_size and plan.weight_decay is not None
    network = build_network(
        lesson.shapes, lesson.n_members, settings.network, kind=kind, seed=lesson.seed
    )
    objective = PaperObjective() if plan.beta is None else BetaObjective(plan.beta)
    schedule = Schedule(
        plan.epochs,
        plan.batch_size,
        plan.learning_rate,
        plan.decay,
        plan.weight_decay,
        plan.beta2,
        plan.averaging,
        plan.checks,
        plan.stop_together and kind != "per_source",
    )
    return network, lesson.teach(network, objective, schedule)


def train_anchored(
    lesson: Lesson, settings: Settings, per_source: bool
) -> tuple[keras.Model, pd.DataFrame]:
    """With no noise variance given, a first run measures it on held-out rows for the second."""
    plan = settings.anchored
    assert plan.epochs and plan.batch_size
    if any(len(shape) > 1 for shape in lesson.shapes.values()):
        raise InputError("Anchored ensembles take no sequences. Flatten that source, or drop it.")
    decay = plan.decay ** (1 / _UPDATES_PER_DECAY) if plan.decay else None
    schedule = Schedule(
        plan.epochs, plan.batch_size, plan.learning_rate, decay or "cosine", checks=25
    )
    # Pearce et al. divide the pull by the batch's rows; the MAP objective, by all rows.
    rows = plan.batch_size if plan.pull_per_batch else len(lesson.targets)

    def run(noise: np.ndarray) -> tuple[keras.Model, pd.DataFrame]:
        network = build_anchored(
            lesson.shapes, plan, noise, rows, per_source=per_source, seed=lesson.seed
        )
        return network, lesson.teach(network, SquaredError(), schedule)

    network, history = run(np.full(lesson.n_members, plan.noise_variance or _FIRST_NOISE_VARIANCE))
    errors = history.groupby("member")["validation"].min().to_numpy()
    if plan.noise_variance or np.isnan(errors).all():
        return network, history
    teams = errors.reshape(-1, len(lesson.shapes) if per_source else 1)
    noise = np.nan_to_num(pd.DataFrame(teams).mean().to_numpy(), nan=1.0)
    return run(np.tile(noise, len(teams)))
