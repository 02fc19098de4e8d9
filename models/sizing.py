"""Fills in the settings that a preset leaves to the size of the data."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from configs.den import DenSettings
from configs.settings import Regime, Section, Settings

_Section = TypeVar("_Section", bound=Section)

USUAL_SOURCE_DROPOUT, USUAL_UNITS = 0.15, 24
_MOST_BINS = 320  # over all columns; beyond that they would cost more than the rest of the network


def regime_for(preset: str, shapes: Iterable[Sequence[int]], rows: float = math.inf) -> Regime:
    """The `few_rows` values hold a network back, which suits few rows of many values each.

    Under `paper` they are the published network for sequences.
    """
    if preset == "paper":
        return "few_rows" if any(len(shape) > 1 for shape in shapes) else "usual"
    return "few_rows" if rows < 1_000 and rows <= 2 * sum(map(math.prod, shapes)) else "usual"


def sized(
    settings: Settings,
    rows: int,
    n_members: int,
    numbers: Sequence[int],
    epochs: int | None = None,
    width: int = USUAL_UNITS,
) -> Settings:
    """`numbers` counts each source's continuous columns, and `width` all of the widest one's.

    `epochs` overrides the settings.
    """
    batch = settings.training.batch_size or _batch_size(rows)
    passes = math.ceil(_updates(rows) / math.ceil(rows / batch))
    network = {
        "bins": _bins(rows, sum(numbers)),
        "source_dropout": _source_dropout(rows, len(numbers)),
        "branch_units": (_units(len(numbers), width),),
    }
    training = {
        "batch_size": batch,
        "epochs": passes,
        "rounds": 1 if epochs or settings.training.epochs else 3 if rows < 3_000 else 2,
        "holdout": _holdout(rows, n_members),
    }
    anchored = {"batch_size": batch, "epochs": 4 * passes}
    return settings.model_copy(
        update={
            "network": filled(settings.network, network),
            "training": filled(settings.training, training, epochs),
            "anchored": filled(settings.anchored, anchored, epochs),
        }
    )


def sized_trunk(settings: DenSettings, rows: int, epochs: int | None) -> DenSettings:
    training = settings.training
    batch = training.batch_size or (32 if rows < 2_000 else 128 if rows < 20_000 else 256)
    passes = min(max(round(training.updates / math.ceil(rows / batch)), 10), 200)
    chosen = filled(training, {"batch_size": batch, "epochs": passes}, epochs)
    return settings.model_copy(update={"training": chosen})


def filled(section: _Section, chosen: dict[str, Any], epochs: int | None = None) -> _Section:
    open_ones = {name: value for name, value in chosen.items() if getattr(section, name) is None}
    return section.model_copy(update=open_ones | ({"epochs": int(epochs)} if epochs else {}))


# Whatever shapes the compiled code moves in steps, so that folds share a compilation.
def _batch_size(rows: int) -> int:
    return 32 if rows < 200 else 64 if rows < 3_000 else 128 if rows < 20_000 else 256


def _bins(rows: int, numbers: int) -> int:
    count = min(0 if rows < 100 else 8 if rows < 3_000 else 32, _MOST_BINS // max(numbers, 1))
    return count if count >= 4 else 0


def _units(sources: int, width: int) -> int:
    """Many narrow sources share out the units of eight: the next layer could use no more."""
    return min(USUAL_UNITS, max(8 * USUAL_UNITS // sources, 2 * width, 4))


def _source_dropout(rows: int, sources: int) -> float:
    """Each way of losing a source needs examples, which few rows and many sources spread thin."""
    return 0.5 if rows < 3_000 and sources > 2 else USUAL_SOURCE_DROPOUT


def _updates(rows: int) -> int:
    return round(25 * rows**0.5)


def _holdout(rows: int, n_members: int) -> float:
    """A member gives up few rows, yet together they hold out enough to calibrate on."""
    if rows < 200 or (n_members == 1 and rows < 3_000):
        return 0.2
    return 0.1 if rows < 5_000 else 0.05
