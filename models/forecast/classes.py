"""What a classifier with sources predicts: probabilities, sets, and what each source says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from configs.errors import InputError
from models.forecast.base import BaseForecast, joined_names, prefixed_columns, without_sources
from models.forecast.conformal import LEVEL, checked_level, set_threshold

_LEAST_PROBABILITY = 1e-15

_TIED = 1 - 1e-5  # a row like the one that set the threshold may round to just under it


@dataclass(frozen=True, eq=False, repr=False)
class ClassForecast(BaseForecast):
    """Probabilities for each row; NaN in a row with no source at all.

    Get one from a classifier's `predict_dist`. It has all that a `BaseForecast` has.

    Attributes:
        proba: A column for each class.
    """

    proba: pd.DataFrame
    _alone: pd.DataFrame  # a column for each (source, class)
    # Each of `_scores` holds the probabilities that held-out rows gave their labels, by label.

    _TITLE = "Forecast of {:,} rows, with 90% sets"

    @classmethod
    def from_proba(
        cls,
        proba: ArrayLike,
        classes: ArrayLike,
        held_out_proba: ArrayLike | None = None,
        held_out_labels: ArrayLike | None = None,
    ) -> Self:
        """Any other classifier's (rows, classes) output. Held-out rows make its sets conformal."""
        frame, scores = pd.DataFrame(np.asarray(proba, float), columns=classes), pd.Series()
        if held_out_proba is not None:
            held = pd.DataFrame(np.asarray(held_out_proba, float), columns=classes)
            scores = pd.Series(_given(held, held_out_labels), np.asarray(held_out_labels)).dropna()
        return cls(
            frame,
            pd.DataFrame(index=frame.index, columns=pd.MultiIndex.from_product([[], []])),
            **without_sources(frame.index),
            _score_set=np.zeros(len(frame), int),
            _scores=(scores,),
        )

    @classmethod
    def concat(cls, forecasts: Sequence[Self]) -> Self:
        """One after another. A class that one fit never met has the probability 0 in its rows."""
        joined = super().concat(forecasts)
        proba = joined.proba
        if any(len(forecast.classes) < proba.shape[1] for forecast in forecasts):
            proba = proba.sort_index(axis="columns")
        return replace(joined, proba=_completed(proba, proba.columns))

    @property
    def classes(self) -> np.ndarray:
        return self.proba.columns.to_numpy()

    @property
    def predicted(self) -> np.ndarray:
        """Each row's likeliest label, or None."""
        labels = self.classes.astype(object)[self.proba.fillna(0).to_numpy().argmax(axis=1)]
        labels[self._unanswered()] = None
        return labels

    @property
    def source_proba(self) -> dict[str, pd.DataFrame]:
        """By source, the probabilities that it gives alone; NaN where it is missing."""
        sources = self._alone.columns.unique(0)
        return {name: _completed(self._alone[name], self.proba.columns) for name in sources}

    def log_proba_of(self, y: ArrayLike) -> np.ndarray:
        """The log probability of each row's label. One that training never met gets log 1e-15."""
        return np.log(np.maximum(_given(self.proba, y), _LEAST_PROBABILITY))

    def prediction_set(self, level: float = LEVEL, by_class: bool = False) -> pd.DataFrame:
        """Which classes to keep so that `level` of the rows' labels are among them.

        A class is kept if it is as probable as the labels of that share of held-out rows were, and
        the likeliest always is. With no held-out rows, classes are kept until they sum to `level`.

        Args:
            by_class: Hold the level for the rows of each class, not only over all. A class with too
                few held-out rows for that is always kept.
        """
        proba, level = self.proba.to_numpy(), checked_level(level)
        least = np.zeros_like(proba)
        for used in np.unique(self._score_set):
            rows, scores = self._score_set == used, self._scores[used]
            if not len(scores):
                ordered = -np.sort(-proba[rows], axis=1)
                last = np.argmax(ordered.cumsum(axis=1) >= level - 1e-9, axis=1, keepdims=True)
                least[rows] = np.take_along_axis(ordered, last, axis=1)
            elif by_class:
                least[rows] = [
                    set_threshold(scores[scores.index == k], level) for k in self.classes
                ]
            else:
                least[rows] = set_threshold(scores, level)
        kept = proba >= np.minimum(least * _TIED, proba.max(axis=1, keepdims=True))
        return pd.DataFrame(kept, self.proba.index, self.proba.columns)

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        return frame.assign(dissenter=self.dissenter) if len(self.missing.columns) else frame

    def _columns(self) -> dict[str, Any]:
        columns = {"predicted": self.predicted} | prefixed_columns("p", self.proba)
        return columns | {"set": joined_names(self.prediction_set())}

    def _unanswered(self) -> np.ndarray:
        return np.isnan(self.proba.to_numpy()).all(axis=1)

    def _widths(self) -> np.ndarray:
        return self.prediction_set().to_numpy().sum(axis=1)

    def _uncertainty(self) -> np.ndarray:
        return 1 - self.proba.to_numpy().max(axis=1)


def _given(proba: pd.DataFrame, y: Any) -> np.ndarray:
    labels = np.ravel(np.asarray(y, object))
    if len(labels) != len(proba):
        raise InputError(f"Give a label for each of the {len(proba)} rows; not {len(labels)}.")
    values = proba.to_numpy()
    padded = np.column_stack([values, 0 * values[:, 0]])  # the last is for a label not among them
    return padded[np.arange(len(labels)), proba.columns.astype(object).get_indexer(labels)]


def _completed(proba: pd.DataFrame, classes: pd.Index) -> pd.DataFrame:
    """With a column for each of `classes`: 0 where it lacks one, unless the row is all NaN."""
    return proba.reindex(columns=classes).fillna(0.0).where(proba.notna().any(axis=1), axis=0)
