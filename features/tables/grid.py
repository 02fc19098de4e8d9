"""Where the table lies in a file: its header, its rows, and how large it may be."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from configs.errors import InputError, listing
from features.names import label

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
HEAD_ROWS = 200  # the header is sought among this many rows
UNNAMED = "Unnamed: "  # as pandas names a column with an empty header

Row = tuple[int, list[str]]
"""A row's number in the file, from 1, and its cells."""

_BATCH_CELLS = 20_000
_VALUE = re.compile(r"[-+.]?\d[\d.,:/ -]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """The header and the cells below it, not yet read as numbers, dates or categories."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # their numbers in the file
    separator: str = ""  # none in a workbook or Parquet file
    stored: dict[int, pa.ChunkedArray] = field(default_factory=dict)
    """By position, the numbers behind a column of percentages or periods."""
    index: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    """pandas' row labels, which can be asked for by name but are not inputs."""
    faults: dict[int, str] = field(default_factory=dict)
    """By position, why a column cannot be read."""
    short_rows: Sequence[int] = ()
    """The numbers of the lines that have a single cell, which only a note may."""


def check_size(path: Path, rows: int, columns: int) -> None:
    """Refuse a table beyond the limits."""
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{path} has over {limit:,} {what}, the limit. Save a part of it.")


def count_filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def used_width(cells: Sequence[str]) -> int:
    """The length of a row without its trailing blanks."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def find_header(path: Path, head: Sequence[Row]) -> int:
    """The position of the column names among the first rows, below any title or notes."""
    filled = [count_filled(cells) for _, cells in head]
    if not any(filled):
        raise InputError(f"{path} is empty. It needs a row of column names, then the data.")
    position = filled.index(max(filled))
    if any(_VALUE.fullmatch(cell.strip()) for cell in head[position][1]):
        # The fullest row is data, so the header leaves a column unnamed or names one by a number.
        position = next(row for row, count in enumerate(filled) if 2 * count > max(filled))
    elif position and filled[position - 1] == max(filled) - 1 > 0:
        position -= not head[position - 1][1][0].strip()  # pandas gives its index no name
    number, cells = head[position]
    names = [cell.strip() for cell in cells if cell.strip()]
    if all(map(_VALUE.fullmatch, names)) and not _counts_up(names):
        raise InputError(
            f"{path}, row {number}: found {listing(names[:3])} where the column names should be. "
            "Add a row of names above the data."
        )
    return position


def column_names(path: Path, header: Sequence[str]) -> list[str]:
    """The header without padding, with a name made up for each blank."""
    names = [label(cell) or f"{UNNAMED}{position}" for position, cell in enumerate(header)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"{path} has more than one column named {listing(repeated)}. Rename them.")
    return names


def collect(path: Path, header: list[str], body: Iterator[Row], separator: str = "") -> Grid:
    """Rows as wide as the header to columns, a batch at a time to keep memory low."""
    chunks: list[list[pa.Array]] = [[] for _ in header]
    numbers: list[int] = []
    while batch := list(islice(body, max(100, _BATCH_CELLS // len(header)))):
        numbers.extend(number for number, _ in batch)
        check_size(path, len(numbers), len(header))
        columns = zip(*(cells for _, cells in batch), strict=True)
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(pa.array(cells, pa.string()))
    arrays = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    return Grid(header, arrays, np.array(numbers, dtype=np.int64), separator)


def _counts_up(names: Sequence[str]) -> bool:
    """Whether these are years, or the 0, 1, 2 that pandas writes for unnamed columns."""
    if len(names) < 2 or not all(name.isdecimal() and len(name) < 6 for name in names):
        return False
    return all(after == before + 1 for before, after in pairwise(map(int, names)))
