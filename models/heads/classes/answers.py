"""What a trained head for classes keeps, and makes of its layer's answers. It needs no Keras."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from models.forecast.classes import ClassForecast
from models.formulas import Tensor
from models.heads.base import Arrays, Bounds, prefixed, section
from models.missing import pattern_of


@dataclass
class ClassAnswers:
    classes: np.ndarray
    scores: tuple[np.ndarray, ...] = ()  # by `pattern_of`: (probability of the label, the label)
    prior: Any = None  # the classes' shares, while fitting

    unit = 1.0

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def describe(self) -> dict[str, Any]:
        plain = self.classes.dtype.kind in "biuf"
        return {"classes": self.classes.tolist() if plain else list(map(str, self.classes))}

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        is_text = self.classes.dtype == object
        labels = {"names": self.classes.astype(str)} if is_text else {"classes": self.classes}
        return {}, labels | prefixed("scores", dict(enumerate(self.scores)))

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        classes = arrays["names"].astype(object) if "names" in arrays else arrays["classes"]
        return cls(classes, tuple(section("scores", arrays).values()))

    def estimates(self, answers: Tensor) -> Tensor:
        return answers["probabilities"]

    def explained(self, summary: Any, bounds: Bounds) -> Callable[[np.ndarray], np.ndarray]:
        prior = summary.from_no_source
        return lambda proba: np.where(np.isnan(proba), prior, proba)

    def forecast(
        self, summary: Any, answers: Arrays, trust: dict[str, Any], bounds: Bounds
    ) -> ClassForecast:
        index = trust["missing"].index
        alone = answers.get("source_probabilities", np.empty((len(index), 0, self.n_classes)))
        columns = pd.MultiIndex.from_product(
            [trust["missing"].columns[: alone.shape[1]], self.classes]
        )
        proba = answers["probabilities"].astype(float)
        return ClassForecast(
            pd.DataFrame(proba / proba.sum(axis=1, keepdims=True), index, self.classes),
            pd.DataFrame(alone.reshape(len(index), len(columns)).astype(float), index, columns),
            **trust,
            _score_set=pattern_of(answers["used"]),
            _scores=tuple(
                pd.Series(s[:, 0], self.classes[s[:, 1].astype(int)]) for s in self.scores
            ),
        )
