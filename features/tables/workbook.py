"""Workbooks (.xlsx, .xls, .ods) to a grid of text, spelt as an unambiguous CSV would spell it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from configs.errors import InputError, InputWarning, listing
from features.names import fold, label
from features.tables.archive import Archive, Details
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


@dataclass
class _Sheet:
    name: str
    values: list[list[Any]]  # from A1
    details: Details

    @classmethod
    def load(cls, book: CalamineWorkbook, archive: Archive | None, name: str) -> "_Sheet":
        details = archive.details(name) if archive else Details()
        sheet = book.get_sheet_by_name(name)
        values = sheet.to_python(skip_empty_area=False)
        for (number, column), error in details.errors.items():
            if number <= len(values) and column < len(values[0]):
                values[number - 1][column] = error
        # A cell that spans several rows belongs to each, though only the first stores it.
        merges = [(at, top + 1, end + 1) for (top, at), (end, _) in sheet.merged_cell_ranges or ()]
        for column, first, last in merges + details.merges:
            for row in range(first, min(last, len(values))):
                values[row][column : column + 1] = values[first - 1][column : column + 1]
                if code := details.formats.get((first, column)):
                    details.formats[row + 1, column] = code
        return cls(name, values, details)

    def rows(self, start: int = 0, width: int | None = None) -> Iterator[Row]:
        formats = self.details.formats
        for number, cells in enumerate(islice(self.values, start, None), start + 1):
            shown = (_text(v, formats.get((number, at))) for at, v in enumerate(cells[:width]))
            yield number, list(shown)

    def holds_table(self) -> bool:
        return sum(count_filled(cells) > 1 for _, cells in islice(self.rows(), HEAD_ROWS)) > 1

    def names(self) -> set[str]:
        fullest = max((cells for _, cells in islice(self.rows(), HEAD_ROWS)), key=count_filled)
        return {fold(cell) for cell in fullest if cell.strip()}


def read_workbook(path: Path, sheet: str = "") -> Grid:
    """This sheet, or the first visible one with a table. Formulas give their saved results."""
    with path.open("rb") as file:
        try:
            archive = Archive(path, ZipFile(file)) if file.read(2) == b"PK" else None
            file.seek(0)
            chosen = _choose_sheet(path, CalamineWorkbook.from_filelike(file), archive, sheet)
        except (InputError, InputWarning, KeyboardInterrupt, MemoryError):
            raise
        except BaseException as error:  # a panic in calamine is no Exception
            raise InputError(
                f"{path} is damaged or encrypted, or is not an Excel workbook. "
                "Save it again as .xlsx or CSV."
            ) from error
    return _as_grid(path, chosen)


def _choose_sheet(
    path: Path, book: CalamineWorkbook, archive: Archive | None, preferred: str
) -> _Sheet:
    listed = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    for each in listed:
        if preferred and fold(each.name) == fold(preferred):
            return _Sheet.load(book, archive, each.name)
    visible = (each.name for each in listed if each.visible == SheetVisibleEnum.Visible)
    sheets = [_Sheet.load(book, archive, name) for name in visible]
    tables = [sheet for sheet in sheets if sheet.holds_table()]
    if alike := [each.name for each in tables[1:] if each.names() == tables[0].names()]:
        raise InputError(
            f"{path} has the same columns on the sheets {listing([tables[0].name, *alike])}. "
            "Put all the rows on one sheet, or hide the sheets that are not to be read."
        )
    if len(tables) > 1:
        warnings.warn(
            f"{path} has tables on the sheets {listing(sheet.name for sheet in tables)}. "
            "The first is read; to read another, move it to the front.",
            InputWarning,
            stacklevel=2,
        )
    return (tables or sheets)[0]


def _as_grid(path: Path, sheet: _Sheet) -> Grid:
    head = list(islice(sheet.rows(), HEAD_ROWS))
    top, header = head[find_header(path, head)]
    width = used_width(header)  # cells cannot shift in a sheet, so what lies beyond is a note
    check_size(path, 0, width)
    faults = {
        at: f"row {row}: the formula has no saved result. Open the workbook in a spreadsheet "
        "program, have it recalculate, and save it."
        for row, at in reversed(sheet.details.unsaved)
        if row > top and at < width and header[at].strip()
    }
    grid = collect(path, header[:width], sheet.rows(top, width))
    percentages = {at for (_, at), code in sheet.details.formats.items() if code.endswith("%")}
    fractions = {
        at: pa.chunked_array([[_text(row[at]) for row in sheet.values[top:]]], pa.string())
        for at in percentages
        if at < width
    }
    return replace(grid, stored=fractions, faults=faults)


def _text(value: Any, number_format: str | None = None) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif type(value) is date:
        value = datetime.combine(value, time())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if number_format is None:
        return _number(value)
    if number_format.endswith("%"):
        return f"{_number(round(value * 100, 12))}%"
    return _number(value).zfill(len(number_format))


def _number(value: float) -> str:
    """Never with exactly three decimals, which could be taken for a thousands group."""
    text = label(value)
    return f"{text}0" if text[-4:-3] == "." and text[-3:].isdigit() else text
