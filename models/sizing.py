"""Fills in the settings that a preset leaves to the size of the data."""

import math
from collections.abc import Sequence
from typing import Any

from configs.settings import Section, Settings


def sized(
    settings: Settings,
    rows: int,
    n_members: int,
    shapes: Sequence[Sequence[int]],
    epochs: int | None = None,
) -> Settings:
    """`epochs`, if given, wins over the settings' own."""
    batch = settings.training.batch_size or _batch_size(rows)
    schedule = {"batch_size": batch, "epochs": math.ceil(_updates(rows) / math.ceil(rows / batch))}
    forced = {} if epochs is None else {"epochs": int(epochs)}
    training = schedule | {"weight_decay": 0.02, "holdout": _holdout(rows, n_members)}
    return settings.model_copy(
        update={
            "network": _filled(settings.network, {"ramps": 0}, {}),
            "training": _filled(settings.training, training, forced),
            "anchored": _filled(settings.anchored, schedule, forced),
        }
    )


def _filled(section: Section, chosen: dict[str, Any], forced: dict[str, Any]) -> Section:
    open_ones = {name: value for name, value in chosen.items() if getattr(section, name) is None}
    return section.model_copy(update=open_ones | forced)


def _batch_size(rows: int) -> int:
    return 32 if rows < 200 else 64 if rows < 3_000 else 128 if rows < 20_000 else 256


def _updates(rows: int) -> int:
    return round(60 * rows**0.5)


def _holdout(rows: int, n_members: int) -> float:
    """A member gives up few rows, yet together they hold out enough to calibrate on."""
    if rows < 300 or (n_members == 1 and rows < 3_000):
        return 0.2
    return 0.1 if rows < 5_000 else 0.05
