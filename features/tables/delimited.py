"""CSV and its relatives to a grid of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from configs.errors import InputError
from features.tables.grid import (
    HEAD_ROWS,
    Grid,
    Row,
    check_size,
    collect,
    count_filled,
    find_header,
    used_width,
)
from features.text import read_text

MAX_BYTES = 2**32
MAX_LINE = 2**22  # bytes

_SEPARATORS = "\t;|,"  # a tie goes to the earlier one, since a comma may be a decimal mark
_ONE_COLUMN = "\x1f"  # a separator that never occurs
_SEPARATOR_HINT = re.compile(r'"?sep=([\t;|, ])"?\s*', re.IGNORECASE)  # a first line, for Excel


def read_delimited(path: Path) -> Grid:
    """Find the separator and the header, then read the rows below."""
    content = read_text(path, MAX_BYTES, "Save a part of it, or save it as Parquet.").encode()
    lines = content.count(b"\n") + (not content.endswith(b"\n"))
    check_size(path, lines - HEAD_ROWS, 1)
    separator = _separator(path, list(islice(_lines(path, content), HEAD_ROWS)))
    head = list(islice(_rows(path, content, separator), HEAD_ROWS))
    number, header = head[find_header(path, head)]
    width = used_width(header)
    check_size(path, lines - number, width)
    # Arrow would keep the quotes of a cell that starts with a space.
    if separator != " " and b' "' not in content and width == len(header):
        columns = _read_regular(content, separator, number, lines - number, width)
        if columns is not None and "\n" not in "".join(header):
            return Grid(header, columns, np.arange(number + 1, lines + 1), separator)
    body = (row for row in _rows(path, content, separator) if row[0] > number)
    short_rows: list[int] = []
    grid = collect(path, header[:width], _fitted(path, body, width, short_rows), separator)
    return replace(grid, short_rows=short_rows)


def _separator(path: Path, lines: list[str]) -> str:
    if lines and (hint := _SEPARATOR_HINT.fullmatch(lines[0])):
        return hint[1]
    lines = [line.strip(" \n") for line in lines if line.strip()]
    best = max(_SEPARATORS, key=lambda separator: _agreement(lines, separator))
    if _agreement(lines, best):
        return best
    return " " if path.suffix.lower() != ".csv" and _agreement(lines, " ") > 1 else _ONE_COLUMN


def _agreement(lines: list[str], separator: str) -> int:
    """How many lines this separator cuts into rows of one and the same width, two or more."""
    widths: Counter[int] = Counter()
    reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if widths or len(cells) > 1:  # titles above the table have no say
                widths[len(cells)] += reader.line_num - done if len(cells) > 1 else 1
            done = reader.line_num
    except csv.Error:
        pass  # reading proper says where
    uncut = widths.pop(1, 0)
    is_table = widths.total() >= max(uncut, min(2, len(lines)), 1)
    return max(widths.values()) if is_table else 0


def _lines(path: Path, content: bytes) -> Iterator[str]:
    for number, line in enumerate(io.BytesIO(content), start=1):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{path}, row {number} has over {MAX_LINE:,} bytes, the limit. "
                "Save the table with a line for each row."
            )
        yield line.decode()


def _read_regular(
    content: bytes, separator: str, skip: int, rows: int, width: int
) -> list[pa.ChunkedArray] | None:
    """The fast way, for a file with one row of `width` cells on every line. None for any other."""
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, skip_rows=skip, block_size=MAX_LINE),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if table.num_rows == rows else None


def _rows(path: Path, content: bytes, separator: str) -> Iterator[Row]:
    """Each row with the number of the line it starts on."""
    lines, again = tee(_lines(path, content))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            own = list(islice(again, reader.line_num + 1 - number))
            if len(own) > 1:  # a stray quote would take in whole rows, and not close as CSV's do
                next(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, [] if number == 1 and _is_hint(cells, separator) else cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{path}, row {number}: a quote (") is never closed, or a cell has over '
            f"{csv.field_size_limit():,} characters. Close the quote or shorten the cell."
        ) from None


def _is_hint(cells: list[str], separator: str) -> bool:
    return bool(_SEPARATOR_HINT.fullmatch(separator.join(cells)))


def _fitted(path: Path, body: Iterable[Row], width: int, short_rows: list[int]) -> Iterator[Row]:
    """The rows at the header's width. Any other width could mean that cells have shifted."""
    for number, cells in body:
        if len(cells) == width or (len(cells) > width and used_width(cells) <= width):
            yield number, cells[:width]
        elif len(cells) == 1:
            short_rows.append(number)
            yield number, [cells[0]] + [""] * (width - 1)
        elif count_filled(cells):
            cure = (
                "Give every column a name, and put quotes around cells that hold the separator."
                if len(cells) > width
                else "Fill in the row, leaving unknown cells empty, or delete it."
            )
            raise InputError(
                f"{path}, row {number} has {len(cells)} cells, but the header has {width}. {cure}"
            )
