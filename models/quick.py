"""A saved model with sources, run by LiteRT, so that a command need not wait for TensorFlow.

Its file is a spare beside the model's own. One that is absent, damaged or of another model is
passed over.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from configs.settings import Settings
from features.cache import CacheEntry
from features.schema import Schema
from models.export.lite import LiteModel
from models.families.answerer import Answerer, by_position
from models.families.answering import Answering
from models.folds import chunks
from models.heads.base import Arrays, prefixed, section
from models.heads.classes.answers import ClassAnswers
from models.heads.numbers.answers import NumberAnswers
from models.missing import suspect_flags
from models.storage.folder import inspect_model, load, read_arrays
from models.streams.monitor import TYPICAL_ROWS, Monitor
from models.trust.conflict import Conflict

_FILE = "litert.npz"
_BATCH, _CELLS_AT_ONCE = 32, 2**22


def save_quick(model: Any, folder: Path) -> None:
    """Adds the spare file to the folder that `model` was saved in."""
    from models.export.conversion import to_flatbuffer

    predictor = model._predictor
    content = to_flatbuffer(predictor.as_stepwise_model(), rows=_BATCH)
    facts = {name: getattr(predictor.summary, name) for name in predictor.summary.FOR_THE_HEAD}
    arrays = {
        "layers": np.frombuffer(content, np.uint8),
        "of": inspect_model(folder)[1]["checksum"],
    }
    if isinstance(predictor.head, NumberAnswers):
        arrays |= prefixed("typical", dict(enumerate(model.typical_inputs(TYPICAL_ROWS).values())))
    CacheEntry(folder / _FILE).write(arrays | prefixed("summary", facts))


def load_quick(path: Path) -> Any:
    """What answers as `load`'s estimator does, to float32's rounding, or else that estimator."""
    folder, content = inspect_model(path)
    spare = CacheEntry(folder / _FILE).read()
    if spare.get("of", "") != content.get("checksum"):
        return load(folder)
    kind = QuickRegressor if "target" in content["description"] else QuickClassifier
    return kind(content["description"], read_arrays(folder), spare)


class _LiteAnswerer(Answerer):
    def __init__(self, schema: Schema, head: Any, arrays: Arrays, spare: Arrays) -> None:
        self.schema, self.head, self.shifts = schema, head, section("dissent", arrays)
        self.summary = SimpleNamespace(**section("summary", spare))
        self.conflict = Conflict(found) if (found := section("conflict", arrays)) else None
        self._layers = LiteModel(spare["layers"].tobytes())

    def features(self, raw: Sequence[np.ndarray]) -> list[np.ndarray]:
        found = self._answers(raw, None)
        return [found[f"features.{position}"] for position in range(len(raw))]

    def run(
        self, raw: Sequence[np.ndarray], set_aside: bool, unwanted: Any = None, only: Any = ()
    ) -> Arrays:
        answers = self._answers(raw, unwanted)
        if set_aside:
            aside = suspect_flags(answers["suspect"], answers["used"])
            answers = self._answers(raw, aside | (answers["used"] < 1))
        return answers

    def readied(self, raw: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return raw

    def from_kept(
        self, parts: Sequence[np.ndarray], rows: np.ndarray, kept: np.ndarray, held_by: Any
    ) -> Arrays:
        at_once = max(_BATCH, _CELLS_AT_ONCE // sum(part[:1].size + 100 for part in parts))
        found = [
            self.in_brief(self._answers([part[rows[some]] for part in parts], ~kept[some]))
            for some in chunks(np.arange(len(rows)), at_once)
        ]
        return {name: np.concat([each[name] for each in found]) for name in found[0]}

    def _answers(self, raw: Sequence[np.ndarray], unwanted: Any) -> Arrays:
        none = np.zeros((len(raw[0]), len(raw)))
        return self._layers.predict(
            by_position(raw) | {"unwanted": none if unwanted is None else unwanted}
        )


class _Quick(Answering):
    _head_type: Any

    def __init__(self, description: Mapping[str, Any], arrays: Arrays, spare: Arrays) -> None:
        vars(self).update(description["parameters"])
        self.settings_ = Settings.model_validate(description["settings"])
        self._inputs = Schema.model_validate(description["schema"])
        self._head = self._head_type.from_parts(description, arrays)
        self._predictor = _LiteAnswerer(self._inputs, self._head, arrays, spare)
        self.raw_inputs = self._inputs.encode
        self.normal_run_, self._typical = section("normal", arrays), section("typical", spare)


class QuickClassifier(_Quick):
    _head_type = ClassAnswers

    @property
    def classes_(self) -> np.ndarray:
        return self._head.classes


class QuickRegressor(_Quick):
    _head_type = NumberAnswers

    @property
    def target_scale_(self) -> float:
        return abs(self._head.unit)

    def typical_inputs(self, rows: int) -> Arrays:
        parts = (part[:rows] for part in self._typical.values())
        return dict(zip(self.sources_, parts, strict=True))

    def monitor(self, *arguments: Any, **options: Any) -> Monitor:
        """One that can be neither saved nor exported."""
        return Monitor(self, *arguments, **options)
