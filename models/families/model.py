"""A fitted ensemble over sources: arrays and a description, and the forward function on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from features.schema import Schema
from models.arrays import (
    Arrays,
    Tensor,
    as_float,
    as_int,
    in_chunks,
    is_keras,
    namespace,
    nan_unless,
    prefixed,
    section,
)
from models.encoding import Encoder
from models.forecast.base import joined_names, without_sources
from models.heads.base import Bounds, SourceHead
from models.held_out import HeldOut, patterns_of
from models.members.stack import stacked
from models.missing import blank, blanked, is_missing, presence
from models.network import Network
from models.trust.conflict import Conflict
from models.trust.dissent import shift_dissent
from models.trust.novelty import Novelty, unjudged


def by_position(features: Sequence[Tensor]) -> dict[str, Tensor]:
    """A network's inputs. Users' names stay out of it, so equal shapes share a compilation."""
    return {f"source_{position}": values for position, values in enumerate(features)}


@dataclass
class SourceModel:
    """`forward` and the steps that it calls take arrays or tensors. The rest take arrays."""

    schema: Schema
    head: SourceHead
    encoders: list[Encoder]
    network: Network
    stack: Arrays  # for `stacked`
    novelty: Novelty | None = None
    conflict: Conflict | None = None
    shifts: Arrays = field(default_factory=dict)  # what a number's dissent is measured against

    def forward(
        self, raw: Sequence[Tensor], set_aside: bool | str = False, unwanted: Any = None
    ) -> dict[str, Tensor]:
        """Raw sources to the head's answers, `novelty`, `suspect`, `set_aside` and those `used`.

        `unwanted`, (rows, sources), flags further sources to leave out.
        """
        xp, features, scores = namespace(raw[0]), [], []
        for position, (encoder, values) in enumerate(zip(self.encoders, raw, strict=True)):
            expanded = encoder.expand(values)
            features.append(encoder.reduce(expanded))
            if self.novelty:
                scores.append(self.novelty.detectors[position](values, expanded, features[-1]))
        missing = xp.concatenate([is_missing(values) for values in raw], axis=1)
        present = 1 - as_float(missing)
        used = present if unwanted is None else present * (1 - as_float(unwanted))
        if not self.novelty:
            return self.pooled(features, used) | unjudged(used) | {"used": used}

        whole, harmful = (xp.concatenate(each, axis=1) for each in zip(*scores, strict=True))
        judged, places = self.novelty.judge(whole, missing), np.arange(len(raw), dtype="int32")
        aside = xp.zeros_like(used)
        if set_aside:
            aside = as_float(xp.equal(judged["suspect"][:, None], places))
            if set_aside == "auto" and (is_keras(aside) or np.any(aside)):
                aside = self.novelty.stands_alone(raw, harmful, aside, used)
            aside = aside * used * as_float(xp.sum(used, axis=1, keepdims=True) > 1)
            used = used - aside
        judged["set_aside"] = as_int(xp.sum(aside * (places + 1).astype("float32"), axis=1) - 1)
        return self.pooled(features, used) | judged | {"used": used}

    def pooled(
        self, features: Sequence[Tensor], used: Tensor, held_by: Any = None
    ) -> dict[str, Tensor]:
        """The head's answers from those of the sources' features that are `used`."""
        return self.head.pool(self._members(blanked(features, used < 1), used), used, held_by)

    def _members(self, features: Sequence[Tensor], present: Tensor) -> Tensor:
        return stacked(self.stack, self.network(by_position(features)), features, present)

    def members(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """Each member's outputs, before they are pooled and calibrated."""

        def run(parts: list[np.ndarray]) -> np.ndarray:
            return self._members([as_float(part) for part in parts], as_float(presence(parts)))

        return in_chunks(run, features, self.units)

    def features(self, raw: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What the members see of each source; NaN where it is missing."""

        def run(parts: list[np.ndarray]) -> list[np.ndarray]:
            return [
                blank(encoder.reduce(encoder.expand(values)), is_missing(values)).astype("float32")
                for encoder, values in zip(self.encoders, parts, strict=True)
            ]

        return in_chunks(run, raw)

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.schema.sources]

    @property
    def units(self) -> int:
        """Roughly the widest activation of one row."""
        return 320 + 160 * min(len(self.encoders), 12)

    def answer(
        self, raw: Arrays, set_aside: bool | str, with_conflict: bool = False, unwanted: Any = None
    ) -> Arrays:
        """`forward` for any number of rows, and on request their `conflict` and `dissent`."""
        parts, answers = list(raw.values()), {}
        if self.conflict is not None and (with_conflict or set_aside == "all"):
            answers["conflict"] = self.conflict.score(raw)
            if set_aside == "all":
                named, sources = (
                    self.conflict.suspect_column(answers["conflict"]),
                    self.schema.sources,
                )
                owns = np.column_stack(
                    [np.isin(named, [c.name for c in s.columns]) for s in sources]
                )
                owns &= ~self.novelty.trusted if self.novelty else True
                owns &= presence(parts).sum(axis=1, keepdims=True) > 1
                unwanted = owns if unwanted is None else owns | unwanted

        def run(given: list[np.ndarray]) -> Arrays:
            return self.forward(given[: len(parts)], set_aside, *given[len(parts) :])

        answers |= in_chunks(run, parts if unwanted is None else [*parts, unwanted], self.units)
        if self.shifts and with_conflict:
            # Judged among all present, so that a source which is set aside still has its score.
            answers["dissent"] = in_chunks(
                lambda some: shift_dissent(self.source_shifts(self.features(some)), self.shifts),
                parts,
                40 * len(parts),
            )
        return answers

    def from_subsets(
        self,
        features: Sequence[np.ndarray],
        used: np.ndarray,
        subsets: np.ndarray,
        held_by: Any = None,
    ) -> Arrays:
        """(subsets, rows, ...) `estimates`, and any `sigma`, from those `used` that a subset flags.

        They are NaN where that leaves no source.
        """

        def run(parts: list[np.ndarray]) -> Arrays:
            rows, kept = parts
            some = [as_float(part[rows]) for part in features]
            answers = self.pooled(some, as_float(kept), None if held_by is None else held_by[rows])
            estimates = self.head.estimates(answers) + nan_unless(kept.any(axis=1, keepdims=True))
            return {"estimates": estimates, "sigma": answers.get("sigma", estimates[:, 0])}

        kept = (subsets[:, None] & (used > 0)).reshape(-1, used.shape[1])
        width = self.units + sum(part[:1].size for part in features)
        found = in_chunks(run, [np.tile(np.arange(len(used)), len(subsets)), kept], width)
        return {
            name: values.reshape(len(subsets), len(used), *values.shape[1:])
            for name, values in found.items()
        }

    def source_shifts(self, features: Sequence[np.ndarray], held_by: Any = None) -> np.ndarray:
        """(rows, sources): how many of their sigmas each source moves the others' estimate."""
        present, count = presence(features), len(features)
        found = self.from_subsets(features, present, ~np.eye(count + 1, count, -1, bool), held_by)
        means = found["estimates"][..., 0]
        return np.where(present, ((means[0] - means[1:]) / found["sigma"][1:]).T, np.nan)

    def conform(self, held_out: Sequence[HeldOut]) -> None:
        """Learn the conformal scores from held-out rows for each `pattern_of`."""
        rows = HeldOut.joined(held_out)
        self.head.conform(rows.pooled(self.head), rows.targets, patterns_of(held_out))

    def forecast(
        self,
        answers: Arrays,
        present: np.ndarray,
        index: pd.Index,
        bounds: Bounds,
        false_alarm_rate: float,
    ) -> Any:
        """The head's forecast from what `answer` gave."""
        names = pd.Index(self.names)
        trust = without_sources(index) | {
            "novelty": pd.DataFrame(answers["novelty"], index, names),
            "missing": pd.DataFrame(~present, index, names),
            "suspect": np.array([*self.names, ""], object)[answers["suspect"]],
        }
        if (aside := present & (answers["used"] < 1)).any():
            trust["set_aside"] = joined_names(pd.DataFrame(aside, index, names))
        if self.conflict is not None and "conflict" in answers:
            scores = answers["conflict"]
            trust["conflict"] = pd.DataFrame(scores, index, self.conflict.columns)
            trust["suspect_column"] = self.conflict.suspect_column(scores).astype(object)
        if "dissent" in answers:
            bar = np.full((len(index), 1), 1 - false_alarm_rate)
            most = np.hstack([bar, np.nan_to_num(answers["dissent"])]).argmax(axis=1)
            trust["dissent"] = pd.DataFrame(answers["dissent"], index, names)
            trust["dissenter"] = np.array(["", *self.names], object)[most]
        return self.head.forecast(answers, trust, bounds)

    def arrays(self) -> Arrays:
        """All that is saved besides the schema, the head and the network."""
        arrays = prefixed("stack", self.stack) | prefixed("dissent", self.shifts)
        for position, encoder in enumerate(self.encoders):
            arrays |= prefixed(f"encoder.{position}", encoder.arrays())
        arrays |= prefixed("novelty", self.novelty.arrays() if self.novelty else {})
        return arrays | prefixed("conflict", self.conflict.arrays if self.conflict else {})

    @classmethod
    def from_arrays(
        cls, schema: Schema, head: SourceHead, network: Network, arrays: Arrays
    ) -> Self:
        novelty, conflict = section("novelty", arrays), section("conflict", arrays)
        return cls(
            schema,
            head,
            [Encoder(**section(f"encoder.{i}", arrays)) for i in range(len(schema.sources))],
            network,
            section("stack", arrays),
            Novelty.from_arrays(novelty) if novelty else None,
            Conflict(conflict) if conflict else None,
            section("dissent", arrays),
        )
