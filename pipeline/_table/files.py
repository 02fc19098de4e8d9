"""The table of --data and any of --test, as one run of rows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from configs.errors import InputError, warn
from features.names import Names, fold
from features.tables.reader import Table, read_table
from features.tables.times import read_times
from pipeline._table.columns import (
    absent_column,
    empty_column,
    in_range,
    kind_of,
    read_as,
    target_of,
)

_IF_MIXED = "If it holds categories, give it to --categorical; to leave it out, to --ignore."


class Files:
    """The first file decides what each column holds. Rows are indexed by their place in a file."""

    def __init__(self, path: Path, missing: Sequence[str], categorical: Sequence[str]) -> None:
        self.path, self._tables = path, [read_table(path, missing=missing)]
        self.names, self.notation = self._tables[0].names, self._tables[0].notation
        self.parts = [(path, slice(0, len(self._tables[0])))]
        """Each file with the positions of its rows."""
        self.rows = self._tables[0].rows
        self._spellings = [*self.names, *self._tables[0].index_names]
        self._known = Names(self._spellings)
        self.categorical = {self.name(name) for name in categorical}
        self._own: dict[tuple[str, str], pd.Series] = {}
        self._joined: dict[tuple[str, str], pd.Series] = {}

    @property
    def first(self) -> Table:
        return self._tables[0]

    def add(self, path: Path, inputs: Collection[str]) -> None:
        for name in inputs:  # reading a column notes its unit, to which the next file is held
            with suppress(InputError):
                self.own(name)
        self._tables.append(table := read_table(path, self.notation))
        self.parts.append((path, slice(len(self.rows), len(self.rows) + len(table))))
        self.rows = self.rows.append(table.rows)

    def close(self) -> None:
        """Frees the files' text. The columns that have been read stay."""
        self._tables, self._own = [], {}
        pa.default_memory_pool().release_unused()

    def name(self, name: str) -> str:
        """As the first file spells it."""
        return self._spellings[self._known.require(name, f"{self.path} has no column {name!r}.")]

    def own(self, name: str, kind: str = "") -> pd.Series:
        """A column of the first file: of this kind, or else of the kind that its cells show."""
        if (name, kind) not in self._own:
            cells, chosen = self.first[name], kind or "category" * (name in self.categorical)
            values = read_as(cells, chosen) if chosen else cells.values(_IF_MIXED)
            self._own[name, kind] = in_range(values, self.path)
        return self._own[name, kind]

    def column(self, name: str, kind: str = "", is_needed: bool = True) -> pd.Series:
        """A column of all the files. One that is not needed may be absent from the later ones."""
        if (name, kind) in self._joined:
            return self._joined[name, kind]
        parts = [first := self.own(name, kind)]
        known = list(first.cat.categories) if first.dtype == "category" else []
        for table in self._tables[1:]:
            try:
                if name not in table:
                    raise absent_column(table, name, self.names, "")
                parts.append(read_as(table[name], kind or kind_of(first), known))
            except InputError:
                if is_needed:
                    raise
                parts.append(empty_column(table.rows, kind or kind_of(first)))
        return self._joined.setdefault((name, kind), _join(parts))

    def target(self, name: str, as_classes: bool | None) -> pd.Series:
        parts = [target_of(self.first[name], as_classes)]
        for table in self._tables[1:]:
            if name in table:
                parts.append(target_of(table[name], parts[0].dtype == object))
            else:
                message = f"{table.path} has no column {name!r}, so its rows are not scored."
                warn(message)
                parts.append(np.full(len(table), np.nan))
        return pd.Series(np.concatenate(parts), self.rows, parts[0].dtype, name)

    def ids(self, name: str | None, is_needed: bool) -> np.ndarray:
        """With no ID, each file's rows count from 0."""
        return np.concatenate(
            [
                table[name].text().to_numpy(object)
                if name and (is_needed or name in table)
                else np.arange(len(table))
                for table in self._tables
            ]
        )

    def times(self, names: Sequence[str]) -> pd.Series:
        parts = [first := read_times(self.first, names)]
        for table in self._tables[1:]:
            times = read_times(table, names)
            is_alike = kind_of(times) == kind_of(first)
            parts.append(times if is_alike else read_as(table[names[0]], kind_of(first)))
        return _join(parts)


def _join(parts: list[pd.Series]) -> pd.Series:
    """Categories are spelt as the first part spells them."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].dtype == "category":
        spellings = {fold(name): name for part in parts[::-1] for name in part.cat.categories}
        names = list(dict.fromkeys(spellings[fold(n)] for p in parts for n in p.cat.categories))
        respelt = (part.cat.rename_categories(lambda n: spellings[fold(n)]) for part in parts)
        parts = [part.cat.set_categories(names) for part in respelt]
    return pd.concat(parts).rename(parts[0].name)
