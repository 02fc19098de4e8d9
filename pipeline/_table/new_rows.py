"""A later table, read as the training table was."""

import warnings
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from configs.errors import InputError, InputWarning, listing, suggestion
from features.cache import CacheEntry
from features.columns import CODED_CATEGORIES, encode
from features.layout import UNSEEN, Column
from features.names import fold
from features.schema import Schema
from features.tables.column import RawColumn
from features.tables.reader import Table, read_table
from pipeline._options import PredictOptions
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study import Dataset, Task, apply_model, check_study
from pipeline._table.roles import Roles, check_range

_GROUPS = "groups.npz"


def predict_table(
    run: Run,
    arguments: PredictOptions,
    report: Report,
    folder: Path,
    saved: Mapping[str, Any],
    load_model: Callable[[], Any],
) -> None:
    """Forecasts --data with the model in `folder`, which is loaded once the input is checked."""
    for flag in ("speaker", "language", "add", "transcripts"):
        if getattr(arguments, flag):
            raise InputError(f"--{flag} is for recordings, but this model takes a table. Drop it.")
    schema = table_schema(folder, saved)
    without = check_study(arguments, (source.name for source in schema.sources))
    trained = Roles.saved_in(folder)
    with run.stage("read", f"Reading {arguments.data}"):
        table = read_table(arguments.data, trained.notation, missing=arguments.missing)
        roles = trained.found_in(table, "target", "id", "group")
        roles.id, roles.target = arguments.id or roles.id, arguments.target or roles.target
        roles.audit = None
        if trained.id and not roles.id:
            message = f"{table.path} has no column {trained.id!r}, so the IDs count rows from 0."
            warnings.warn(message, InputWarning, stacklevel=2)
        rows = roles.rows(
            table, read_like(table, schema, without), saved["estimator"].endswith("Classifier")
        )
        _withhold_familiar_scores(folder, rows, roles)
    del table
    task = Task(target=roles.target or trained.target or "target", ordered=bool(trained.time))
    apply_model(run, arguments, report, task, load_model(), rows, trained_in=folder)


def save_groups(folder: Path, train: Dataset) -> None:
    """Keeps a hash of each training group's name, so that `predict` can know it again."""
    CacheEntry(folder / _GROUPS).write({"hashes": np.unique(_hashes(train.groups))})


def _withhold_familiar_scores(folder: Path, rows: Dataset, roles: Roles) -> None:
    """Under --time, later rows of the same machines or people are just what is to be scored."""
    if not roles.group or roles.time:
        return
    trained = CacheEntry(folder / _GROUPS).read().get("hashes", ())
    if (familiar := np.isin(_hashes(rows.groups), trained) & rows.labelled).any():
        rows.y = np.where(familiar, np.nan, rows.y)
        warnings.warn(
            f"{familiar.sum():,} rows belong to groups of {roles.group!r} that the model was "
            f"trained on, such as {listing(pd.unique(rows.groups[familiar])[:3])}. They are "
            "forecast, but not scored, since that would flatter it.",
            InputWarning,
            stacklevel=2,
        )


def _hashes(groups: np.ndarray) -> np.ndarray:
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    return pd.util.hash_array(np.array([fold(name) for name in names], object))[codes]


def read_like(table: Table, schema: Schema, without: Collection[str] = ()) -> pd.DataFrame:
    """The model's columns, each of the kind that it was in training. Others are not read."""
    columns = {}
    for source in schema.sources:
        for column in source.columns:
            if column.name in table:
                is_unused = column.empty or source.name in without
                columns[column.name] = _read(table[column.name], column, is_unused)
            elif source.name in without:
                columns[column.name] = _empty(table.rows, column)
            else:
                spare = set(table.names).difference(column.name for column in schema.columns)
                nearest = suggestion(column.name, sorted(spare))
                raise InputError(
                    f"{table.path} has no column {column.name!r}, which the model needs. "
                    + (f"{nearest} " if nearest.endswith("?") else "")
                    + f"Add it, with empty cells if unknown, or give --without {source.name!r}."
                )
    return pd.DataFrame(columns, index=table.rows, copy=False)


def _read(cells: RawColumn, column: Column, is_unused: bool) -> pd.Series:
    try:
        if column.kind == "number":
            values = cells.numbers()
        else:
            values = cells.dates() if column.kind == "date" else cells.categories(column.categories)
        check_range(values, cells.file)
    except InputError:
        if is_unused:  # a dead sensor may well write nonsense
            return _empty(cells.rows, column)
        raise
    all_coded = column.kind == "category" and len(column.categories) < CODED_CATEGORIES
    if not all_coded or is_unused:
        return values
    if len(unseen := values[encode(values.to_frame(), [column])[:, 0] == UNSEEN].unique()):
        warnings.warn(
            f"{cells.file}, column {cells.name!r} has categories that training never met: "
            f"{listing(unseen)}. Their rows are forecast all the same.",
            InputWarning,
            stacklevel=2,
        )
    return values


def _empty(rows: pd.Index, column: Column) -> pd.Series:
    kinds = {"number": "float64", "date": "datetime64[us]", "category": "category"}
    return pd.Series(np.nan, index=rows).astype(kinds[column.kind])


def table_schema(folder: Path, saved: Mapping[str, Any]) -> Schema:
    try:
        schema = Schema.model_validate(saved["description"]["schema"])
    except (KeyError, TypeError, ValidationError):
        schema = None
    if schema is None or any(source.steps for source in schema.sources):
        raise InputError(
            f"The model in {folder} takes neither a table nor recordings. "
            "Use it from Python, through deepsplit.load."
        )
    return schema
