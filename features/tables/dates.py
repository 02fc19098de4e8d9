"""Dates as people write them: any order, month names, times of day and offsets."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
# Hours ahead of UTC, for the logs that show a change of clocks by their zone's name.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "wet": 0, "west": 1, "cet": 1, "cest": 2}
_ZONES |= {"mez": 1, "mesz": 2, "eet": 2, "eest": 3, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_DAY_AND_TIME = (
    r"^(?P<day>.*?)(?:(?:^|t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[ap]m)? ?"
    rf"(?P<zone>{'|'.join(_ZONES)})?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[01]\d):?(?P<zone_minute>[0-5]\d)?)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/]|\.(?=\d\d?\.))(\d\d?)(?:[-/.](\d\d?))?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = "[-/., ]{1,2}"
_NAMED_MONTH = (
    re.compile(rf"{_DAY}(?:{_GAP})?{_MONTH}(?:{_GAP})?{_YEAR}"),
    re.compile(rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}"),
    re.compile(rf"{_MONTH}{_GAP}(?P<year>\d{{4}})"),
    re.compile(rf"(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}"),
)
_LONGEST = 40  # characters in a date without its time
_LONGEST_RUN = 12  # years by which a run may reach back past a century ago, as the oldest people do

_Day = tuple[str, str | int, str | int]
"""The year as written, the month and the day."""


def readings(cells: pa.ChunkedArray, near: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Lower-case cells as UTC times if the day comes first, and if the month does.

    A cell that is no date under a reading is NaT there. A time alone falls on 1970-01-01.
    Years of two digits fall in the century around the year `near`, or else in the past.
    """
    parts = pc.extract_regex(cells.fill_null("?"), _DAY_AND_TIME).combine_chunks()
    days = pc.struct_field(parts, "day").fill_null("?").dictionary_encode()
    found = [day for text in days.dictionary.to_pylist() for day in _day(text)]
    short = {int(day[0]) for day in found if day and len(day[0]) == 2}
    latest = _latest_year(short) if near is None else near + 49
    both = np.array([day and _date(*day, latest) for day in found], dtype="datetime64[D]")
    times = both.reshape(-1, 2)[np.asarray(days.indices)] + _time_of_day(parts)[:, None]
    return times[:, 0], times[:, 1]


def evident_day_first(cells: pa.ChunkedArray) -> bool | None:
    """Whether the day comes first, if some cells show it and none says otherwise."""
    day_first, month_first = (~np.isnat(times) for times in readings(cells))
    for_day, for_month = (day_first & ~month_first).any(), (month_first & ~day_first).any()
    return bool(for_day) if for_day != for_month else None


def from_serials(values: np.ndarray) -> np.ndarray | None:
    """Times from a spreadsheet's counts of days, if all of them fall from 1927 to 2119."""
    if np.any((values < 10_000) | (values > 80_000)):
        return None
    return np.datetime64("1899-12-30", "us") + np.round(values * 86_400).astype("timedelta64[s]")


def _latest_year(short: set[int]) -> int:
    """Where the century of two-digit years ends: now, unless that would cut a run of them in two.

    So births from 24 to 60 all lie in one century, and a log may go on into next year.
    """
    now = date.today().year
    ends = range(now + (now % 100 in short), now - _LONGEST_RUN, -1)
    is_clear = (end for end in ends if short.isdisjoint((end + n) % 100 for n in (1, 2, 3)))
    return next(is_clear, now)


def _day(text: str) -> tuple[_Day | None, _Day | None]:
    """If the day comes first, and if the month does."""
    if not text:
        return ("1970", 1, 1), ("1970", 1, 1)
    text = _WEEKDAY.sub("", text) if len(text) <= _LONGEST else "?"
    if match := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = match.groups()
        if "." not in mark:
            return (year, second, first), (year, first, second)
        is_version = len(year) == 2 and len(first + second) < 4  # like 1.2.10
        day: _Day | None = None if is_version else (year, second, first)  # dots mean day first
    elif match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        day = (match[1], match[2], match[3] or 1)
    else:
        day = _with_month_name(text)
    return day, day


def _with_month_name(text: str) -> _Day | None:
    for pattern in _NAMED_MONTH:
        if match := pattern.fullmatch(text):
            month = next((n for n, m in enumerate(_MONTHS, 1) if m.startswith(match["month"])), 0)
            return match["year"], month, match.groupdict().get("day", 1)
    return None


def _date(year: str, month: str | int, day: str | int, latest: int) -> date | None:
    whole = int(year) if len(year) == 4 else latest - (latest - int(year)) % 100
    try:
        return date(whole, int(month), int(day))
    except ValueError:
        return None


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    def text(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str, prefix: str = "0") -> np.ndarray:
        return np.asarray(pc.binary_join_element_wise(prefix, text(name), "").cast(pa.float64()))

    def says(name: str, value: str) -> np.ndarray:
        return np.asarray(pc.equal(text(name), value))

    hour = np.where(says("half", ""), number("hour"), number("hour") % 12 + 12 * says("half", "pm"))
    zone = (60 * number("zone_hour") + number("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    named = pa.array([0, *_ZONES.values()]).take(pc.index_in(text("zone"), pa.array(["", *_ZONES])))
    zone = np.where(says("sign", ""), 60 * np.asarray(named), zone)
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    return np.round(1e6 * (seconds + number("fraction", "0."))).astype("timedelta64[us]")
