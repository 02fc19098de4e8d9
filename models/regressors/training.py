"""How each kind of ensemble is built and handed to the trainer."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd

from configs.errors import InputError
from configs.settings import Settings
from models.split.anchored import SquaredError, build_anchored
from models.split.layers import Detail
from models.split.losses import BetaObjective, PaperObjective
from models.split.network import Kind, build_network
from models.trainer import Objective, Schedule, train

_FIRST_NOISE_VARIANCE = 0.1
_UPDATES_PER_DECAY = 20
_GROWTH = 3  # each round's length over the last one's
_CLEAR_GAIN = 0.75
_LATE = 0.6  # a best epoch beyond this share of the run suggests that more would help


class Method(NamedTuple):
    kind: Kind
    anchored: bool = False

    @property
    def per_source(self) -> bool:
        return self.kind == "per_source"


@dataclass(frozen=True)
class Lesson:
    """Standardised rows, and what each member is to do with them."""

    inputs: dict[str, np.ndarray]
    numbers: list[int]  # how many of each source's leading columns are continuous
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

    def stretches(self, lengths: Sequence[float]) -> Iterator["Lesson"]:
        """The same lesson several times, each with its own stretch of the progress bar."""
        whole = self.progress or (lambda done: None)
        for ends in pairwise(np.cumsum([0, *lengths]) / sum(lengths)):
            yield replace(self, progress=partial(_report_within, whole, ends))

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


def _report_within(whole: Callable[[float], None], ends: Sequence[float], done: float) -> None:
    whole(float(np.interp(done, (0, 1), ends)))


def train_members(
    lesson: Lesson, settings: Settings, method: Method
) -> tuple[keras.Model, pd.DataFrame]:
    """The trained network, and its scores by epoch."""
    if method.anchored:
        return _train_anchored(lesson, settings, method.per_source)
    return _train_gaussian(lesson, settings, method.kind)


def _train_gaussian(
    lesson: Lesson, settings: Settings, kind: Kind
) -> tuple[keras.Model, pd.DataFrame]:
    """Members that predict their own sigma.

    With ramps, a smooth and a detailed ensemble are both trained, and the detailed one is kept if
    it is clearly better on held-out rows. The winner trains on in ever longer rounds, for as long
    as each clearly helps.
    """
    plan = settings.training
    assert plan.epochs and plan.batch_size and plan.rounds
    luck = 1 / math.sqrt(max(1, lesson.held_out.any(axis=1).sum()))  # of a held-out score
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
        plan.lenience * luck,
    )
    networks = [_build(lesson, settings, kind, detailed=False)]
    if settings.network.ramps and sum(lesson.numbers) and lesson.held_out.any():
        networks.append(_build(lesson, settings, kind, detailed=True))
    lengths = [1] * len(networks) + [_GROWTH**later for later in range(1, plan.rounds)]
    stretches = lesson.stretches(lengths)
    histories = [next(stretches).teach(network, objective, schedule) for network in networks]
    smooth, detailed = (_curve(histories[which]).min() for which in (0, -1))
    chosen = -1 if detailed < smooth - 2 * luck * abs(smooth) else 0
    network, history = networks[chosen], histories[chosen]

    curve, earlier = _curve(history), np.inf
    for stretch in stretches:
        best = curve.min()
        if not (
            best < _CLEAR_GAIN * earlier and _kept_epoch(curve, schedule) > _LATE * schedule.epochs
        ):
            break
        kept, schedule = network.get_weights(), replace(schedule, epochs=_GROWTH * schedule.epochs)
        further = stretch.teach(network, objective, schedule)
        curve, earlier = _curve(further), best
        if not _acceptable(curve.min(), best, schedule):
            network.set_weights(kept)
        further["epoch"] += history["epoch"].max()
        history = pd.concat([history, further], ignore_index=True)
    return network, history


def _build(lesson: Lesson, settings: Settings, kind: Kind, detailed: bool) -> keras.Model:
    network = build_network(
        lesson.shapes,
        lesson.n_members,
        settings.network,
        kind=kind,
        numbers=lesson.numbers,
        seed=lesson.seed,
    )
    if detailed:
        details = {layer.name: layer for layer in network.layers if isinstance(layer, Detail)}
        for name, features in lesson.inputs.items():
            if detail := details.get(f"{name}_detail"):
                detail.sharpen(features)
    return network


def _acceptable(scores: Any, best: float, schedule: Schedule) -> Any:
    return scores - schedule.tolerance * abs(scores) <= best


def _kept_epoch(curve: pd.Series, schedule: Schedule) -> int:
    return curve.index[_acceptable(curve, curve.min(), schedule)][-1]


def _curve(history: pd.DataFrame) -> pd.Series:
    """The members' mean held-out score by epoch."""
    return history.groupby("epoch")["validation"].mean()


def _train_anchored(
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
