"""What users pass as X, as pandas frames whose rows line up."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from configs.errors import InputError, listing
from features.layout import SourceLayout
from features.names import Names


def to_pandas(data: Any) -> Any:
    """Any library's data frame or series as pandas', also inside a dict. The rest is unchanged."""
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray):
        return data
    if isinstance(data, Mapping):
        return {name: to_pandas(part) for name, part in data.items()}
    import narwhals as nw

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
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    return table if names == labels else table.set_axis(names, axis="columns")


def by_position(frame: pd.DataFrame, names: list[str], subject: str) -> pd.DataFrame:
    if frame.shape[1] != len(names):
        raise InputError(
            f"{subject} has {frame.shape[1]} features, but the model is expecting "
            f"{len(names)} features as input."
        )
    return frame.set_axis(names, axis="columns")


def select(frame: pd.DataFrame, sources: Iterable[SourceLayout]) -> pd.DataFrame:
    return frame.take(positions_in(frame, sources), axis=1)


def positions_in(frame: pd.DataFrame, sources: Iterable[SourceLayout]) -> list[int]:
    """Those of the columns that these sources read, in their order."""
    present = Names(frame.columns.tolist())
    return [
        present.require(
            name,
            f"Column {name!r} of source {source.name!r} is absent. "
            "Add it, with empty cells if its values are unknown.",
        )
        for source in sources
        for name in source.input_names
    ]


def is_labelled(part: Any) -> bool:
    return isinstance(part, pd.DataFrame) and not isinstance(part.columns, pd.RangeIndex)


def lined_up(X: Mapping[Any, Any]) -> dict[str, Any]:
    """The parts of a dict that are not None, with their rows in one order."""
    parts = {str(name): part for name, part in X.items() if part is not None}
    lengths = {name: _length(part) for name, part in parts.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name!r} has {rows}" for name, rows in lengths.items())
        raise InputError(f"Every source needs the same number of rows, but {found}.")
    return {name: aligned(part, parts, f"Source {name!r}") for name, part in parts.items()}


def row_index(X: Any) -> pd.Index:
    """The index of a table, or of a dict's first part that has one; else the rows' numbers."""
    if (index := _own_index(X)) is not None:
        return index
    return pd.RangeIndex(
        max(map(_length, X.values() if isinstance(X, Mapping) else [X]), default=0)
    )


def aligned(values: Any, X: Any, subject: str) -> Any:
    """`values` in the order of X's rows, where it has their index in another order.

    Anything with no index, or with an unrelated one, goes by position.
    """
    ours, theirs = _own_index(X), _own_index(values)
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return values
    if ours.nlevels != theirs.nlevels or not (shared := theirs.isin(ours)).any():
        return values
    if unshared := [*theirs[~shared][:1], *ours[~ours.isin(theirs)][:1]]:
        if theirs.inferred_type != "string":  # numbers and dates are often shifted on purpose
            return values
        raise InputError(
            f"{subject} and the other inputs have different rows: {unshared[0]!r} is in one index "
            "only. Give them one index with `.reindex(X.index)`."
        )
    # 0, 1, 2 may be the rows' names, or what a reset after shuffling left.
    if not theirs.is_unique or any(i.equals(pd.RangeIndex(len(i))) for i in (ours, theirs)):
        raise InputError(
            f"{subject} has the same index as the other inputs, in another order, so its rows "
            "could match by index or by position. For the first, put it in their order with "
            "`.reindex(X.index)`; for the second, pass `.to_numpy()`."
        )
    return values.reindex(ours)


def _own_index(data: Any) -> pd.Index | None:
    parts = data.values() if isinstance(data, Mapping) else [data]
    return next((part.index for part in parts if isinstance(part, pd.DataFrame | pd.Series)), None)


def _length(part: Any) -> int:
    return len(part) if isinstance(part, Sized) and getattr(part, "ndim", None) != 0 else 0
