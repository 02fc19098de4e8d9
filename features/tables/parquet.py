"""Parquet files to a grid, with what pandas keeps in their metadata."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from configs.errors import InputError
from features.tables.grid import Grid, check_size

_UNNAMED_INDEX = "__index_level_"
_AS_TEXT = (pa.types.is_large_string, pa.types.is_string_view, pa.types.is_time)


def read_parquet(path: Path) -> Grid:
    try:
        with path.open("rb") as file:
            stored = parquet.ParquetFile(file)
            check_size(path, stored.metadata.num_rows, len(stored.schema_arrow))
            table = stored.read()
        return _as_grid(table)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged, or is not a Parquet file. Save it again.") from None


def _as_grid(table: pa.Table) -> Grid:
    grid = Grid([], [], np.arange(1, table.num_rows + 1), index=_range_index(table))
    for field, cells in zip(table.schema, table.columns, strict=True):
        counts = None
        if frequency := _period(field):
            counts = cells.cast(pa.int64())
            ordinals = np.asarray(counts.fill_null(pd.NaT.value))
            starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp()
            cells = pa.chunked_array([pa.array(starts)])
        elif any(test(cells.type) for test in _AS_TEXT):
            cells = cells.cast(pa.string())
        if field.name.startswith(_UNNAMED_INDEX):
            grid.index.setdefault("index", cells)
            continue
        if counts is not None:
            grid.stored[len(grid.columns)] = counts
        grid.header.append(field.name)
        grid.columns.append(cells)
    return grid


def _period(field: pa.Field) -> str | None:
    """The frequency of a column of periods. Arrow knows their type only once pandas has used it."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return getattr(field.type, "freq", None)


def _range_index(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """pandas stores consecutive row labels as their ends alone."""
    found = {}
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict):
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == table.num_rows:  # another program may have filtered the rows since
                values = np.arange(labels.start, labels.stop, labels.step)
                found[str(index["name"] or "index")] = pa.chunked_array([values])
    return found
