"""What a model must beat. Any `Baseline` in a file of this folder is found by being here."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from evaluation.dataset import Dataset, Split
from evaluation.task import Task


@dataclass(frozen=True)
class Baseline:
    title: str
    """As it reads within a sentence."""
    about: str
    """A sentence for the report, on what comparing with it can show."""
    forecast: Callable[[Task, Split, Any], Any] | None = None
    """Takes the task, the split and our fitted model."""
    method: str = ""
    """Or else a method of ours, which is then fitted with the same settings."""
    applies: Callable[[Task, Dataset], bool] = lambda task, train: True
    is_guess: bool = False
    """It sees no input, so a model that does not beat it has learnt nothing."""
    alarm: str = ""
    """What the verdict says if this baseline clearly beats guessing."""


def baselines() -> dict[str, Baseline]:
    """By their keys in metrics.json: the variable's name, or for `BASELINE` the file's."""
    found = {
        module.name if name == "BASELINE" else name.lower(): value
        for module in iter_modules(__path__)
        for name, value in vars(import_module(f"{__name__}.{module.name}")).items()
        if isinstance(value, Baseline)
    }
    return dict(sorted(found.items()))


def only_for(head: str) -> Callable[[Task, Dataset], bool]:
    return lambda task, train: task.head == head
