"""Which rows are data, and which are blanks, notes, units, a repeated header or totals."""

import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from configs.errors import InputError, InputWarning
from features.names import fold
from features.tables import numbers
from features.tables.grid import Grid

_FENCE = r"^\s*```\w*\s*$"
_MARKED = r"(?i)^\s*([#*]+(\D|$)|(source|note)s? ?:)"
_SENTENCE = r"^\s*\S+ +\S+ +\S+ +\S"
_CODE = r"(?i)^\s*(\S*\d\S*( \S*\d\S*| [ap]m)*|n/?a|-)?\s*$"  # a number, a time or an id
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
    if grid.short_rows and len(short := np.intersect1d(grid.rows[kept], grid.short_rows)):
        raise InputError(
            f"{path}, row {short[0]} has 1 cell, but the header has {len(grid.header)}. Fill in "
            "the row, leaving unknown cells empty, or delete it."
        )
    return kept


def is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    if cells.type != pa.string():
        return np.asarray(cells.is_null())
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True))


def _notes(grid: Grid, kept: np.ndarray) -> np.ndarray:
    """Rows with a remark in their first cell alone, which is unlike anything else in its column.

    In a column of free text, such a row is a text whose other cells are not known yet.
    """
    first, *others = grid.columns
    if not others or first.type != pa.string():
        return np.empty(0, dtype=int)
    remark = f"{_FENCE}|{_MARKED}|{_SENTENCE}"
    alone = np.flatnonzero(kept & numbers.matches(first, remark))
    for cells in others:
        if len(alone):
            alone = alone[is_blank(cells.take(alone))]
    if not len(alone):
        return alone
    data = np.setdiff1d(np.flatnonzero(kept), alone)
    remarks, usual = first.take(alone), first.take(data)
    is_note = numbers.matches(remarks, _FENCE)
    if len(data) and not numbers.matches(usual, remark).any():
        is_last = alone > data[-1]
        is_apart = grid.rows[alone[is_last.argmax()]] > grid.rows[data[-1]] + 1  # by a blank row
        is_short = np.isin(grid.rows[alone], grid.short_rows)
        is_marked = (is_last | is_short) & numbers.matches(remarks, _MARKED)
        is_note = is_note | is_marked | (is_last & is_apart)
        is_note |= numbers.matches(usual, _CODE).all()
    return alone[is_note]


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
        is_among_codes = numbers.matches(cells.take(rows[:end]), _CODE).all()
    if end == len(rows) or is_among_codes:
        return rows[end:]
    # Among words it may be a firm's name or a rating, so the figures must show it.
    is_shown = any(_adds_up(cells, rows[:end], rows[end:]) for cells in grid.columns)
    return rows[end:] if is_shown else rows[:0]


def _adds_up(cells: pa.ChunkedArray, above: np.ndarray, closing: np.ndarray) -> bool:
    """Whether a closing cell is the sum or the mean of those above it."""
    if cells.type != pa.string():
        return False
    cells = pc.utf8_trim(cells, "$€£¥₹% ")
    for mark in ".,":
        values = numbers.parse(pc.if_else(numbers.fits(cells, mark), cells, None), mark)
        known = values[above][np.isfinite(values[above])]
        if len(set(known)) > 1:
            expected = np.array([[known.sum()], [known.mean()]])
            if (np.abs(values[closing] - expected) <= 0.02 * known.std()).any():
                return True
    return False
