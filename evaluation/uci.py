"""A method on the standard splits of a UCI set, as trials."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from configs.settings import Settings
from evaluation import shift
from evaluation.dataset import Dataset, Split
from evaluation.experiment import Trial
from evaluation.row_scores import answers, row_scores
from features.benchmarks.uci import UciSet
from features.cache import CacheEntry
from models.registry import find_methods

Arrays = dict[str, np.ndarray]

_MOST_STRESSED_ROWS = 1000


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
        return find_methods()[self.method].per_source_sigma

    @property
    def title(self) -> str:
        return find_methods()[self.method].title

    @property
    def shifted_columns(self) -> dict[str, str]:
        """The same for every method and split, so that their entropies compare."""
        return shift.columns_to_shift(self.sources, np.random.default_rng(self.seed))

    def trials(self, cache: Path, code: str) -> list[Trial]:
        """Each is cached under everything that it depends on, down to the `code`'s fingerprint."""
        data, columns = self.data, [name for names in self.sources.values() for name in names]
        rows = Dataset(data.X[columns], np.arange(len(data.y)), data.y)
        options = {"sources": self.sources, "n_members": self.members, "epochs": self.epochs}
        key = [
            code,
            data.checksum,
            data.name,
            self.method,
            options,
            self.settings.model_dump_json(),
        ]
        trials = []
        for number, (train, test) in enumerate(data.splits(self.splits)):
            fit_seed, fault_seed = np.random.SeedSequence([self.seed, number]).generate_state(2)
            is_stressed = number < self.stress_splits
            estimator = find_methods()[self.method].estimator()(
                **options,
                settings=self.settings,
                trust=is_stressed and self.method == "deep_split",
                random_state=int(fit_seed),
            )
            shifted = self.shifted_columns if is_stressed else {}
            trials.append(
                Trial(
                    estimator,
                    Split(rows, train, rows[test]),
                    partial(measure, shifted, fault_seed),
                    f"{self.method} on split {number} of {data.name}",
                    CacheEntry.locate(cache, *key, self.seed, number, is_stressed),
                    parts_copies=True,
                )
            )
        return trials


def measure(shifted: dict[str, str], seed: int, model: Any, split: Split) -> Arrays:
    """Each test row's scores, and any stress test. Sources lie along the second axis."""
    names, target, forecast = list(model.sources), split.new.y, model.predict_dist(split.new.X)
    arrays = {
        "id": split.new.ids,
        "target": target,
        "mean": forecast.mean,
        "sigma": forecast.sigma,
        "nll": -forecast.logpdf(target),
        "crps": forecast.crps(target),
        "covered": row_scores(target, answers(forecast))["coverage90"].to_numpy(),
        "source_mean": forecast.source_mean[names].to_numpy(),
        "source_sigma": forecast.source_sigma[names].to_numpy(),
        "source_nll": -forecast.source_logpdf(target)[names].to_numpy(),
    }
    if not shifted:
        return arrays
    rng, train = np.random.default_rng(seed), split.train.X
    clean, before = split.new.X[:_MOST_STRESSED_ROWS], forecast[:_MOST_STRESSED_ROWS]
    moved = [model.predict_dist(shift.shift_column(clean, train, c, rng)) for c in shifted.values()]
    # (rows, clean then each shifted column, sources)
    arrays["shifted_sigma"] = np.stack([f.source_sigma[names] for f in (before, *moved)], axis=1)
    if model.trust:
        faulty = shift.inject_faults(clean, train, rng)
        credit = shift.score_blame(faulty, before, model.predict_dist(faulty.frame), model.sources)
        arrays |= {"fault": faulty.fault, "credit": credit[list(shift.SIGNALS)].to_numpy()}
        arrays["false_alarm"] = before.suspect != ""
    return arrays
