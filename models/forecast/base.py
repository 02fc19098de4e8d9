"""What the forecasts of numbers and of classes share: rows, and which source to distrust."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from configs.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BaseForecast:
    """Index it like an array to select rows.

    Attributes:
        novelty: From 0 to 1, how unlike the training rows each source looks.
        missing: Whether each source was absent.
        conflict: From 0 to 1, how badly each numeric column sits with all the others.
        dissent: From 0 to 1, how far each source contradicts the others.
        suspect: The source to distrust for its novelty, or "".
        suspect_column: The column to check, or "".
        dissenter: The source to distrust for its dissent, or "".
        set_aside: The sources that were left out of the forecast as suspect, joined by ";", or "".
    """

    novelty: pd.DataFrame
    missing: pd.DataFrame
    conflict: pd.DataFrame
    dissent: pd.DataFrame
    suspect: np.ndarray
    suspect_column: np.ndarray
    dissenter: np.ndarray
    set_aside: np.ndarray
    _score_set: np.ndarray  # which of `_scores` calibrates each row
    _scores: tuple[Any, ...] = field(default_factory=lambda: (np.empty(0),))

    _SHARED: ClassVar[tuple[str, ...]] = ("_scores", "_censored")  # the fields not given by row
    _TITLE: ClassVar[str]

    @classmethod
    def concat(cls, forecasts: Sequence[Self]) -> Self:
        """One after another. They may come from different fits with equally many members."""
        joined: dict[str, Any] = {}
        for name in forecasts[0]._by_row():
            parts = [getattr(forecast, name) for forecast in forecasts]
            joined[name] = (pd.concat if isinstance(parts[0], pd.DataFrame) else np.concat)(parts)
        if not joined["missing"].index.is_unique:
            frames = {name: part for name, part in joined.items() if isinstance(part, pd.DataFrame)}
            joined |= {name: frame.reset_index(drop=True) for name, frame in frames.items()}
        joined["missing"] = joined["missing"].fillna(False).astype(bool)
        offsets = np.cumsum([0] + [len(forecast._scores) for forecast in forecasts[:-1]])
        joined["_score_set"] += np.repeat(offsets, [len(forecast) for forecast in forecasts])
        scores = tuple(scores for forecast in forecasts for scores in forecast._scores)
        return replace(forecasts[0], **joined, _scores=scores)

    def defer(self, width: float | None = None, share: float | None = None) -> np.ndarray:
        """Which rows to hand to a person. A row with no forecast always is.

        Args:
            width: Those whose 90% interval is wider than this, or whose 90% set is larger.
            share: Or this share of the rows, from 0 to 1, least certain first.
        """
        if width is not None and share is not None:
            raise InputError("Give `width` or `share`, not both.")
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"`share` lies between 0 and 1, such as 0.1; not {share!r}.")
        deferred = self._unanswered()
        if width is not None:
            return deferred | (self._widths() > width)
        if share is not None:
            order = np.argsort(np.where(deferred, -np.inf, -self._uncertainty()), kind="stable")
            deferred[order[: round(share * len(self))]] = True
        return deferred

    def to_frame(self) -> pd.DataFrame:
        """The forecast's columns of predictions.csv."""
        columns = self._columns() | prefixed_columns("novelty", self.novelty)
        if len(self.missing.columns):
            columns |= {"suspect": self.suspect, "suspect_column": self.suspect_column}
            columns |= {"set_aside": self.set_aside, "missing": joined_names(self.missing)}
        return pd.DataFrame(columns, index=self.missing.index)

    def __len__(self) -> int:
        return len(self.suspect)

    def __getitem__(self, rows: Any) -> Self:
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        parts = {name: getattr(self, name).take(chosen, axis=0) for name in self._by_row()}
        return replace(self, **parts)

    def __repr__(self) -> str:
        return f"{self._TITLE.format(len(self))}\n{self.to_frame()!r}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=10, float_format="{:.4g}".format, na_rep="")
        return f"<p>{self._TITLE.format(len(self))}</p>{table}"

    def _by_row(self) -> list[str]:
        return [each.name for each in fields(self) if each.name not in self._SHARED]

    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _unanswered(self) -> np.ndarray:
        raise NotImplementedError

    def _widths(self) -> np.ndarray:
        raise NotImplementedError

    def _uncertainty(self) -> np.ndarray:
        return self._widths()


def without_sources(index: pd.Index) -> dict[str, Any]:
    """The fields of a `BaseForecast` that knows nothing of sources."""
    frames = dict.fromkeys(["novelty", "missing", "conflict", "dissent"], pd.DataFrame(index=index))
    nobody = np.full(len(index), "", object)
    return frames | dict.fromkeys(["suspect", "suspect_column", "dissenter", "set_aside"], nobody)


def prefixed_columns(prefix: str, frame: pd.DataFrame) -> dict[str, np.ndarray]:
    return {f"{prefix}_{name}": values.to_numpy() for name, values in frame.items()}


def joined_names(flags: pd.DataFrame) -> np.ndarray:
    """For each row, the names of its true columns, joined by semicolons."""
    joined = np.full(len(flags), "", object)
    for name, column in flags.items():
        rows = column.to_numpy()
        joined[rows] = [f"{so_far};{name}" if so_far else str(name) for so_far in joined[rows]]
    return joined
