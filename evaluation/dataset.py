"""Rows with all that is known of them, and their division into those to fit and to forecast."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from features.sources.history import HISTORY


@dataclass
class Dataset:
    """Inputs, and what else is known of each row. Index it like an array."""

    X: Any
    """A DataFrame or an array, or a dict of them by source."""
    ids: Any
    y: Any = None
    """Numbers, or labels as objects. NaN or None where unknown."""
    groups: Any = None
    """Rows that must share a side of any split, such as a participant's visits."""
    audit: Any = None
    """The values of the --audit column."""
    tables: dict[str, Any] = field(default_factory=dict)
    """By a baseline's name, the features that it sees instead of X; and any `history`."""
    participants: Any = None
    """Whose each row is."""
    facts: pd.DataFrame | None = None
    """What describes the cohort, such as age. `visit` names a row's visit, `time` orders a log, and
    `case` (1 or 0) is a diagnosis."""
    visits: Any = None
    """Numbers that order a participant's rows in time. Equal ones are one visit."""
    sites: Any = None
    """The values of the --leave-out column."""
    people: Any = None
    """A number for each person, where `groups` may be sites or times. Five must share a word."""

    def __post_init__(self) -> None:
        self.ids = np.asarray(self.ids)
        self.y = np.full(len(self), np.nan) if self.y is None else np.asarray(self.y)
        self.y = self.y.astype(object) if self.y.dtype.kind == "U" else self.y
        if self.participants is not None:
            self.participants = np.asarray(self.participants, object)
        self.groups = None if self.groups is None else np.asarray(self.groups)
        self.sites = None if self.sites is None else np.asarray(self.sites, object)
        self.audit = None if self.audit is None else np.asarray(self.audit, object)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> Dataset:
        return Dataset(**_take(vars(self), np.arange(len(self))[rows]))

    def followed_by(self, other: Dataset) -> Dataset:
        """Both sets of rows, for scoring. Not for fitting: joining can change a column's type."""
        return Dataset(**_join(vars(self), vars(other), len(self), len(other)))

    def withhold(self, rows: np.ndarray) -> None:
        """Forgets the truth of these rows, so that nothing scores them."""
        self.y = self.y.copy()
        self.y[rows] = np.nan
        if self.facts is not None and "case" in self.facts:
            cases = self.facts["case"].to_numpy(float, copy=True, na_value=np.nan)
            cases[rows] = np.nan
            self.facts = self.facts.assign(case=cases)

    def anonymous(self) -> Dataset:
        """All that a fit needs, which leaves out IDs and the names of groups."""
        groups = None if self.groups is None else self.units
        ids = np.arange(len(self))
        return Dataset(self.X, ids, self.y, groups, tables=self.tables, people=self.people)

    @property
    def labelled(self) -> np.ndarray:
        return pd.notna(self.y)

    @property
    def is_later_visit(self) -> np.ndarray:
        """Which rows' person has a true score at an earlier visit."""
        if HISTORY not in self.tables:
            return np.zeros(len(self), bool)
        return self.tables[HISTORY].iloc[:, 0].notna().to_numpy()

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels that occur, in order. Numbers have none."""
        return tuple(sorted(set(self.y[self.labelled]))) if self.y.dtype == object else ()

    @property
    def strata(self) -> np.ndarray:
        """Each row's place in `classes`, or -1: what every split spreads evenly."""
        return pd.Index(self.classes, dtype=object).get_indexer(self.y)

    @property
    def cells(self) -> int:
        parts = self.X.values() if isinstance(self.X, Mapping) else [self.X]
        return sum(part.size for part in parts if part is not None)

    @property
    def units(self) -> np.ndarray:
        """The groups as numbers. A row of no known group is a group of its own."""
        codes = np.full(len(self), -1) if self.groups is None else pd.factorize(self.groups)[0]
        codes[codes < 0] = codes.max(initial=-1) + 1 + np.arange(np.sum(codes < 0))
        return codes


@dataclass(frozen=True)
class Split:
    """Fit on some rows of `pool` (None: all), and forecast `new`."""

    pool: Dataset
    fit: np.ndarray | None
    new: Dataset

    @classmethod
    def blind(cls, pool: Dataset, fit: np.ndarray | None, new: Dataset) -> Split:
        """Without anyone's name, and without the targets that are to be forecast."""
        return cls(pool.anonymous(), fit, replace(new.anonymous(), y=None))

    @classmethod
    def whole(cls, X: Any, y: Any) -> Split:
        """Fit on all of these rows."""
        rows = Dataset(X, np.arange(len(y)), y)
        return cls(rows, None, rows[:0])

    @property
    def size(self) -> int:
        return len(self.pool if self.fit is None else self.fit)

    @property
    def train(self) -> Dataset:
        """Copied only when asked for, so that waiting splits take no memory."""
        return self.pool if self.fit is None else self.pool[self.fit]


def _take(part: Any, rows: np.ndarray) -> Any:
    if isinstance(part, Mapping):
        return {name: _take(values, rows) for name, values in part.items()}
    return None if part is None else part.take(rows, axis=0)


def _join(first: Any, second: Any, *lengths: int) -> Any:
    """What only one side has is unknown on the other."""
    given = second if first is None else first
    if isinstance(given, Mapping):
        return {
            name: _join((first or {}).get(name), (second or {}).get(name), *lengths)
            for name in given
        }
    if given is None:
        return None
    parts = [
        _unknown(given, length) if part is None else part
        for part, length in zip((first, second), lengths, strict=True)
    ]
    if isinstance(given, pd.DataFrame):
        return pd.concat(parts, ignore_index=True)
    return np.concatenate(parts, dtype=None if parts[0].dtype == parts[1].dtype else object)


def _unknown(like: Any, rows: int) -> Any:
    if isinstance(like, pd.DataFrame):
        return like[:0].reindex(range(rows))
    return np.full((rows, *like.shape[1:]), None, like.dtype if like.dtype.kind == "f" else object)
