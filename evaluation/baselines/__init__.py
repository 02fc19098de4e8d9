"""What a model must beat. Any `Baseline` in a file of this folder is found by being here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from evaluation.dataset import Dataset, Split
from evaluation.task import Task

Forecaster = Callable[[Task, Split, Any], Any]
"""Takes the task, the split and our fitted model."""


@dataclass(frozen=True)
class Baseline:
    title: str
    """As it reads within a sentence."""
    about: str
    """A sentence for the report, on what comparing with it can show."""
    forecast: Forecaster | Mapping[str, Forecaster] | None = None
    """One for any target; or one for each head that it serves, "numbers" or "classes"."""
    method: str = ""
    """Or else a method of ours, which is then fitted with the same settings."""
    applies: Callable[[Task, Dataset], bool] = lambda task, train: True
    is_guess: bool = False
    """It sees no input, so a model that does not beat it has learnt nothing."""
    alarm: str = ""
    """What the verdict says if this baseline clearly beats guessing."""

    def suits(self, task: Task, train: Dataset) -> bool:
        return bool(self.method or self._own(task)) and self.applies(task, train)

    def predict(self, task: Task, split: Split, model: Any) -> Any:
        return self._own(task)(task, split, model)

    def _own(self, task: Task) -> Any:
        return self.forecast.get(task.head) if isinstance(self.forecast, Mapping) else self.forecast


def baselines() -> dict[str, Baseline]:
    """By their keys in metrics.json: the variable's name, or for `BASELINE` the file's."""
    found = {
        module.name if name == "BASELINE" else name.lower(): value
        for module in iter_modules(__path__)
        for name, value in vars(import_module(f"{__name__}.{module.name}")).items()
        if isinstance(value, Baseline)
    }
    return dict(sorted(found.items()))
