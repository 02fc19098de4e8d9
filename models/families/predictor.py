"""A trained ensemble over sources with all that surrounds it: raw sources in, a forecast out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from features.schema import Schema
from models.backend import float32
from models.chunks import Repeated, in_chunks
from models.families.answerer import Answerer, by_position
from models.heads.base import Arrays, Bounds, Probe, SourceHead, prefixed
from models.missing import blanked
from models.networks.source_layers import UsableSources, WithoutSources
from models.trust.conflict import Conflict
from models.trust.intake import Intake


@dataclass
class Predictor(Answerer):
    schema: Schema
    head: SourceHead
    intake: Intake
    network: keras.Model
    summary: Any  # the head's layer that pools the members
    conflict: Conflict | None
    shifts: Arrays  # what `fit_shifts` learnt for a number's dissent, if anything
    _runs: dict[Any, Repeated] = field(default_factory=dict, init=False, repr=False, compare=False)

    def features(self, raw: Sequence[np.ndarray]) -> list[np.ndarray]:
        return in_chunks(lambda tensors: self.intake(tensors).features, raw)

    def members(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """The network's own output."""
        return in_chunks(lambda tensors: self.network(by_position(tensors)), features, self.units)

    def summarise(self, outputs: np.ndarray, present: np.ndarray, held_by: np.ndarray) -> Arrays:
        summary = in_chunks(lambda tensors: self.summary(*tensors), [outputs, present, held_by])
        return summary | {"used": present}

    def readied(self, raw: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self.features(raw)

    def from_kept(
        self, parts: Sequence[np.ndarray], rows: np.ndarray, kept: np.ndarray, held_by: Any
    ) -> Arrays:
        def run(tensors: list[Any]) -> Arrays:
            some, flags = np.asarray(tensors[0], int), tensors[1]
            features = blanked([ops.convert_to_tensor(part[some]) for part in parts], flags < 1)
            members = None if held_by is None else held_by[some].astype("float32")
            outputs = self.network(by_position(features))
            return self.in_brief(self.summary(outputs, flags, held_by=members))

        width = self.units + sum(math.prod(part.shape[1:]) for part in parts)
        return in_chunks(run, [rows, kept], width)

    def run(
        self, raw: Sequence[np.ndarray], set_aside: bool, unwanted: Any = None, only: Any = ()
    ) -> Arrays:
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

    @float32()
    def as_stepwise_model(self) -> keras.Model:
        """From raw sources and those `unwanted` to the features and all that `run` gives."""
        shapes = [source.shape for source in self.schema.sources]
        inputs = {
            name: keras.Input(shape, name=name) for name, shape in by_position(shapes).items()
        }
        features, novelty, suspect = self.intake(list(inputs.values()))
        inputs["unwanted"] = keras.Input((len(shapes),), name="unwanted")
        kept, used = WithoutSources(name="without")(features, inputs["unwanted"])
        outputs = self.summary(self.network(by_position(kept)), used)
        outputs |= {"used": used, "novelty": novelty, "suspect": suspect}
        return keras.Model(inputs, outputs | prefixed("features", dict(enumerate(features))))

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
