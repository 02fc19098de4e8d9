"""A trained ensemble with all that surrounds it: raw sources in, a forecast out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from features.schema import Schema
from models.conformal import LEVEL, conformal_reach
from models.forecast import Forecast
from models.mixtures import tails_within
from models.regressors.summary import InTargetUnits, Summary, UsableSources, pattern_of
from models.regressors.target import TargetScale
from models.trust import Conflict, Intake

_CELLS_PER_CHUNK = 2**22
_FEWEST_ROWS = 16


def in_chunks(
    function: Callable[[list[Any]], Any], parts: Sequence[np.ndarray], units: int = 0
) -> Any:
    """What `function` makes of the parts as tensors, a bounded number of rows at a time, as arrays.

    Sizes are powers of two, as TensorFlow keeps megabytes for each new size that it meets.
    """
    width = units + sum(int(np.prod(part.shape[1:])) for part in parts)
    size = max(_FEWEST_ROWS, 2 ** (_CELLS_PER_CHUNK // width).bit_length() // 2)
    results = []
    for start in range(0, max(1, len(parts[0])), size):
        chunk = [part[start : start + size] for part in parts]
        rows = len(chunk[0])
        extra = max(_FEWEST_ROWS, 2 ** (rows - 1).bit_length()) - rows
        padded = [np.pad(part, [(0, extra)] + [(0, 0)] * (part.ndim - 1)) for part in chunk]
        outputs = function([keras.ops.convert_to_tensor(part, "float32") for part in padded])
        results.append(keras.tree.map_structure(lambda x, rows=rows: np.asarray(x)[:rows], outputs))
    return keras.tree.map_structure(lambda *pieces: np.concatenate(pieces), *results)


def by_position(features: Sequence[Any]) -> dict[str, Any]:
    """A network's inputs. Users' names stay out of it, so equal shapes share a compilation."""
    return {f"source_{position}": values for position, values in enumerate(features)}


@dataclass
class Predictor:
    schema: Schema
    target: TargetScale
    intake: Intake
    network: keras.Model
    summary: Summary
    conflict: Conflict | None
    tails: float = 0.0
    scores: tuple[np.ndarray, ...] = ()  # sorted conformal scores, for each `pattern_of`

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.schema.sources]

    def features(self, raw: Sequence[np.ndarray]) -> list[np.ndarray]:
        return in_chunks(lambda tensors: self.intake(tensors)[0], raw)

    def members(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """The network's own output."""
        return in_chunks(lambda tensors: self.network(by_position(tensors)), features, self._units)

    def summarise(
        self, outputs: np.ndarray, present: np.ndarray, voters: np.ndarray
    ) -> dict[str, np.ndarray]:
        summary = in_chunks(lambda tensors: self.summary(*tensors), [outputs, present, voters])
        return summary | {"used": present}

    def run(self, raw: Sequence[np.ndarray], set_aside: bool) -> dict[str, np.ndarray]:
        """The summary, the sources used, novelty and the suspect, in standard units."""
        usable = UsableSources(set_aside)
        summary, used, judged = in_chunks(lambda parts: self._flow(parts, usable), raw, self._units)
        return summary | judged | {"used": used > 0}

    def forecast(
        self,
        answers: Mapping[str, np.ndarray],
        present: np.ndarray,
        conflict: np.ndarray | None,
        bounds: tuple[float, float],
        index: pd.Index,
    ) -> Forecast:
        """What `run` or `summarise` gave, in the target's units."""
        centre, scale = self.target
        unknown = np.where(answers["used"].any(axis=1), 0.0, np.nan)

        def rescaled(values: np.ndarray, factor: float = abs(scale)) -> np.ndarray:
            return (values.astype(float).T * factor + unknown).T

        def by_source(values: np.ndarray) -> pd.DataFrame:
            values = np.broadcast_to(values, present.shape)
            return pd.DataFrame(values, index, self.names, copy=True)

        if self.summary.sample_variance:  # such an ensemble is read as one Gaussian
            means, sigmas = answers["mean"][:, None], answers["sigma"][:, None]
            shares = np.ones_like(means, float)
        else:
            means, sigmas = answers["means"], np.sqrt(answers["variances"])
            shares = answers["shares"].astype(float) + unknown[:, None]
            shares /= shares.sum(axis=1, keepdims=True)
        conflicts, suspect_column = pd.DataFrame(index=index), np.full(len(index), "", object)
        if self.conflict is not None and conflict is not None:
            conflicts = pd.DataFrame(conflict, index, list(self.conflict.columns))
            suspect_column = np.asarray(self.conflict.suspect_column(conflict), object)
        return Forecast(
            mean=np.clip(centre + rescaled(answers["mean"], scale), *bounds),
            noise=rescaled(answers["noise"]),
            disagreement=rescaled(answers["disagreement"]),
            source_sigma=by_source(rescaled(answers["source_sigma"])),
            novelty=by_source(answers["novelty"].astype(float)),
            missing=by_source(~present),
            conflict=conflicts,
            suspect=np.array([*self.names, ""], object)[answers["suspect"]],
            suspect_column=suspect_column,
            source_mean=by_source(centre + rescaled(answers["source_mean"], scale)),
            _means=centre + rescaled(means, scale),
            _sigmas=rescaled(sigmas),
            _weights=shares,
            _tails=tails_within(self.tails, self.summary.floor / sigmas.min(axis=1)),
            _score_set=pattern_of(answers["used"]),
            _scores=self.scores,
            _bounds=bounds,
        )

    def set_scores(self, scores: Sequence[np.ndarray]) -> None:
        self.scores = tuple(np.sort(part) for part in scores)
        table = np.array(self.summary.calibration)
        table[:, -1] = [conformal_reach(part, LEVEL, warn=False) for part in self.scores]
        self.summary.calibration.assign(table)

    def as_model(
        self,
        set_aside: bool = False,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        named: bool = False,
    ) -> keras.Model:
        """The same layers as one Keras model, from raw sources to the target's units."""
        raw = [
            keras.Input(source.shape, name=f"raw_{position}")
            for position, source in enumerate(self.schema.sources)
        ]
        summary, used, judged = self._flow(raw, UsableSources(set_aside, name="usable"))
        origin = self.target.origin
        low, high = (float(end - origin) if np.isfinite(end) else None for end in bounds)
        units = InTargetUnits(
            self.target.centre - origin, self.target.scale, low, high, name="units"
        )
        outputs = units(summary, used) | judged
        if not named:
            return keras.Model(raw, outputs, name="ensemble")
        for tensor, name in zip(raw, self.names, strict=True):
            tensor.name = name  # which a layer's name could not always be
        return keras.Model(dict(zip(self.names, raw, strict=True)), outputs, name="ensemble")

    def to_parts(self) -> tuple[dict[str, Any], keras.Model, dict[str, np.ndarray]]:
        description = {
            "schema": self.schema.model_dump(mode="json"),
            "target": self.target._asdict(),
            "tails": self.tails,
        }
        arrays = {f"scores.{pattern}": part for pattern, part in enumerate(self.scores)}
        if self.conflict is not None:
            arrays |= {f"conflict.{name}": part for name, part in self.conflict.to_arrays().items()}
        return description, self.as_model(), arrays

    @classmethod
    def from_parts(
        cls, description: Mapping[str, Any], model: keras.Model, arrays: Mapping[str, np.ndarray]
    ) -> Self:
        schema = Schema.model_validate(description["schema"])
        conflict = {
            name.removeprefix("conflict."): part
            for name, part in arrays.items()
            if name.startswith("conflict.")
        }
        return cls(
            schema,
            TargetScale(**description["target"]),
            model.get_layer("intake"),
            next(layer for layer in model.layers if isinstance(layer, keras.Model)),
            model.get_layer("summary"),
            Conflict.from_arrays(conflict) if conflict else None,
            description["tails"],
            tuple(arrays[f"scores.{pattern}"] for pattern in range(len(schema.sources) + 2)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, self.to_parts()

    @property
    def _units(self) -> int:
        """Roughly the widest activation of one row."""
        return self.summary.n_members * (64 + 32 * len(self.names))

    def _flow(self, raw: Sequence[Any], usable: UsableSources) -> tuple[Any, Any, Any]:
        features, novelty, suspect = self.intake(list(raw))
        features, used = usable(features, suspect)
        summary = self.summary(self.network(by_position(features)), used)
        return summary, used, {"novelty": novelty, "suspect": suspect}
