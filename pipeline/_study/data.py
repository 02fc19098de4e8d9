"""What goes into a study, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from configs.settings import Track
from models.forecast import Forecast
from pipeline._report import counted


@dataclass
class Rows:
    """Inputs, and what else is known of each row. Index it like an array."""

    X: Any
    """A DataFrame, or a dict of them or of arrays by source."""
    ids: Any
    y: Any = None
    """NaN where unknown."""
    groups: Any = None
    """Rows that must share a side of any split, such as a participant's visits."""
    audit: Any = None
    """The values of the --audit column."""
    covariates: pd.DataFrame | None = None
    """For a baseline that sees none of X, such as age and sex."""

    def __post_init__(self) -> None:
        self.ids = np.asarray(self.ids)
        self.y = np.full(len(self), np.nan) if self.y is None else np.asarray(self.y, float)
        self.groups = None if self.groups is None else np.asarray(self.groups)
        self.audit = None if self.audit is None else np.asarray(self.audit, object)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> Rows:
        chosen = np.arange(len(self))[rows]
        return Rows(*(_take(getattr(self, part.name), chosen) for part in fields(self)))

    def followed_by(self, other: Rows) -> Rows:
        """Both sets of rows, for scoring. Not for fitting: joining can change a column's type."""
        both = (self, other)
        is_grouped = self.groups is not None or other.groups is not None
        return Rows(
            _join(self.X, other.X),
            np.concatenate([rows.ids.astype(object) for rows in both]),
            np.concatenate([rows.y for rows in both]),
            _join_groups(self, other) if is_grouped else None,
            np.concatenate([np.full(len(r), None) if r.audit is None else r.audit for r in both]),
        )

    def anonymous(self) -> Rows:
        """All that a task needs, which leaves out IDs and the names of groups."""
        return Rows(self.X, np.arange(len(self)), self.y, self.group_codes(), None, self.covariates)

    @property
    def cells(self) -> int:
        parts = self.X.values() if isinstance(self.X, Mapping) else [self.X]
        return sum(part.size for part in parts if part is not None)

    def group_codes(self) -> np.ndarray | None:
        """The groups as numbers. A row of unknown group is a group of its own."""
        if self.groups is None:
            return None
        codes = pd.factorize(self.groups)[0]
        codes[codes < 0] = codes.max(initial=0) + 1 + np.arange(np.sum(codes < 0))
        return codes


@dataclass(frozen=True)
class Task:
    """What is forecast, and how."""

    target: str = "target"
    noun: str = "row"
    """What the report calls one row."""
    track: Track = "table"
    method: str = "deep_split"
    sources: Any = "auto"
    bounds: tuple[float, float] | None = None
    cv: Any = None
    """Decides which training rows the networks hold out."""
    folds: int = 0
    """Cross-validate the training rows in this many folds."""
    ordered: bool = False
    """The rows are in order of time."""
    extra_columns: Callable[[Forecast], Mapping[str, Any]] | None = None
    """More columns for predictions.csv."""


@dataclass
class Outcome:
    """The model, and forecasts for rows that had no part in making them."""

    task: Task
    model: Any
    rows: Rows
    forecast: Forecast
    baselines: dict[str, Forecast] = field(default_factory=dict)
    ablated: pd.DataFrame = field(default_factory=pd.DataFrame)
    """From `evaluation.worth.ablate`, for a sample of the rows, indexed by their positions."""
    without: tuple[str, ...] = ()
    fold: np.ndarray | None = None
    """Under cross-validation, each row's fold from 1; 0 where the final model forecast it."""

    @cached_property
    def known(self) -> np.ndarray:
        """Which rows have both a truth and a forecast."""
        return np.isfinite(self.rows.y) & np.isfinite(self.forecast.mean)

    @cached_property
    def units(self) -> np.ndarray:
        """Rows that share a number are not independent: a group, or neighbours in time."""
        if (codes := self.rows.group_codes()) is not None:
            return codes
        block = max(1, round(len(self.rows) ** 0.5)) if self.task.ordered else 1
        return np.arange(len(self.rows)) // block

    def count(self, rows: int) -> str:
        return counted(int(rows), self.task.noun)


def _take(part: Any, rows: np.ndarray) -> Any:
    if isinstance(part, Mapping):
        return {name: _take(values, rows) for name, values in part.items()}
    return None if part is None else part.take(rows, axis=0)


def _join(first: Any, second: Any) -> Any:
    if isinstance(first, Mapping):
        return {name: _join(first[name], second[name]) for name in first if name in second}
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    return None if first is None or second is None else np.concatenate([first, second])


def _join_groups(*both: Rows) -> np.ndarray:
    return np.concatenate([np.full(len(r), None) if r.groups is None else r.groups for r in both])
