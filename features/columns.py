"""Columns of any type to raw features: learning what each one is, and coding its values."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from configs.errors import InputError, InputWarning, listing
from features.layout import UNSEEN, Column
from features.names import fold, label
from features.outliers import warn_of_far_values
from features.tables.column import RawColumn

MAX_CATEGORIES = 10_000
CODED_CATEGORIES = 200  # rarer ones share the code UNSEEN: each code costs the model an input

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FAR_FROM_ZERO = 5_000  # in ranges of the column; float32 would round to 1/3,000 of its range


def to_pandas(data: Any) -> Any:
    """Any library's data frame or series as pandas', also inside a dict. The rest is unchanged."""
    if isinstance(data, Mapping):
        return {name: to_pandas(part) for name, part in data.items()}
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray):
        return data
    if isinstance(data, pa.RecordBatch):
        data = pa.table(data)
    found = nw.from_native(data, pass_through=True, allow_series=True)
    found = found.collect() if isinstance(found, nw.LazyFrame) else found
    return found.to_pandas() if isinstance(found, nw.DataFrame | nw.Series) else data


def as_frame(table: Any, prefix: str = "x") -> pd.DataFrame:
    """A DataFrame with unique text labels. An array's columns become x0, x1 and so on."""
    if not isinstance(table, pd.DataFrame):
        array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
        if array.ndim != 2:
            raise InputError(
                f"Expected a table of rows by columns, but got the shape {array.shape}. "
                "Reshape your data with X.reshape(-1, 1) if it is a single column."
            )
        names = [f"{prefix}{position}" for position in range(array.shape[1])]
        return pd.DataFrame(array, columns=names, copy=False).infer_objects()
    labels = table.columns.tolist()
    names = list(map(str, labels))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    return table if names == labels else table.set_axis(names, axis="columns")


def describe(frame: pd.DataFrame, screen: bool = True) -> list[Column]:
    """What each column is, learnt from these rows. `screen` gives far-out values stand-ins."""
    columns = [
        Column(name=name) if _is_numeric(dtype) else _describe_other(name, frame[name])
        for name, dtype in frame.dtypes.items()
    ]
    values = _values(frame, columns)
    if screen:
        numbers = pd.DataFrame(values, frame.index, frame.columns, copy=False)
        found = warn_of_far_values(numbers.loc[:, [c.kind == "number" for c in columns]])
        columns = [
            c.model_copy(update={"stand_ins": tuple(map(tuple, found.get(c.name, ())))})
            for c in columns
        ]
    low, high = _extremes(_with_stand_ins(values, columns))
    far = np.flatnonzero((high > low) & (np.abs(low) > _FAR_FROM_ZERO * (high - low)))
    for position in far:
        columns[position] = columns[position].model_copy(update={"origin": float(low[position])})
    for position in np.flatnonzero(np.isnan(low)):
        columns[position] = columns[position].model_copy(update={"empty": True})
    return columns


def encode(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Raw float32 features (rows, columns) of a frame that holds these columns in this order."""
    values = _with_stand_ins(_values(frame, columns), columns)
    origins = np.array([column.origin for column in columns])
    return np.ascontiguousarray(values - origins if origins.any() else values, dtype=np.float32)


def varies(raw: np.ndarray) -> np.ndarray:
    """Which columns of raw features hold more than one value."""
    low, high = _extremes(raw)
    return high > low


def _with_stand_ins(values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    if any(column.stand_ins for column in columns):
        values = values.copy()  # it may be a view of the user's table
    for cells, column in zip(values.T, columns, strict=True):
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


def _describe_other(name: str, series: pd.Series) -> Column:
    series = _typed(series)
    if series.dtype.kind == "O" and not isinstance(series.dtype, pd.CategoricalDtype):
        series = RawColumn.of(series).values('If it holds categories, use astype("category").')
    if _is_numeric(series.dtype):
        return Column(name=name)
    if series.dtype.kind == "M":
        return Column(name=name, kind="date")
    return Column(name=name, kind="category", categories=_categories(name, series))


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


def _categories(name: str, series: pd.Series) -> tuple[str, ...]:
    """One spelling of each category, in alphabetical order."""
    counts = series.value_counts()
    counts = counts[counts > 0]
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(counts):,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Leave it out, or merge its categories into fewer."
        )
    spellings: dict[str, str] = {}  # commonest first
    for value in counts.index:
        spellings.setdefault(fold(value), label(value))
    spellings.pop("", None)
    if len(spellings) > CODED_CATEGORIES:
        warnings.warn(
            f"Column {name!r} has {len(spellings):,} categories. The commonest "
            f"{CODED_CATEGORIES} are told apart, and the rest count as one.",
            InputWarning,
            stacklevel=2,
        )
    return tuple(spellings[key] for key in sorted(list(spellings)[:CODED_CATEGORIES]))


def _values(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Float64 numbers, days and category codes, checked to fit float32."""
    if all(map(_is_numeric, frame.dtypes)) and all(c.kind == "number" for c in columns):
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = np.empty(frame.shape, order="F")
        for position, column in enumerate(columns):
            values[:, position] = _column_values(frame.iloc[:, position], column)
    too_large = (values > _FLOAT32_MAX) | (values < -_FLOAT32_MAX)
    if too_large.any():
        row, position = np.argwhere(too_large)[0]
        value = values[row, position]
        fault = "infinity" if np.isinf(value) else f"{value:g}, which is too large for float32,"
        raise InputError(
            f"Column {columns[position].name!r} holds {fault} in row {frame.index[row]}. "
            "Put a finite number there, or leave it empty (NaN)."
        )
    return values


def _column_values(series: pd.Series, column: Column) -> np.ndarray:
    if column.kind == "category":
        return _codes(series, column.categories)
    if column.empty and not _is_numeric(series.dtype):
        return np.full(len(series), np.nan)
    series = _typed(series)
    if column.kind == "date":
        times = series if series.dtype.kind == "M" else RawColumn.of(series).dates()
        series = (pd.to_datetime(times, utc=True) - _EPOCH) / pd.Timedelta(days=1)
    elif not _is_numeric(series.dtype):
        series = RawColumn.of(series).numbers()
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def _codes(series: pd.Series, categories: Sequence[str]) -> np.ndarray:
    if not isinstance(series.dtype, pd.CategoricalDtype):
        series = RawColumn.of(series).categories(categories)
    exact = {fold(category): code for code, category in enumerate(categories)} | {"": np.nan}
    as_numbers = {_as_number(key): code for key, code in exact.items()}
    keys = map(fold, series.cat.categories)
    codes = [exact.get(key, as_numbers.get(_as_number(key), UNSEEN)) for key in keys]
    return np.array([*codes, np.nan])[series.cat.codes]  # a missing value has the code -1


def _as_number(code: str) -> str:
    """A spreadsheet turns the code 007 into 7, and a gap in its column turns that into 7.0."""
    digits = code.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else code
