"""`predict`'s reader for tables: a later file, read as the training table was."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from configs.errors import InputError, listing, warn
from features.layout import UNSEEN, Column
from features.schema import Schema
from features.sources.columns import CODED_CATEGORIES, encode
from features.sources.history import HISTORY
from features.tables.column import RawColumn
from features.tables.notation import Notation
from features.tables.reader import Table, read_table
from features.tables.times import read_times
from pipeline._options import Columns, PredictOptions
from pipeline._run import Run
from pipeline._study.measure import known_sources
from pipeline._study.reader import Inputs, Reader, Target
from pipeline._study.roles import Roles
from pipeline._study.saved import read_saved
from pipeline._table.columns import absent_column, empty_column, read_as, target_of, values_of
from pipeline._table.inputs import measure_files

FILE = "table.json"


class SavedTable(BaseModel):
    """Column names as the training table spells them, and how it wrote numbers and dates."""

    target: str | None = None
    id: str | None = None
    time: Columns = ()
    notation: Notation | None = None

    @classmethod
    def saved_in(cls, model_folder: Path) -> Self:
        """Empty if the model was saved from Python."""
        return read_saved(model_folder / FILE, cls, cls())


class NewRows(Reader):
    def __init__(self, run: Run, arguments: PredictOptions, folder: Path, model: Any) -> None:
        for flag in ("speaker", "language", "add", "transcripts", "labels"):
            if getattr(arguments, flag):
                raise InputError(f"--{flag} is for recordings, but this model takes a table.")
        self._arguments, self._schema = arguments, table_schema(folder, model)
        saved = SavedTable.saved_in(folder)
        if Roles.saved_in(folder).history:  # the flow works it out
            sources = tuple(source for source in self._schema.sources if source.name != HISTORY)
            self._schema = self._schema.model_copy(update={"sources": sources})
        self._without = known_sources(list(model.sources_), arguments.without)
        self._table = table = read_table(arguments.data, saved.notation, missing=arguments.missing)
        self.path, self.names, self.trained_target = table.path, table.names, saved.target or ""
        self.ids = np.arange(len(table))
        if arguments.id or (saved.id and saved.id in table):
            self.ids = table[arguments.id or str(saved.id)].text().to_numpy(object)
        elif saved.id:
            warn(f"{table.path} has no column {saved.id!r}, so the IDs count rows from 0.")
        if saved.time and all(name in table for name in saved.time):
            self.times = read_times(table, saved.time)

    def column(self, name: str, flag: str, as_text: bool = False) -> pd.Series:
        return values_of(self._table[name], as_text)

    def target(self, name: str, as_classes: bool | None) -> Target:
        if self._arguments.target or (name and name in self._table):
            return Target(name, target_of(self._table[name], as_classes))
        return Target(name or "target", np.full(len(self._table), np.nan))

    def fingerprints(self, taken: Collection[str]) -> pd.Series:
        return pd.Series([], dtype=object)

    def measure(self, run: Run, training: np.ndarray, taken: Mapping[str, str]) -> Inputs:
        X, fitted = read_like(self._table, self._schema, self._without), self._schema.fitted
        return Inputs(
            measure_files(run, self._arguments, self.path, X, fitted) if fitted else X, {}
        )


def table_schema(folder: Path, model: Any) -> Schema:
    schema = getattr(model, "schema_", None)
    if not isinstance(schema, Schema) or any(s.steps and not s.reads for s in schema.sources):
        raise InputError(
            f"The model in {folder} takes neither a table nor recordings. "
            "Use it from Python, through deepsplit.load."
        )
    return schema


def read_like(table: Table, schema: Schema, without: Collection[str] = ()) -> pd.DataFrame:
    """The model's columns, each of the kind that it was in training. Others are not read."""
    columns, needed = {}, [name for source in schema.sources for name in source.input_names]
    for source in schema.sources:
        plain = {} if source.reads else {column.name: column for column in source.columns}
        for name in source.input_names:
            column, is_hidden = plain.get(name), source.name in without
            if name not in table and not is_hidden:
                raise absent_column(table, name, needed, source.name)
            if name not in table or (is_hidden and source.reads):
                columns[name] = empty_column(table.rows, column.kind if column else "text")
            elif column is None:
                columns[name] = read_as(table[name], "text")
            else:
                columns[name] = _read(table[name], column, column.empty or is_hidden)
    return pd.DataFrame(columns, index=table.rows, copy=False)


def _read(cells: RawColumn, column: Column, is_unused: bool) -> pd.Series:
    try:
        values = read_as(cells, column.kind, column.categories, column.year)
    except InputError:
        if is_unused:  # a dead sensor may well write nonsense
            return empty_column(cells.rows, column.kind)
        raise
    if column.kind != "category" or is_unused or len(column.categories) >= CODED_CATEGORIES:
        return values
    if len(unseen := values[encode(values.to_frame(), [column])[:, 0] == UNSEEN].unique()):
        warn(
            f"{cells.file}, column {cells.name!r} has categories that training never met: "
            f"{listing(unseen)}. Their rows are forecast all the same."
        )
    return values
