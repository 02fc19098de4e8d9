"""An experiment's scores, gathered over its splits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evaluation.metrics import rmse
from evaluation.shift import FAULTS, SIGNALS
from evaluation.uci import Arrays, Experiment
from models.forecast.coverage import gaussian_curve


class Average(NamedTuple):
    """A mean over splits, with its standard error (NaN for one split)."""

    value: float
    error: float

    @classmethod
    def of(cls, scores: list[float]) -> "Average":
        return cls(float(np.mean(scores)), float(pd.Series(scores).sem()))


@dataclass(frozen=True, eq=False)
class Result:
    experiment: Experiment
    splits: list[Arrays]
    seconds: float = 0.0

    @property
    def name(self) -> str:
        return self.experiment.data.name

    @property
    def rmse(self) -> Average:
        return Average.of([rmse(split["target"], split["mean"]) for split in self.splits])

    @property
    def nll_by_source(self) -> dict[str, Average]:
        return {
            source: Average.of([split["source_nll"][:, position].mean() for split in self.splits])
            for position, source in enumerate(self.experiment.sources)
        }

    def average(self, key: str) -> Average:
        return Average.of([split[key].mean() for split in self.splits])

    def has(self, key: str) -> bool:
        return key in self.splits[0]

    def pooled(self, key: str) -> np.ndarray:
        """The rows of all the splits that measured `key`."""
        return np.concatenate([split[key] for split in self.splits if key in split])

    def calibration(self) -> dict[str, np.ndarray]:
        """The Gaussian calibration curve of each source, or else of the unified sigma."""
        target = self.pooled("target")
        if not self.experiment.has_source_sigmas:
            return {
                "all columns": gaussian_curve(target, self.pooled("mean"), self.pooled("sigma"))
            }
        means, sigmas = self.pooled("source_mean").T, self.pooled("source_sigma").T
        return {
            source: gaussian_curve(target, mean, sigma)
            for source, mean, sigma in zip(self.experiment.sources, means, sigmas, strict=True)
        }

    def summary(self) -> dict[str, Any]:
        """A row of results.csv."""
        error, nll = self.rmse, self.average("nll")
        return {
            "dataset": self.name,
            "method": self.experiment.method,
            "splits": len(self.splits),
            "rmse": error.value,
            "rmse_se": error.error,
            "nll": nll.value,
            "nll_se": nll.error,
            "nll_by_source_mean": self.average("source_nll").value,
            "coverage90": self.average("covered").value,
            "seconds": round(self.seconds, 3),
            "crps": self.average("crps").value,
            "members": self.experiment.members,
        }

    def predictions(self) -> pd.DataFrame:
        sizes = [len(split["id"]) for split in self.splits]
        return pd.DataFrame(
            {
                "dataset": self.name,
                "method": self.experiment.method,
                "fold": np.repeat(np.arange(len(sizes)), sizes),
                **{key: self.pooled(key) for key in ("id", "target", "mean", "sigma", "nll")},
            }
        )

    def stress(self) -> pd.DataFrame:
        """For each fault, the share of rows in which each signal named the culprit."""
        by_fault = pd.DataFrame(self.pooled("credit"), columns=list(SIGNALS)).groupby(
            self.pooled("fault")
        )
        shares = by_fault.mean().reindex(list(FAULTS)).rename_axis("fault").reset_index()
        shares.insert(0, "dataset", self.name)
        shares.insert(2, "rows", shares["fault"].map(by_fault.size()).fillna(0).astype(int))
        return shares.assign(false_alarms=self.pooled("false_alarm").mean())
