"""The experiment runner. A trial fits one estimator on one split, and measures it.

Speech, tables, the benchmarks and the toy problems differ only in their trials.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.base import clone
from threadpoolctl import threadpool_limits

from configs.errors import InputError
from evaluation.dataset import Split
from features.cache import CacheEntry


class Measured(NamedTuple):
    value: Any
    seconds: float  # of the fit
    is_cached: bool = False


@dataclass(frozen=True, eq=False)
class Trial:
    """It may run in a thread or on another machine, and more than once."""

    estimator: Any
    split: Split
    measure: Callable[[Any, Split], Any]
    """Takes the fitted model and the split."""
    name: str = ""
    """Leads the message if the fit refuses its rows."""
    cache: CacheEntry | None = None
    """Where the measurement is kept between runs. It must then be a dict of arrays."""
    parts_copies: bool = False
    """The split ignores copies of a row, so the rows that calibrate the model must do so too."""

    def run(self) -> Measured:
        with threadpool_limits(1):  # trials run side by side, and OpenMP's limit is each thread's
            return self._run()

    def _run(self) -> Measured:
        train, started = self.split.train, time.perf_counter()
        groups = "none" if self.parts_copies else train.groups
        try:
            model = clone(self.estimator)
            model.fit(train.X, train.y, groups=groups, people=train.people)
        except InputError as error:
            raise InputError(f"{self.name}: {error}".removeprefix(": ")) from error
        seconds = time.perf_counter() - started
        del train
        return Measured(self.measure(model.set_params(verbose=False), self.split), seconds)


def keep_model(model: Any, split: Split) -> Any:
    return model


Spread = Callable[[Callable[[Trial], Measured], Sequence[Trial]], Iterable[tuple[int, Measured]]]
"""Calls a function on each trial, and yields each position and result in any order."""


def run_trials(trials: Sequence[Trial], spread: Spread) -> list[Measured]:
    """The trials' measurements, in their order. One that is already cached is not made again."""
    done = {}
    for trial in trials:
        if trial.cache and (arrays := trial.cache.read()):
            done[trial] = Measured(arrays, float(arrays.pop("seconds")), True)
    # Largest first, so that no worker is left alone with a long fit at the end.
    waiting = sorted((t for t in trials if t not in done), key=lambda t: -t.split.size)
    for position, measured in spread(Trial.run, waiting):
        trial = waiting[position]
        done[trial] = measured
        if trial.cache:
            trial.cache.write(measured.value | {"seconds": measured.seconds})
    return [done[trial] for trial in trials]
