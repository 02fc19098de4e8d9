"""Fills in the settings that a preset leaves to the size of the data."""

import math
from collections.abc import Sequence
from typing import Any

from configs.settings import Section, Settings

USUAL_HIDING = 0.15
_MOST_RAMPS = 320  # over all columns; beyond that they would cost more than the rest of the network


def sized(
    settings: Settings, rows: int, n_members: int, numbers: Sequence[int], epochs: int | None = None
) -> Settings:
    """`numbers` counts each source's continuous columns. `epochs` overrides the settings."""
    batch = settings.training.batch_size or _batch_size(rows)
    passes = math.ceil(_updates(rows) / math.ceil(rows / batch))
    forced = {} if epochs is None else {"epochs": int(epochs)}
    network = {"ramps": _ramps(rows, sum(numbers)), "hiding": _hiding(rows, len(numbers))}
    training = {
        "batch_size": batch,
        "epochs": passes,
        "rounds": 1 if epochs or settings.training.epochs else 3 if rows < 3_000 else 2,
        "holdout": _holdout(rows, n_members),
    }
    anchored = {"batch_size": batch, "epochs": 4 * passes}
    return settings.model_copy(
        update={
            "network": _filled(settings.network, network, {}),
            "training": _filled(settings.training, training, forced),
            "anchored": _filled(settings.anchored, anchored, forced),
        }
    )


def _filled(section: Section, chosen: dict[str, Any], forced: dict[str, Any]) -> Section:
    open_ones = {name: value for name, value in chosen.items() if getattr(section, name) is None}
    return section.model_copy(update=open_ones | forced)


# Whatever shapes the compiled code moves in steps, so that folds share a compilation.
def _batch_size(rows: int) -> int:
    return 32 if rows < 200 else 64 if rows < 3_000 else 128 if rows < 20_000 else 256


def _ramps(rows: int, numbers: int) -> int:
    count = min(0 if rows < 100 else 8 if rows < 3_000 else 32, _MOST_RAMPS // max(numbers, 1))
    return count if count >= 4 else 0


def _hiding(rows: int, sources: int) -> float:
    """Each way of losing a source needs examples, which few rows and many sources spread thin."""
    return 0.5 if rows < 3_000 and sources > 2 else USUAL_HIDING


def _updates(rows: int) -> int:
    return round(25 * rows**0.5)


def _holdout(rows: int, n_members: int) -> float:
    """A member gives up few rows, yet together they hold out enough to calibrate on."""
    if rows < 200 or (n_members == 1 and rows < 3_000):
        return 0.2
    return 0.1 if rows < 5_000 else 0.05
