"""From raw sources to a forecast, whichever runtime runs the layers. It needs no Keras."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from features.schema import Schema
from models.folds import chunks
from models.forecast.base import without_sources
from models.heads.base import Arrays, Bounds
from models.missing import presence
from models.trust.conflict import Conflict
from models.trust.dissent import shift_dissent

_ROWS_AT_ONCE = 2**14


def by_position(features: Sequence[Any]) -> dict[str, Any]:
    """A network's inputs. Users' names stay out of it, so equal shapes share a compilation."""
    return {f"source_{position}": values for position, values in enumerate(features)}


class Answerer(ABC):
    schema: Schema
    head: Any
    summary: Any  # what the head reads of the layer that pools the members
    conflict: Conflict | None
    shifts: Arrays

    @abstractmethod
    def features(self, raw: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What the network sees of each source."""

    @abstractmethod
    def run(
        self, raw: Sequence[np.ndarray], set_aside: bool, unwanted: Any = None, only: Any = ()
    ) -> Arrays:
        """The layers' answers, or `only` some. `unwanted` flags each row's sources to leave out."""

    @abstractmethod
    def readied(self, raw: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """The sources as `from_subsets` takes them."""

    @abstractmethod
    def from_kept(
        self, parts: Sequence[np.ndarray], rows: np.ndarray, kept: np.ndarray, held_by: Any
    ) -> Arrays:
        """`in_brief` for these rows, which may repeat, each from the sources that `kept` flags."""

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.schema.sources]

    def in_brief(self, answers: Any) -> Arrays:
        estimates = self.head.estimates(answers)
        return {"estimates": estimates, "sigma": answers.get("sigma", estimates[:, 0])}

    def from_subsets(
        self,
        parts: Sequence[np.ndarray],
        used: np.ndarray,
        subsets: np.ndarray,
        held_by: Any = None,
    ) -> Arrays:
        """(subsets, rows, ...) `estimates`, and any `sigma`, from those `used` that a subset flags.

        They are NaN where that leaves no source.
        """
        kept = (subsets[:, None] & used).reshape(-1, used.shape[1])
        found = self.from_kept(parts, np.tile(np.arange(len(used)), len(subsets)), kept, held_by)
        unknown = np.where(kept.any(axis=1), 0.0, np.nan)
        return {
            name: (values.T + unknown).T.reshape(len(subsets), len(used), *values.shape[1:])
            for name, values in found.items()
        }

    def source_shifts(
        self, parts: Sequence[np.ndarray], used: np.ndarray, held_by: Any = None
    ) -> np.ndarray:
        """(rows, sources): how many of their sigmas each source moves the others' estimate."""
        found = self.from_subsets(
            parts, used, ~np.eye(len(parts) + 1, len(parts), -1, bool), held_by
        )
        means = found["estimates"][..., 0]
        return np.where(used, ((means[0] - means[1:]) / found["sigma"][1:]).T, np.nan)

    def answer(self, raw: Arrays, set_aside: bool | str, with_conflict: bool) -> Arrays:
        """The summary, the sources `used`, `novelty`, `suspect` and perhaps `conflict`."""
        parts, answers = list(raw.values()), {}
        unwanted = None
        if self.conflict is not None and (with_conflict or set_aside == "all"):
            answers["conflict"] = self.conflict.score(raw)
            if set_aside == "all":
                named = self.conflict.suspect_column(answers["conflict"])
                unwanted = np.column_stack(
                    [np.isin(named, [c.name for c in s.columns]) for s in self.schema.sources]
                )
                unwanted &= presence(parts).sum(axis=1, keepdims=True) > 1
        answers |= self.run(parts, bool(set_aside), unwanted)
        used = answers["used"]
        if self.shifts and with_conflict:
            # Judged among all present, so that a source which is set aside still has its score.
            answers["dissent"] = np.empty(used.shape)
            for rows in chunks(np.arange(len(used)), _ROWS_AT_ONCE):
                some = [part[rows] for part in parts]
                shifts = self.source_shifts(self.readied(some), presence(some))
                answers["dissent"][rows] = shift_dissent(shifts, self.shifts)
        return answers | {"used": used > 0}

    def forecast(
        self,
        answers: Arrays,
        present: np.ndarray,
        index: pd.Index,
        bounds: Bounds,
        false_alarm_rate: float,
    ) -> Any:
        """The head's forecast from what `answer` or `summarise` gave."""
        novelty = np.broadcast_to(answers["novelty"], present.shape).astype(float)
        trust = without_sources(index) | {
            "novelty": pd.DataFrame(novelty, index, self.names),
            "missing": pd.DataFrame(~present, index, self.names),
            "suspect": np.array([*self.names, ""], object)[answers["suspect"]],
        }
        if self.conflict is not None and "conflict" in answers:
            trust["conflict"] = pd.DataFrame(answers["conflict"], index, self.conflict.columns)
            trust["suspect_column"] = self.conflict.suspect_column(answers["conflict"]).astype(
                object
            )
        if "dissent" in answers:
            dissent = answers["dissent"].astype(float)
            bar = np.full((len(index), 1), 1 - false_alarm_rate)
            most = np.hstack([bar, np.nan_to_num(dissent)]).argmax(axis=1)
            trust["dissent"] = pd.DataFrame(dissent, index, self.names)
            trust["dissenter"] = np.array(["", *self.names], object)[most]
        return self.head.forecast(self.summary, answers, trust, bounds)
