"""CSV and its relatives to a grid of text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from configs.errors import InputError
from features.tables.asides import is_note
from features.tables.encodings import UTF_8, open_text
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

MAX_LINE = 2**22  # characters

_SEPARATORS = "\t;|,"  # a tie goes to the earlier one, since a comma may be a decimal mark
_ONE_COLUMN = "\x1f"  # a separator that never occurs
_SEPARATOR_HINT = re.compile(r'"?sep=([\t;|, ])"?\s*', re.IGNORECASE)  # a first line, for Excel


def read_delimited(path: Path) -> Grid:
    """Find the separator and the header, then read the rows below."""
    with open_text(path) as file:
        start = file.read(MAX_LINE)
        is_utf_8 = file.encoding == UTF_8
    if start.count("\0") > max(1, len(start) / 10):
        raise InputError(f"{path} is not a text file. Save it as CSV, .xlsx or Parquet.")
    separator = _separator(path, start.split("\n", HEAD_ROWS)[:HEAD_ROWS])
    lines, padded_quotes = _survey(path)
    with open_text(path) as file:
        head = list(islice(_rows(path, file, separator), HEAD_ROWS))
    number, header = head[find_header(path, head)]
    width = used_width(header)
    check_size(path, lines - number, width)
    if is_utf_8 and separator != " " and not padded_quotes and width == len(header):
        columns = _read_regular(path, separator, number, lines - number, width)
        if columns is not None and "\n" not in "".join(header):
            return Grid(header, columns, np.arange(number + 1, lines + 1), separator)
    with open_text(path) as file:
        body = (row for row in _rows(path, file, separator) if row[0] > number)
        return collect(path, header[:width], _fitted(path, body, width), separator)


def _separator(path: Path, lines: list[str]) -> str:
    if hint := _SEPARATOR_HINT.fullmatch(lines[0]):
        return hint[1]
    lines = [line.strip(" ") for line in lines if line.strip()]
    best = max(_SEPARATORS, key=lambda separator: _agreement(lines, separator))
    if _agreement(lines, best):
        return best
    return " " if path.suffix.lower() != ".csv" and _agreement(lines, " ") > 1 else _ONE_COLUMN


def _agreement(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into one and the same number of cells, two or more."""
    widths: Counter[int] = Counter()
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            if widths or len(cells) > 1:  # titles above the table have no say
                widths[len(cells)] += 1
    except csv.Error:
        pass  # reading proper says where
    uncut = widths.pop(1, 0)
    return max(widths.values()) if widths.total() >= max(uncut, 1) else 0


def _survey(path: Path) -> tuple[int, bool]:
    """The number of lines, and whether any quote follows a space, which Arrow would misread."""
    lines, padded_quotes, unfinished = 0, False, ""
    with open_text(path) as file:
        while block := file.read(MAX_LINE):
            block = unfinished + block
            if block.find("\n", 0, MAX_LINE) < 0 and len(block) >= MAX_LINE:
                raise InputError(
                    f"{path}, row {lines + 1} has over {MAX_LINE:,} characters, the limit. "
                    "Save the table with a line for each row."
                )
            lines += block.count("\n")
            check_size(path, lines - HEAD_ROWS, 1)
            padded_quotes = padded_quotes or ' "' in block
            unfinished = block[block.rfind("\n") + 1 :]
    return lines + bool(unfinished), padded_quotes


def _read_regular(
    path: Path, separator: str, skip: int, rows: int, width: int
) -> list[pa.ChunkedArray] | None:
    """The fast way, for a file with one row of `width` cells on every line. None for any other."""
    names = [str(position) for position in range(width)]
    try:
        with pa.OSFile(bytes(path)) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(column_names=names, skip_rows=skip, block_size=MAX_LINE),
                arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except pa.ArrowInvalid:
        return None
    return table.columns if table.num_rows == rows else None


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Each row with the number of the line it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and _swallowed_rows(cells, separator):
                raise csv.Error
            yield number, [] if number == 1 and _is_hint(cells, separator) else cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{path}, row {number}: a quote (") is never closed, or a cell has over '
            f"{csv.field_size_limit():,} characters. Close the quote or shorten the cell."
        ) from None


def _is_hint(cells: list[str], separator: str) -> bool:
    return bool(_SEPARATOR_HINT.fullmatch(separator.join(cells)))


def _swallowed_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines is really whole rows, taken in by a stray quote."""
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(line.count(separator) >= len(cells) - 1 for line in later_lines if line)


def _fitted(path: Path, body: Iterable[Row], width: int) -> Iterator[Row]:
    """The rows at the header's width. Any other width could mean that cells have shifted."""
    for number, cells in body:
        if len(cells) == width or (len(cells) > width and used_width(cells) <= width):
            yield number, cells[:width]
        elif len(cells) == 1 and is_note(cells[0]):
            yield number, [cells[0]] + [""] * (width - 1)
        elif count_filled(cells):
            cure = (
                "Give every column a name, and put quotes around cells that hold the separator."
                if len(cells) > width
                else "Fill in the row, leaving unknown cells empty, or delete it."
            )
            raise InputError(
                f"{path}, row {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, "
                f"but the header has {width}. {cure}"
            )
