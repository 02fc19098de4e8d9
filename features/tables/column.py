"""One column of cells, read as text, numbers, dates or categories."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from configs.errors import InputError, InputWarning
from features.names import fold, label
from features.tables import dates, numbers
from features.tables.notation import Notation

_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "\\n"}
    | {"?", ".", "-", "--", "---", "–", "—", "missing", "(blank)"}
)
_MISSING_VALUE = _MISSING | {"none", "nil", "unknown"}  # as categories, these are answers
_PADDING = " \t\r\n\0\u00a0\u202f\u200b\u3000\ufeff"
_DATE_NAME = re.compile(
    r"(?i)date|day|time|dat[aou]m?\b|fecha|jour|\btag\b|month|when|visit|birth|dob|start|_(at|on)$"
)
_SERIALS = (20_000, 55_000)  # 1954 to 2050
_SAMPLE = 1000
_MOST_ROWS_LISTED = 5


@dataclass(frozen=True)
class RawColumn:
    """Cells as the file has them. Each reading is a Series indexed by row."""

    name: str
    cells: pa.ChunkedArray
    rows: pd.Index
    notation: Notation = field(default_factory=Notation)
    file: str = ""
    stored: pa.ChunkedArray | None = None  # the numbers behind percentages or periods

    @classmethod
    def of(cls, series: pd.Series) -> Self:
        """The text of a DataFrame's column."""
        cells = pa.chunked_array([pa.array(series.astype("string"))]).cast(pa.string())
        return cls(str(series.name), cells, series.index)

    def values(self, if_mixed: str = "") -> pd.Series:
        """Numbers, dates or categories, whichever most cells are.

        `if_mixed` is added to the error about a column that is partly numbers or dates.
        """
        kind = self.cells.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return self.dates()
        if pa.types.is_dictionary(kind):
            return self.categories()
        if self._as_stored is not None:
            return self._as_stored.values(if_mixed)
        if self._holds_compact_dates():
            return self.dates(if_mixed)
        self._warn_of_serial_dates()
        if kind != pa.string():
            return self.numbers()
        if self._plain_numbers is not None:
            return self.categories() if self._holds_codes() else self.numbers(if_mixed)
        sample = self._lowered.drop_null()
        if len(sample) > _SAMPLE:
            sample = sample.take(np.linspace(0, len(sample) - 1, _SAMPLE).astype(int))
        bare = numbers.respell(numbers.split_unit(sample)[0])
        if _are_typical(sample, numbers.fits(bare, ".") | numbers.fits(bare, ",")):
            return self.numbers(if_mixed)
        day_first, month_first = dates.readings(sample)
        if _are_typical(sample, ~np.isnat(day_first) | ~np.isnat(month_first)):
            return self.dates(if_mixed)
        return self.categories()

    def text(self) -> pd.Series:
        """As typed, leading zeros included, but without padding. A blank is ""."""
        return self._series(self._trimmed.to_pandas().array)

    def categories(self, known: Collection[str] = ()) -> pd.Series:
        """A categorical in which spellings that differ by case or padding are one.

        A spelling of "missing" is a category if `known` has it, or if the others suggest so.
        """
        codes, spellings = pd.factorize(self.text())
        keys = [fold(spelling) for spelling in spellings]
        missing = _MISSING - (
            {fold(name) for name in known} or _meant_as_categories(set(spellings))
        )
        missing |= {key for key in keys if self.notation.is_missing(key)}
        commonest: dict[str, str] = {}
        for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
            if keys[code] not in missing and keys[code] not in commonest:
                commonest[keys[code]] = label(spellings[code])
        order = {key: position for position, key in enumerate(sorted(commonest))}
        merged = np.array([order.get(key, -1) for key in keys], dtype=np.int64)[codes]
        return self._series(pd.Categorical.from_codes(merged, [commonest[key] for key in order]))

    def numbers(self, if_mixed: str = "") -> pd.Series:
        """Floats, NaN where missing. A word or an infinity is refused by row."""
        if self._as_stored is not None:
            return self._as_stored.numbers(if_mixed)
        values, unit = self._plain_numbers, ""
        if values is None or (self._is_text and self._may_be_grouped()):
            cells, unit = numbers.split_unit(self._lowered)
            cells = numbers.respell(cells)
            values = self.notation.without_codes(
                numbers.parse(cells, self._decimal(cells, if_mixed))
            )
        self.refuse(np.isinf(values), "is infinite", "Put a finite number there, or nothing.")
        if not np.isnan(values).all():
            self._check_unit(unit)
        return self._series(values)

    def dates(self, if_mixed: str = "", near: int | None = None) -> pd.Series:
        """Times in UTC, or as written if they have no offset. NaT where missing.

        Years of two digits fall in the century around the year `near`, or else in the past.
        """
        if pa.types.is_timestamp(self.cells.type) or pa.types.is_date(self.cells.type):
            return self._series(np.asarray(self.cells.cast(pa.timestamp("us"), safe=False)))
        if self._plain_numbers is not None:  # cells that have lost their date format
            times = dates.from_serials(self._plain_numbers)
            if times is not None:
                return self._series(times)
        present = np.asarray(self._lowered.is_valid())
        day_first, month_first = dates.readings(self._lowered, near)
        not_day, not_month = np.isnat(day_first) & present, np.isnat(month_first) & present
        cure = f"Write it like 2024-01-31, or leave it empty. {if_mixed}"
        self.refuse(not_day & not_month, "is not a date", cure)
        cure = "Write the dates like 2024-01-31."
        if not_day.any() or not_month.any():
            minority = min(not_day, not_month, key=np.sum)
            self.refuse(minority, "has day and month the other way round from other rows", cure)
            return self._series(month_first if not_day.any() else day_first)
        if self.notation.day_first is None:
            self.refuse(present & (day_first != month_first), "could be day or month first", cure)
        return self._series(day_first if self.notation.day_first else month_first)

    @property
    def _is_text(self) -> bool:
        return self.cells.type == pa.string()

    @cached_property
    def _as_stored(self) -> Self | None:
        """A cell shown as 12% holds 0.12, unless the model was trained on "12%" as 12."""
        if self.stored is None or self.notation.unit(self.name) == "%":
            return None
        return replace(self, cells=self.stored, stored=None)

    @cached_property
    def _trimmed(self) -> pa.ChunkedArray:
        try:
            return pc.utf8_trim(self.cells.cast(pa.string()).fill_null(""), _PADDING)
        except pa.ArrowException:
            raise InputError(
                f"{self._place()} holds {self.cells.type}, not numbers, dates or text. "
                "Leave it out."
            ) from None

    @cached_property
    def _lowered(self) -> pa.ChunkedArray:
        """Lower-case text, with null for every spelling of a missing number or date."""
        cells = pc.utf8_lower(self._trimmed)
        codes = [code.strip().lower() for code in self.notation.missing]
        return pc.if_else(pc.is_in(cells, pa.array([*_MISSING_VALUE, *codes])), None, cells)

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """The column as floats if it needs no respelling."""
        kind = self.cells.type
        if pa.types.is_duration(kind):
            return np.asarray(self.cells) / np.timedelta64(1, "s")
        values: np.ndarray | None
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            values = np.asarray(self.cells.cast(pa.float64(), safe=False))
        elif not self._is_text or (values := numbers.cast(self.cells)) is None:
            values = numbers.cast(self._lowered)
        return None if values is None else self.notation.without_codes(values)

    def _holds_codes(self) -> bool:
        """Whole numbers with leading zeros are postcodes and the like, not amounts."""
        if self._plain_numbers is None or np.any(np.modf(self._plain_numbers)[0] > 0):
            return False
        return bool(numbers.matches(self.cells, r"^\s*0\d+\s*$").any())

    def _holds_compact_dates(self) -> bool:
        """Whether every cell is a date like 20240131, which as a number would leap each month."""
        values = self._plain_numbers
        if values is None or not 19e6 < np.fmin.reduce(values, initial=np.nan) < 21e6:
            return False
        return not np.isnat(dates.readings(self._lowered.drop_null())[0]).any()

    def _warn_of_serial_dates(self) -> None:
        values = self._plain_numbers
        if values is None or not self.file or not _DATE_NAME.search(self.name):
            return
        low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
        if _SERIALS[0] < low <= high < _SERIALS[1]:
            day = np.datetime64("1899-12-30") + int(low)
            warnings.warn(
                f"{self._place()} looks like a spreadsheet's serial dates ({low:.0f} is {day}), "
                "and is read as numbers. To have it read as dates, format it so and save again.",
                InputWarning,
                stacklevel=3,
            )

    def _may_be_grouped(self) -> bool:
        """Whether the point in 1.234 may separate thousands. Only some locales write it so."""
        return self.notation.decimal == "," or (
            self.notation.decimal is None and self.notation.separator == ";"
        )

    def _decimal(self, cells: pa.ChunkedArray, if_mixed: str) -> str:
        present = np.asarray(cells.is_valid())
        not_point, not_comma = (present & ~numbers.fits(cells, mark) for mark in ".,")
        unreadable = not_point & not_comma
        if self.file and len(unreadable) > 1 and unreadable[0] and unreadable.sum() == 1:
            if_mixed = "If that row holds units or more of the header, delete it."
        self.refuse(
            unreadable, "is not a number", f"Put a number there, or leave it empty. {if_mixed}"
        )
        if not_point.any() or not_comma.any():
            minority = min(not_point, not_comma, key=np.sum)
            self.refuse(minority, "has another decimal mark than other rows", "Use one mark.")
            return "," if not_point.any() else "."
        if self.notation.decimal is None:
            self.refuse(
                numbers.matches(cells, "[.,]" if self._may_be_grouped() else ","),
                "could have a decimal mark or a thousands separator",
                "Save it without thousands separators, or with four decimals.",
            )
        return self.notation.decimal or "."

    def _check_unit(self, unit: str) -> None:
        """A unit may be left off in a later file, but not changed. Per cent also rescales."""
        before = self.notation.unit(self.name)
        if before is None:
            before = self.notation.units[self.name] = unit
        if unit != before and ((unit and before) or "%" in (unit, before)):
            raise InputError(
                f"{self._place()} is in {unit or 'plain numbers'}, but was in "
                f"{before or 'plain numbers'} in training. Write it the same way."
            )

    def refuse(self, faulty: np.ndarray, fault: str, cure: str) -> None:
        """Raises an error that names the first faulty rows, if there are any."""
        if not faulty.any():
            return
        first, *others = np.flatnonzero(faulty)[:_MOST_ROWS_LISTED].tolist()
        also = ", ".join(str(self.rows[position]) for position in others)
        more = int(faulty.sum()) - _MOST_ROWS_LISTED
        also += f" and {more:,} more" if more > 0 else ""
        also = f" (see also row{'s' * (len(others) > 1)} {also})" if others else ""
        shown = self._trimmed[first].as_py()[:60]
        raise InputError(
            f"{self._place()}, row {self.rows[first]}: {shown!r} {fault}{also}. {cure}".strip()
        )

    def _place(self) -> str:
        return f"{self.file}, column {self.name!r}" if self.file else f"Column {self.name!r}"

    def _series(self, values: Any) -> pd.Series:
        return pd.Series(values, index=self.rows, name=self.name, copy=False)


def _are_typical(cells: pa.ChunkedArray, chosen: np.ndarray) -> bool:
    """Whether these are half the cells, or measurements among repeats of a word like "<0.1"."""
    distinct, others = (len(cells.filter(mask).unique()) for mask in (chosen, ~chosen))
    return bool(2 * chosen.sum() >= len(chosen) or distinct >= max(10, 3 * others))


def _meant_as_categories(spellings: set[str]) -> set[str]:
    """Spellings of "missing" that belong with these: NA among EU and AS, - beside +."""
    codes = spellings - {""}
    regions = len(codes) > 2 and all(len(code) == 2 and code.isupper() for code in codes)
    return ({"na"} if regions else set()) | ({"-", "--"} if "+" in codes else set())
