"""Excel workbooks to a grid of text, spelt as an unambiguous CSV would spell it."""

import re
import warnings
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import column_index_from_string

from configs.errors import InputError, InputWarning, listing
from features.names import fold, label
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

MAX_UNPACKED_BYTES = 2**31

_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')


def read_workbook(path: Path, sheet: str = "") -> Grid:
    """This sheet, or the first visible one with a table. Formulas give their saved results."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over 2 GiB, the limit. Save it as CSV.")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return _read_sheet(path, _choose_sheet(path, book, sheet))
    except (InputError, InputWarning, PermissionError):
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
        raise InputError(
            f"{path} is damaged, or is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error


def _choose_sheet(path: Path, book: Any, preferred: str) -> Any:
    for sheet in book.worksheets:
        if preferred and fold(sheet.title) == fold(preferred):
            return sheet
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = [
        sheet
        for sheet in sheets
        if sum(count_filled(cells) > 1 for _, cells in islice(_rows(sheet), HEAD_ROWS)) > 1
    ]
    if len(tables) > 1:
        warnings.warn(
            f"{path} has tables on the sheets {listing(sheet.title for sheet in tables)}. "
            "The first is read; to read another, move it to the front.",
            InputWarning,
            stacklevel=2,
        )
    return (tables or sheets)[0]


def _read_sheet(path: Path, sheet: Any) -> Grid:
    rows = _unmerged(_rows(sheet), _merges(sheet))
    head = list(islice(rows, HEAD_ROWS))
    position = find_header(path, head)
    width = used_width(head[position][1])
    check_size(path, 0, width)
    body = (  # cells cannot shift in a sheet, so whatever lies beyond the header is a note
        (number, (cells + [""] * width)[:width])
        for number, cells in chain(head[position + 1 :], rows)
        if cells
    )
    return collect(path, head[position][1][:width], body)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a wrong size
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        yield number, [_text(cell) for cell in cells]


def _merges(sheet: Any) -> dict[int, dict[int, int]]:
    """Cells merged downwards, as first row to column to last row. Streaming does not show them."""
    merges: dict[int, dict[int, int]] = {}
    with sheet._get_source() as source:
        overlap = b""
        while block := source.read(2**22):
            for letters, first, last in _MERGE.findall(overlap + block):
                column = column_index_from_string(letters.decode()) - 1
                merges.setdefault(int(first), {})[column] = int(last)
            overlap = block[-50:]
    return merges


def _unmerged(rows: Iterator[Row], merges: dict[int, dict[int, int]]) -> Iterator[Row]:
    """A cell that spans several rows belongs to each, though only the first stores it."""
    spanning: dict[int, tuple[int, str]] = {}  # column to last row and text
    for number, cells in rows:
        spanning = {column: span for column, span in spanning.items() if span[0] >= number}
        for column, (_, text) in spanning.items():
            if column < len(cells):
                cells[column] = text
            elif cells:
                cells += [""] * (column - len(cells)) + [text]
        for column, last in merges.get(number, {}).items():
            if column < len(cells):
                spanning[column] = last, cells[column]
        yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if cell.number_format.endswith("0%"):
        return f"{_number(round(value * 100, 12))}%"
    if set(cell.number_format) == {"0"}:  # the way to show an ID with its leading zeros
        return _number(value).zfill(len(cell.number_format))
    return _number(value)


def _number(value: float) -> str:
    """Never with exactly three decimals, which could be taken for a thousands group."""
    text = label(value)
    return f"{text}0" if text[-4:-3] == "." and text[-3:].isdigit() else text
