"""Columns of any type to raw features: learning what each one is, and coding its values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from configs.errors import InputError, warn
from features.layout import FEWEST_PEOPLE, POOLED, UNSEEN, Column
from features.names import fold, label
from features.outliers import replacements, round_bracket, warn_of_far_values
from features.tables.column import RawColumn

MAX_CATEGORIES = 10_000
CODED_CATEGORIES = 200  # rarer ones are pooled: each code costs the model an input

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FEW_ROWS = 16
_FAR_FROM_ZERO = 5_000  # in ranges of the column; float32 would round to 1/3,000 of its range


def describe(
    frame: pd.DataFrame, people: np.ndarray | None = None, screen: bool = True
) -> list[Column]:
    """What each column is, learnt from these rows. It holds no value that few `people` share.

    Without `people`, each row is a person. `screen` looks for far-out values.
    """
    people = np.arange(len(frame)) if people is None else people
    columns = [
        Column(name=name) if _is_numeric(dtype) else _describe_other(name, frame[name], people)
        for name, dtype in frame.dtypes.items()
    ]
    values = _values(frame, columns)
    if screen:
        numbers = pd.DataFrame(values, frame.index, frame.columns, copy=False)
        found = warn_of_far_values(numbers.loc[:, [c.kind == "number" for c in columns]])
        for position, column in enumerate(columns):
            if far := found.get(column.name):
                stand_ins, wild = replacements(far, values[:, position], people)
                columns[position] = column.model_copy(update={"stand_ins": stand_ins, "wild": wild})
    low, high = _extremes(_with_stand_ins(values, columns))
    far_off = np.flatnonzero((high > low) & (np.abs(low) > _FAR_FROM_ZERO * (high - low)))
    for position in far_off.tolist():
        origin = round_bracket(low[position], 10 * (high[position] - low[position]))[0]
        columns[position] = columns[position].model_copy(update={"origin": origin})
    for position in np.flatnonzero(np.isnan(low)).tolist():
        columns[position] = columns[position].model_copy(update={"empty": True})
    return columns


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Raw float32 features (rows, columns) of a frame that holds these columns in this order."""
    return _raw(_values(frame, columns), columns)


def encode_numbers(values: np.ndarray, columns: Sequence[Column], rows: pd.Index) -> np.ndarray:
    """The same, for columns that are all numbers."""
    return _raw(_checked(values.astype(np.float64), columns, rows), columns)


