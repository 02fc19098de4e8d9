"""The time of each row, from one column or from a date column and a time-of-day column."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from configs.errors import InputError, listing
from features.tables.column import RawColumn
from features.tables.reader import Table

_DAY = pd.Timedelta(days=1)
_CLOCK_DAY = pd.Timestamp(0)  # on which a time with no date falls
_CLOCK_SPELLINGS = (  # alone in a column these would be numbers or dates
    (r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
    (r"^(\d\d?)h(\d\d)$", r"\1:\2"),
    (r"^24(:00(:00)?)$", r"23:59:59.999999"),
)


def time_columns(table: Table, names: str | Sequence[str]) -> list[str]:
    """One or two columns, as the table spells them. "Date,Time" names two."""
    names = [names] if isinstance(names, str) else list(names)
    if len(names) == 1 and names[0] not in table:
        parts = re.split(r"[,+]", names[0])
        names = parts if len(parts) > 1 else names
    if len(names) > 2:
        raise InputError(f"--time takes one column, or a date and a time; not {listing(names)}.")
    return list(dict.fromkeys(table[name].name for name in names))


def read_times(table: Table, names: str | Sequence[str]) -> pd.Series:
    """Dates, or numbers if that is what a single column holds."""
    columns = [table[name] for name in time_columns(table, names)]
    if len(columns) == 2:
        if _looks_like_clock(columns[0]) and not _looks_like_clock(columns[1]):
            columns.reverse()
        days = columns[0].dates().dt.floor("D")
        return (days + _time_of_day(columns[1])).rename(" ".join(c.name for c in columns))
    times = columns[0].values()
    if isinstance(times.dtype, pd.CategoricalDtype):  # 001, 002 and so on, or else an error by row
        is_count = times.cat.categories.astype(str).str.isdecimal().all()
        return columns[0].numbers() if is_count else columns[0].dates()
    return times


def _looks_like_clock(column: RawColumn) -> bool:
    text = column.text().head(1000)
    return bool(text[text != ""].str.match(r"\d\d?(:\d\d|$|\.\d\d\.00$)").all())


def _time_of_day(column: RawColumn) -> pd.Series:
    """From a clock time, a whole hour, or a spreadsheet's fraction of a day."""
    text = column.text()
    if text.str.fullmatch(r"\d?\d?|[01][.,]\d+|\d\d?\.0").all():
        numbers = column.numbers()
        if numbers.max() <= 24 and not np.any(numbers % 1 > 0):
            return pd.to_timedelta(numbers, "h")
        if numbers.max() <= 1:
            return (numbers * _DAY).dt.round("s")
    cells = pa.chunked_array([pa.array(text)]).cast(pa.string())
    for pattern, replacement in _CLOCK_SPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    wrong = (text != "") & ~np.asarray(pc.match_substring(cells, ":"))
    column.refuse(wrong.to_numpy(), "is not a time of day", "Write it like 18:00.")
    times = replace(column, cells=cells).dates()
    since_midnight = times - _CLOCK_DAY
    # An offset may carry a bare time into the day before or after; a full date is dropped.
    return since_midnight.where(since_midnight.abs() < 2 * _DAY, times - times.dt.floor("D"))
