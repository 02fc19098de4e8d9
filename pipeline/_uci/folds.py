"""One method on one split of one set: the unit of work that is spread out and kept."""

import hashlib
import time
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from configs.settings import Settings
from evaluation import shift
from features.benchmarks.uci import UciSet
from pipeline._run.config import installed_version

if TYPE_CHECKING:
    from models.forecast import Forecast

Arrays = dict[str, np.ndarray]

METHODS = {
    "deep_split": "Deep split ensemble",
    "deep_ensemble": "Deep ensemble",
    "anchored": "Anchored ensemble",
    "depc": "DEPC",
    "aepc": "AEPC",
}
_MOST_STRESSED_ROWS = 1000
_LIBRARIES = (
    "tensorflow",
    "keras",
    "tensorflow-probability",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
)


@dataclass(frozen=True, eq=False)
class Experiment:
    """One method on one set: a row of results.csv."""

    data: UciSet
    sources: dict[str, list[str]]
    method: str
    members: int
    settings: Settings
    epochs: int | None
    seed: int
    splits: int
    stress_splits: int

    @property
    def is_standard(self) -> bool:
        """Whether it has the rows and all the splits that published scores had."""
        return self.data.is_standard and self.splits == self.data.entry.splits

    @property
    def has_source_sigmas(self) -> bool:
        return self.method not in ("deep_ensemble", "anchored")

    @property
    def shifted_columns(self) -> dict[str, str]:
        """The same for every method and split, so that their entropies compare."""
        return shift.columns_to_shift(self.sources, np.random.default_rng(self.seed))

    def folds(self) -> list["Fold"]:
        splits = enumerate(self.data.splits(self.splits))
        return [Fold(self, number, train, test) for number, (train, test) in splits]


@dataclass(frozen=True, eq=False)
class Fold:
    experiment: Experiment
    number: int
    train: np.ndarray
    test: np.ndarray

    @property
    def is_stressed(self) -> bool:
        return self.number < self.experiment.stress_splits

    def determinants(self) -> list[Any]:
        """Everything that the result depends on, down to the code that computes it."""
        experiment = self.experiment
        return [
            _fingerprint(),
            experiment.data.checksum,
            experiment.data.name,
            experiment.sources,
            experiment.method,
            experiment.members,
            experiment.settings.model_dump(mode="json"),
            experiment.epochs,
            experiment.seed,
            self.number,
            self.is_stressed,
        ]


def score_fold(fold: Fold) -> Arrays:
    """Fit on the training rows and forecast the test rows; sources lie along the second axis."""
    from models.regressors import REGRESSORS

    experiment = fold.experiment
    names = list(experiment.sources)
    X = experiment.data.X[[column for name in names for column in experiment.sources[name]]]
    train, test = X.iloc[fold.train], X.iloc[fold.test]
    target = experiment.data.y[fold.test]
    fit_seed, fault_seed = np.random.SeedSequence([experiment.seed, fold.number]).generate_state(2)
    blames = fold.is_stressed and experiment.method == "deep_split"

    started = time.perf_counter()
    model = REGRESSORS[experiment.method](
        sources=experiment.sources,
        n_members=experiment.members,
        settings=experiment.settings,
        epochs=experiment.epochs,
        trust=blames,
        random_state=int(fit_seed),
    )
    try:
        model.fit(train, experiment.data.y[fold.train])
    except InputError as error:
        place = f"{experiment.method} on split {fold.number} of {experiment.data.name}"
        raise InputError(f"{place}: {error}") from error
    forecast = model.predict_dist(test)
    seconds = time.perf_counter() - started

    lower, upper = forecast.interval(0.9)
    arrays = {
        "id": fold.test,
        "target": target,
        "mean": forecast.mean,
        "sigma": forecast.sigma,
        "nll": -forecast.logpdf(target),
        "crps": forecast.crps(target),
        "covered": (lower <= target) & (target <= upper),
        "source_mean": forecast.source_mean[names].to_numpy(),
        "source_sigma": forecast.source_sigma[names].to_numpy(),
        "source_nll": -forecast.source_logpdf(target)[names].to_numpy(),
        "seconds": np.array([seconds]),
    }
    if fold.is_stressed:
        rng = np.random.default_rng(fault_seed)
        clean, before = test[:_MOST_STRESSED_ROWS], forecast[:_MOST_STRESSED_ROWS]
        moved = [
            shift.shift_column(clean, train, c, rng) for c in experiment.shifted_columns.values()
        ]
        forecasts = [before, *map(model.predict_dist, moved)]
        # (rows, clean then each shifted column, sources)
        arrays["shifted_sigma"] = np.stack([f.source_sigma[names] for f in forecasts], axis=1)
        if blames:
            arrays |= _blame(model, before, shift.inject_faults(clean, train, rng), experiment)
    return arrays


def _blame(
    model: Any, before: "Forecast", faulty: shift.FaultyRows, experiment: Experiment
) -> Arrays:
    after = model.predict_dist(faulty.frame)
    credit: pd.DataFrame = shift.score_blame(faulty, before, after, experiment.sources)
    return {
        "fault": faulty.fault,
        "credit": credit[list(shift.SIGNALS)].to_numpy(),
        "false_alarm": before.suspect != "",
    }


@cache
def _fingerprint() -> str:
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for package in ("features", "models", "evaluation"):
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(path.read_bytes())
    digest.update(" ".join(map(installed_version, _LIBRARIES)).encode())
    return digest.hexdigest()
