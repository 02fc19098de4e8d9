"""`read_table`: CSV, TSV, Excel or Parquet, told apart by content and not by name."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from configs.errors import InputError
from features.files import reading
from features.names import Names
from features.tables.asides import data_rows, is_blank
from features.tables.column import RawColumn
from features.tables.delimited import read_delimited
from features.tables.grid import UNNAMED, Grid, check_size, column_names
from features.tables.notation import Notation

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".parquet")


class Table:
    """Columns by name, whatever its case or padding. A fault in one matters only if it is read."""

    def __init__(self, path: Path, grid: Grid, earlier: Notation | None = None) -> None:
        columns = dict(zip(column_names(path, grid.header), grid.columns, strict=True))
        kept = data_rows(path, grid)
        self.path = path
        self.rows = pd.Index(grid.rows[kept])
        self._columns = {
            name: cells if kept.all() else cells.filter(kept)
            for name, cells in columns.items()
            if not (name.startswith(UNNAMED) and is_blank(cells).all())
        }
        self.names = list(self._columns)
        self.notation = Notation.of(list(self._columns.values()), grid.separator, earlier)
        self._known = Names(self.names)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return self._known.find(name) is not None

    def __getitem__(self, name: str) -> RawColumn:
        name = self.names[self._known.require(name, f"{self.path} has no column {name!r}.")]
        return RawColumn(name, self._columns[name], self.rows, self.notation, str(self.path))


def read_table(
    path: str | Path, like: Notation | None = None, sheet: str = "", missing: Iterable[str] = ()
) -> Table:
    """The table in a file, from the sheet of this name if it is a workbook that has one.

    `like`, an earlier table's notation, settles what this one leaves open. Cells that equal
    a code in `missing`, or one of the earlier table's, are empty.
    """
    path, like = Path(path), like or Notation()
    like = like.model_copy(update={"missing": tuple(dict.fromkeys([*like.missing, *missing]))})
    with reading(path):
        table = Table(path, _read_grid(path, sheet), like)
    if not len(table):
        raise InputError(f"{path} has column names but no rows. Add the data below them.")
    return table


def _read_grid(path: Path, sheet: str) -> Grid:
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"PK\x03\x04"):
        from features.tables.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(path, sheet)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if start.startswith((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise InputError(f"{path} is compressed. Unpack it first.")
    return read_delimited(path)


def _read_parquet(path: Path) -> Grid:
    try:
        with path.open("rb") as file:
            stored = parquet.ParquetFile(file)
            check_size(path, stored.metadata.num_rows, len(stored.schema_arrow))
            table = stored.read()
    except pa.ArrowException:
        raise InputError(f"{path} is damaged, or is not a Parquet file. Save it again.") from None
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    as_text = (pa.types.is_large_string, pa.types.is_string_view, pa.types.is_time)
    columns = [
        cells.cast(pa.string()) if any(test(cells.type) for test in as_text) else cells
        for cells in table.columns
    ]
    return Grid(table.column_names, columns, np.arange(1, table.num_rows + 1))
