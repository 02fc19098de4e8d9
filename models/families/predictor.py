"""A trained ensemble over sources with all that surrounds it: raw sources in, a forecast out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from keras import ops

from features.schema import Schema
from models.backend import float32
from models.base_forecast import without_sources
from models.chunks import Repeated, in_chunks
from models.folds import chunks
from models.heads.base import Arrays, Bounds, Probe, SourceHead
from models.missing import blanked, presence
from models.networks.source_layers import UsableSources
from models.trust import Conflict, Intake
from models.trust.dissent import shift_dissent

_ROWS_AT_ONCE = 2**14


def by_position(features: Sequence[Any]) -> dict[str, Any]:
    """A network's inputs. Users' names stay out of it, so equal shapes share a compilation."""
    return {f"source_{position}": values for position, values in enumerate(features)}


@dataclass
class Predictor:
    schema: Schema
    head: SourceHead
    intake: Intake
    network: keras.Model
    summary: Any  # the head's layer that pools the members
    conflict: Conflict | None
    shifts: Arrays  # what `fit_shifts` learnt for a number's dissent, if anything
    _runs: dict[Any, Repeated] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.schema.sources]

    def features(self, raw: Sequence[np.ndarray]) -> list[np.ndarray]:
        return in_chunks(lambda tensors: self.intake(tensors).features, raw)

    def members(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """The network's own output."""
        return in_chunks(lambda tensors: self.network(by_position(tensors)), features, self.units)

    def summarise(self, outputs: np.ndarray, present: np.ndarray, held_by: np.ndarray) -> Arrays:
        summary = in_chunks(lambda tensors: self.summary(*tensors), [outputs, present, held_by])
        return summary | {"used": present}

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

        def run(tensors: list[Any]) -> Arrays:
            rows, kept = np.asarray(tensors[0], int), tensors[1]
            parts = blanked([ops.convert_to_tensor(part[rows]) for part in features], kept < 1)
            members = None if held_by is None else held_by[rows].astype("float32")
            answers = self.summary(self.network(by_position(parts)), kept, held_by=members)
            estimates = self.head.estimates(answers)
            return {"estimates": estimates, "sigma": answers.get("sigma", estimates[:, 0])}

        kept = (subsets[:, None] & used).reshape(-1, used.shape[1])
        width = self.units + sum(math.prod(part.shape[1:]) for part in features)
        found = in_chunks(run, [np.tile(np.arange(len(used)), len(subsets)), kept], width)
        unknown = np.where(kept.any(axis=1), 0.0, np.nan)
        return {
            name: (values.T + unknown).T.reshape(len(subsets), len(used), *values.shape[1:])
            for name, values in found.items()
        }

    def source_shifts(
        self, features: Sequence[np.ndarray], used: np.ndarray, held_by: Any = None
    ) -> np.ndarray:
        """(rows, sources): how many of their sigmas each source moves the others' estimate."""
        found = self.from_subsets(
            features, used, ~np.eye(len(features) + 1, len(features), -1, bool), held_by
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
                features = self.features([part[rows] for part in parts])
                shifts = self.source_shifts(features, presence(features))
                answers["dissent"][rows] = shift_dissent(shifts, self.shifts)
        return answers | {"used": used > 0}

    def run(
        self, raw: Sequence[np.ndarray], set_aside: bool, unwanted: Any = None, only: Any = ()
    ) -> Arrays:
        """The layers' answers, or `only` some. `unwanted` flags each row's sources to leave out."""
        key = (set_aside, unwanted is None, only)
        if key not in self._runs:
            usable, count = UsableSources(set_aside), len(raw)

            def flow(tensors: list[Any]) -> Arrays:
                gone = tensors[count] > 0 if len(tensors) > count else None
                summary, used, judged = self._flow(tensors[:count], usable, gone)
                answers = summary | judged | {"used": used}
                return {name: answers[name] for name in only or answers}

            self._runs[key] = Repeated(flow, self.units)
        return self._runs[key](raw if unwanted is None else [*raw, unwanted])

    def conform(self, probes: Sequence[Probe]) -> None:
        """Learn the conformal scores from a probe for each `pattern_of`."""
        joined = Probe.joined(probes)
        answers = self.summarise(joined.outputs, joined.present, joined.held_by)
        patterns = np.repeat(np.arange(len(probes)), [len(probe.targets) for probe in probes])
        self.head.conform(self.summary, answers, joined.targets, patterns)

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

    @float32()
    def as_model(
        self, set_aside: bool = False, bounds: Bounds = (-np.inf, np.inf), named: bool = False
    ) -> keras.Model:
        """The same layers as one Keras model, from raw sources to the target's units."""
        raw = [
            keras.Input(source.shape, name=f"raw_{position}")
            for position, source in enumerate(self.schema.sources)
        ]
        summary, used, judged = self._flow(raw, UsableSources(set_aside, name="usable"))
        outputs = self.head.serve(summary, used, bounds) | judged
        if not named:
            return keras.Model(raw, outputs, name="ensemble")
        for tensor, name in zip(raw, self.names, strict=True):
            tensor.name = name  # which a layer's name could not always be
        return keras.Model(dict(zip(self.names, raw, strict=True)), outputs, name="ensemble")

    @classmethod
    def from_model(
        cls, schema: Schema, head: SourceHead, model: keras.Model, *outside: Any
    ) -> Self:
        """Takes the layers back out of `as_model`'s. The other fields lie `outside` the graph."""
        network = next(layer for layer in model.layers if isinstance(layer, keras.Model))
        return cls(
            schema, head, model.get_layer("intake"), network, model.get_layer("summary"), *outside
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_model, (
            self.schema,
            self.head,
            self.as_model(),
            self.conflict,
            self.shifts,
        )

    @property
    def units(self) -> int:
        """Roughly the widest activation of one row."""
        return self.summary.n_members * (64 + 32 * min(len(self.names), 12))

    def _flow(
        self, raw: Sequence[Any], usable: UsableSources, unwanted: Any = None
    ) -> tuple[Any, Any, Any]:
        features, novelty, suspect = self.intake(list(raw))
        features = features if unwanted is None else blanked(features, unwanted)
        features, used = usable(features, suspect)
        summary = self.summary(self.network(by_position(features)), used)
        return summary, used, {"novelty": novelty, "suspect": suspect}
