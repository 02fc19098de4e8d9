"""Conflict: how badly each numeric cell of a table sits with the rest of its row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from features.sources import Source
from models.encoding import standardisation
from models.folds import deal_folds, sample_rows
from models.trust.mixture import Mixture, conditional_log_density, fit_mixtures
from models.trust.ranks import alarm_share, calibration_rows, fit_ranks, tail_share

MOST_COLUMNS = 300

_FOLDS = 5
_FARTHEST = 100.0


@dataclass(frozen=True)
class Conflict:
    """Scores each numeric column from 0 to 1, uniformly on clean rows; made by `fit_conflict`."""

    arrays: dict[str, np.ndarray]

    @property
    def columns(self) -> list[str]:
        return self.arrays["columns"].tolist()

    def score(self, raw: Mapping[str, np.ndarray]) -> np.ndarray:
        """(rows, columns) from raw features by source; NaN for an empty cell."""
        if not self.columns:
            return np.zeros((len(next(iter(raw.values()))), 0))
        mixture = Mixture(*(self.arrays[name] for name in Mixture._fields))
        return self._rank(_surprise(mixture, self._standardise(raw)))

    def suspect_column(self, scores: np.ndarray) -> np.ndarray:
        """For each row the column of most conflict if that raises the alarm, else ""."""
        bar = np.full((len(scores), 1), 1 - self.arrays["alarm"])
        return np.array(["", *self.columns])[np.hstack([bar, np.nan_to_num(scores)]).argmax(axis=1)]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dict(self.arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(dict(arrays))

    def _standardise(self, raw: Mapping[str, np.ndarray]) -> np.ndarray:
        values = np.hstack([raw[name] for name in self.arrays["sources"]])
        z = (values[:, self.arrays["positions"]] - self.arrays["centre"]) * self.arrays["inverse"]
        return np.clip(z, -_FARTHEST, _FARTHEST)

    def _rank(self, surprise: np.ndarray) -> np.ndarray:
        chunks = np.array_split(surprise, 1 + surprise.size // 50_000)
        return 1 - np.concatenate([tail_share(np, chunk, self.arrays) for chunk in chunks])


def _surprise(mixture: Mixture, z: np.ndarray) -> np.ndarray:
    return -0.1 * conditional_log_density(mixture, z)


def fit_conflict(
    sources: Sequence[Source],
    raw: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    false_alarm_rate: float = 0.01,
    seed: int = 0,
) -> tuple[Conflict, np.ndarray]:
    """A `Conflict` learnt from training rows, and their scores from fits that did not see them."""
    flat = [source for source in sources if source.steps is None]
    columns = [column for source in flat for column in source.columns]
    positions = [index for index, column in enumerate(columns) if column.kind == "number"]
    rows = len(raw[sources[0].name])
    if not 0 < len(positions) <= MOST_COLUMNS or rows < 2 * _FOLDS:
        return Conflict({"columns": np.array([], str), "alarm": np.zeros(())}), np.zeros((rows, 0))
    values = np.hstack([raw[source.name] for source in flat])[:, positions].astype(float)
    centre, inverse = standardisation(values)
    conflict = Conflict(
        {
            "columns": np.array([columns[index].name for index in positions]),
            "sources": np.array([source.name for source in flat]),
            "positions": np.array(positions),
            "centre": centre,
            "inverse": inverse,
            "alarm": np.array(alarm_share(false_alarm_rate, len(positions))),
        }
    )
    z, rng = conflict._standardise(raw), np.random.default_rng(seed)
    sample = sample_rows(rows, calibration_rows(false_alarm_rate, 1), seed)
    sizes = [1, 4, 8] if len(positions) < 30 else [1]
    mixture = fit_mixtures(np.nan_to_num(z[sample]), sizes, rng)
    surprise = _surprise(mixture, z)
    for fold in deal_folds(
        len(sample), _FOLDS, None if groups is None else np.asarray(groups)[sample], seed
    ):
        others = fit_mixtures(np.nan_to_num(z[np.delete(sample, fold)]), sizes, rng)
        surprise[sample[fold]] = _surprise(others, z[sample[fold]])
    conflict = replace(
        conflict, arrays=conflict.arrays | mixture._asdict() | fit_ranks(surprise[sample])
    )
    return conflict, conflict._rank(surprise)
