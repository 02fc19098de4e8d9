"""`read_table`: CSV, TSV, Excel or Parquet, told apart by content and not by name."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from configs.errors import InputError
from features.files import reading
from features.names import Names
from features.tables.column import RawColumn
from features.tables.delimited import read_delimited
from features.tables.grid import UNNAMED, Grid, column_names
from features.tables.notation import Notation
from features.tables.parquet import read_parquet
from features.tables.rows import data_rows, is_blank
from features.tables.workbook import read_workbook

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")


class Table:
    """Columns by name, whatever its case or padding. A fault in one matters only if it is read."""

    def __init__(self, path: Path, grid: Grid, earlier: Notation | None = None) -> None:
        names = column_names(path, grid.header)
        kept = data_rows(path, grid)

        def data(cells: pa.ChunkedArray) -> pa.ChunkedArray:
            return cells if kept.all() else cells.filter(kept)

        self.path = path
        self.rows = pd.Index(grid.rows[kept])
        columns = {
            name: data(cells)
            for name, cells in zip(names, grid.columns, strict=True)
            if not (name.startswith(UNNAMED) and is_blank(cells).all())
        }
        self.names = list(columns)
        self.notation = Notation.of(list(columns.values()), grid.separator, earlier)
        listed = Names(columns)
        index = {name: data(c) for name, c in grid.index.items() if listed.find(name) is None}
        self.index_names = list(index)  # Parquet's row labels, which are no inputs
        self._columns = columns | index
        self._stored = {names[position]: data(cells) for position, cells in grid.stored.items()}
        self._faults = {names[position]: fault for position, fault in grid.faults.items()}
        self._known = Names(self._columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return self._known.find(name) is not None

    def __getitem__(self, name: str) -> RawColumn:
        position = self._known.require(name, f"{self.path} has no column {name!r}.")
        name = list(self._columns)[position]
        if name in self._faults:
            raise InputError(f"{self.path}, column {name!r}, {self._faults[name]}")
        cells, stored = self._columns[name], self._stored.get(name)
        return RawColumn(name, cells, self.rows, self.notation, str(self.path), stored)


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
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(path, sheet)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return read_parquet(path)
    if start.startswith((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise InputError(f"{path} is compressed. Unpack it first.")
    return read_delimited(path)