def _raw(values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    values = _with_stand_ins(values, columns)
    origins = np.array([column.origin for column in columns])
    return np.ascontiguousarray(values - origins if origins.any() else values, dtype=np.float32)


def varies(raw: np.ndarray) -> np.ndarray:
    """Which columns of raw features hold more than one value."""
    low, high = _extremes(raw)
    return high > low


def _with_stand_ins(values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    if not any(column.stand_ins or column.wild for column in columns):
        return values
    values = values.copy()  # it may be a view of the user's table
    for cells, column in zip(values.T, columns, strict=True):
        for low, high in column.wild:
            cells[(low <= cells) & (cells <= high)] = np.nan
        for value, stand_in in column.stand_ins:
            cells[cells == value] = np.nan if stand_in is None else stand_in
    return values


def _extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least and greatest of each column; NaN for an empty one."""
    return (
        np.fmin.reduce(values, axis=0, initial=np.nan),
        np.fmax.reduce(values, axis=0, initial=np.nan),
    )


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def _describe_other(name: str, series: pd.Series, people: np.ndarray) -> Column:
    series = _typed(series)
    if series.dtype.kind == "O" and not isinstance(series.dtype, pd.CategoricalDtype):
        series = RawColumn.of(series).values('If it holds categories, use astype("category").')
    if _is_numeric(series.dtype):
        return Column(name=name)
    if series.dtype.kind == "M":
        middle = series.median()
        decade = {} if pd.isna(middle) else {"year": round(middle.year, -1)}
        return Column(name=name, kind="date", **decade)
    return _describe_categories(name, series, people)


def _typed(series: pd.Series) -> pd.Series:
    """The series as numbers or dates if that is what its objects are."""
    if series.dtype.kind == "m":
        return series.dt.total_seconds()
    content = types.infer_dtype(series, skipna=True)
    if content in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        return series.astype("Float64")
    if content in ("date", "datetime"):
        return pd.to_datetime(series, utc=True)
    if content == "complex":
        raise InputError(f"Complex data not supported: split column {series.name!r} in two.")
    return series


def _describe_categories(name: str, series: pd.Series, people: np.ndarray) -> Column:
    """One spelling of each category in alphabetical order, and then one for all the rare ones."""
    codes, values = pd.factorize(series)
    if len(values) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(values):,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Leave it out, or merge its categories into fewer."
        )
    keys = np.array([*map(fold, values), ""], object)  # a missing value has the code -1
    spellings: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"):
        spellings.setdefault(keys[code], label(values[code]))
    spellings.pop("", None)
    sharers = pd.Series(people).groupby(keys[codes]).nunique()
    common = [key for key in spellings if key != POOLED and sharers[key] >= FEWEST_PEOPLE]
    if len(spellings) > 1 and not common:
        warn(
            f"Column {name!r} tells the model nothing: none of its categories is shared by "
            f"{FEWEST_PEOPLE} training rows (or groups), and rarer ones count as one."
        )
    kept = [spellings[key] for key in sorted(common[:CODED_CATEGORIES])]
    pooled = len(kept) < len(spellings)
    return Column(name=name, kind="category", categories=(*kept, *[POOLED] * pooled), pooled=pooled)


def _values(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Float64 numbers, days and category codes, checked to fit float32."""
    if all(c.kind == "number" for c in columns) and all(map(_is_numeric, frame.dtypes.tolist())):
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = np.empty(frame.shape, order="F")
        for position, ((_, series), column) in enumerate(zip(frame.items(), columns, strict=True)):
            values[:, position] = _column_values(series, column)
    return _checked(values, columns, frame.index)


def _checked(values: np.ndarray, columns: Sequence[Column], rows: pd.Index) -> np.ndarray:
    too_large = (values > _FLOAT32_MAX) | (values < -_FLOAT32_MAX)
    if too_large.any():
        row, position = np.argwhere(too_large)[0]
        value = values[row, position]
        fault = "infinity" if np.isinf(value) else f"{value:g}, which is too large for float32,"
        raise InputError(
            f"Column {columns[position].name!r} holds {fault} in row {rows[row]}. "
            "Put a finite number there, or leave it empty (NaN)."
        )
    return values


def _column_values(series: pd.Series, column: Column) -> np.ndarray:
    if column.kind == "category":
        return _codes(series, column)
    if column.kind == "number" and isinstance(series.dtype, np.dtype) and _is_numeric(series.dtype):
        return series.to_numpy()
    if column.empty and not _is_numeric(series.dtype):
        return np.full(len(series), np.nan)
    series = _typed(series)
    if column.kind == "date":
        is_typed = series.dtype.kind == "M"
        times = series if is_typed else RawColumn.of(series).dates(near=column.year)
        series = (pd.to_datetime(times, utc=True) - _EPOCH) / pd.Timedelta(days=1)
    elif not _is_numeric(series.dtype):
        series = RawColumn.of(series).numbers()
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def _codes(series: pd.Series, column: Column) -> np.ndarray:
    categories, unseen = column.categories, len(column.categories) - 1 if column.pooled else UNSEEN
    if len(series) <= _FEW_ROWS:  # a live system sends single rows, spelt as in training
        cells = series.tolist()
        if all(isinstance(cell, str) and cell in categories for cell in cells):
            return np.array([categories.index(cell) for cell in cells], float)
    if not isinstance(series.dtype, pd.CategoricalDtype):
        series = RawColumn.of(series).categories(categories)
    exact = {fold(category): code for code, category in enumerate(categories)} | {"": np.nan}
    as_numbers = {_as_number(key): code for key, code in exact.items()}
    keys = map(fold, series.cat.categories)
    codes = [exact.get(key, as_numbers.get(_as_number(key), unseen)) for key in keys]
    return np.array([*codes, np.nan])[series.cat.codes]  # a missing value has the code -1


def _as_number(code: str) -> str:
    """A spreadsheet turns the code 007 into 7, and a gap in its column turns that into 7.0."""
    digits = code.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else code
