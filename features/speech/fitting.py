"""The half of the sources that learns: from measured recordings to a table for each source."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from features.speech.source import SpeechSource, TaskSource
from features.speech.tasks import MEASURED, by_task

FEWEST_WITH_SOURCE = 5


class SourceTables(BaseEstimator):
    """A transformer of rows whose `MEASURED` cells hold each recording's measurements by source.

    A source that no training row gives is left out, and so is an `optional` one that few give.
    """

    def __init__(self, sources: Sequence[SpeechSource], optional: Collection[str] = ()) -> None:
        self.sources, self.optional = sources, optional

    def fit_transform(self, X: pd.DataFrame, y: Any = None, groups: Any = None) -> dict[str, Any]:
        """Unlike `transform` on the same rows, it never counts a text towards its own norm."""
        people = np.asarray(X.get("participant", X.index) if groups is None else groups, object)
        people = np.array([str(p) if pd.notna(p) else f"row {i}" for i, p in enumerate(people)])
        y, cells = None if y is None else np.asarray(y), _cells(X)
        self.sources_, tables = {}, {}
        for each in _for_each_task(self.sources, list(cells)):
            values = _values(cells, each)
            if all(value is None for value in values):
                continue
            table = each.source.fit_transform(values, y, people)
            fewest = min(FEWEST_WITH_SOURCE, len(X)) if each.source.name in self.optional else 1
            if has_values(table).sum() >= fewest:
                self.sources_[each.name], tables[each.name] = each, _indexed(table, X)
        return tables

    def transform(self, X: pd.DataFrame) -> dict[str, Any]:
        return source_tables(self.sources_, X)


def source_tables(fitted: Mapping[str, TaskSource], X: pd.DataFrame) -> dict[str, Any]:
    """By source, a DataFrame with the index of `X`, or an array for a sequence."""
    cells = _cells(X)
    tables = {name: each.source.transform(_values(cells, each)) for name, each in fitted.items()}
    return {name: _indexed(table, X) for name, table in tables.items() if table.size}


def has_values(table: Any) -> np.ndarray:
    """(rows,): whether each row has anything of this source."""
    known = np.asarray(pd.notna(table))
    return np.asarray(known.any(axis=tuple(range(1, known.ndim))))


def _for_each_task(sources: Sequence[SpeechSource], tasks: list[str]) -> Iterator[TaskSource]:
    for source in sources:
        for task in [""] if source.is_per_person else tasks:
            yield TaskSource(task, copy(source))


def _cells(X: pd.DataFrame) -> dict[str, list[Mapping[str, Any]]]:
    return {
        task: [cell if isinstance(cell, Mapping) else {} for cell in corpus[MEASURED]]
        for task, corpus in by_task(X).items()
    }


def _values(cells: Mapping[str, list[Mapping[str, Any]]], fitted: TaskSource) -> list[Any]:
    """Each row's measurement. A source of no one task takes the first that any task has."""
    rows = zip(*cells.values(), strict=True)
    own = (
        (
            cell.get(fitted.source.name)
            for task, cell in zip(cells, row, strict=True)
            if fitted.task in ("", task)
        )
        for row in rows
    )
    return [next((value for value in values if value is not None), None) for values in own]


def _indexed(table: Any, X: pd.DataFrame) -> Any:
    return table.set_axis(X.index) if isinstance(table, pd.DataFrame) else table
