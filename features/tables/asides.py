"""Rows among the data that are not data: blanks, notes, units, a repeated header and totals."""

import re
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from configs.errors import InputWarning
from features.names import fold
from features.tables import numbers
from features.tables.grid import Grid

_NOTE = r"(?i)^\s*(```|[#*]+(\D|$)|(source|note)s? ?:|\S+ +\S+ +\S+ +\S)"  # a mark, or a sentence
# Letters and signs with at most a one-digit power, as in kg/m3 or s^-1; or anything in brackets.
_UNIT = r"^\s*([(\[].{0,20}[)\]]|(1/)?([\pL°%‰$€£¥/*·.: ^²³⁻¹-]{1,12}[1-4]?){1,3})\s*$"
_NOT_UNITS = {"na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "unknown", ".", "nd"}
_NOT_UNITS |= {"true", "false", "inf", "-inf"}
_SAMPLE = 50
_SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean"}


def data_rows(path: Path, grid: Grid) -> np.ndarray:
    """Which rows hold data. Any other that is not blank draws a warning."""
    kept = np.zeros(len(grid.rows), dtype=bool)
    for cells in grid.columns:
        if not kept.all():
            kept |= ~is_blank(cells)
    for find, what in (
        (_notes, "is a note"),
        (_repeated_headers, "repeats the column names"),
        (_units, "holds units"),
        (_totals, "sums up the others"),
    ):
        if len(found := find(grid, kept)):
            kept[found] = False
            more = f", with {len(found) - 1:,} more like it" if len(found) > 1 else ""
            message = f"{path}, row {grid.rows[found[0]]} {what}, so it is left out{more}."
            warnings.warn(message, InputWarning, stacklevel=2)
    return kept


def is_note(text: str) -> bool:
    """Whether a cell that stands alone in its row is a remark, not the start of a cut-off row."""
    return bool(re.match(_NOTE, text))


def is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    if cells.type != pa.string():
        return np.asarray(cells.is_null())
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True))


def _notes(grid: Grid, kept: np.ndarray) -> np.ndarray:
    first, *others = grid.columns
    if not others or first.type != pa.string():
        return np.empty(0, dtype=int)
    found = np.flatnonzero(kept & numbers.matches(first, _NOTE))
    for cells in others:
        if len(found):
            found = found[is_blank(cells.take(found))]
    return found


def _repeated_headers(grid: Grid, kept: np.ndarray) -> np.ndarray:
    """Files joined end to end keep each one's header, and perhaps its byte-order mark."""
    if any(cells.type != pa.string() for cells in grid.columns):
        return np.empty(0, dtype=int)
    same = kept.copy()
    for name, cells in zip(grid.header, grid.columns, strict=True):
        if same.any():
            trimmed = pc.utf8_trim(cells, ' "\ufeff').fill_null("")
            same &= np.asarray(pc.equal(trimmed, name.strip(' "')))
    return np.flatnonzero(same)


def _units(grid: Grid, kept: np.ndarray) -> np.ndarray:
    """The first row, if it has units over columns of numbers and nothing like data elsewhere."""
    rows, nothing = np.flatnonzero(kept)[:_SAMPLE], np.empty(0, dtype=int)
    if len(rows) < 3 or any(cells.type != pa.string() for cells in grid.columns):
        return nothing
    units = words = 0
    for cells in grid.columns:
        first = cells[rows[0]].as_py().strip()
        if not first:
            continue
        if fold(first) in _NOT_UNITS or not numbers.matches(pa.chunked_array([[first]]), _UNIT)[0]:
            return nothing
        below = pc.utf8_trim_whitespace(cells.take(rows[1:]))
        recurs = pc.any(pc.equal(below, first)).as_py()
        if numbers.matches(below, r"^[-+(]?[.,]?\d").sum() > np.sum(~is_blank(below)) / 2:
            units += not recurs and first != "-"
            words += recurs and first != "-"
        elif first != "-" and first[0] not in "([":
            words += 1  # perhaps a category, in a row that has a stray word
    only_dashes = all(cells[rows[0]].as_py().strip() in ("", "-") for cells in grid.columns)
    return rows[:1] if units > words or only_dashes else nothing


def _totals(grid: Grid, kept: np.ndarray) -> np.ndarray:
    """The closing rows that start with a word like "Total" which no other row starts with."""
    rows = np.flatnonzero(kept)
    end = len(rows)
    while end > max(2, len(rows) - len(_SUMMARIES)):
        last = int(rows[end - 1])
        cells = next(cells for cells in grid.columns if not is_blank(cells[last : last + 1])[0])
        word = cells[last].as_py()
        is_summary = isinstance(word, str) and fold(word).rstrip(":") in _SUMMARIES
        if not is_summary or pc.sum(pc.equal(cells, word)).as_py() > 1:
            break
        end -= 1
    return rows[end:]
