"""How a file writes its numbers and dates, for the cells that could be read in two ways."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from features.names import Names, fold
from features.tables import dates, numbers

_SAMPLE_CELLS = 50_000


class Notation(BaseModel):
    """None means that nothing shows which way it is."""

    model_config = ConfigDict(extra="forbid")

    separator: str = ""
    decimal: str | None = None
    day_first: bool | None = None
    units: dict[str, str] = {}  # by column, filled in as numbers are read; "" for none
    missing: tuple[str, ...] = ()  # the codes of --missing
    _inherited: list[str] = []  # the columns in `units` that an earlier file named

    @classmethod
    def of(cls, columns: Sequence[pa.ChunkedArray], separator: str, earlier: Self | None) -> Self:
        """What these cells show, or else what an earlier file of the same kind showed."""
        earlier = earlier or cls()
        cells = _sample(columns)
        decimal = numbers.evident_decimal(pc.utf8_trim(cells, "$€£¥₹% "))
        if decimal is None and separator == ",":
            decimal = "."
        # Another separator means another program or locale, which may write numbers otherwise.
        alike = earlier if earlier.separator == separator else cls()
        day_first = dates.evident_day_first(cells.filter(numbers.matches(cells, r"^\d\d?[-/]")))
        found = cls(
            separator=separator,
            decimal=decimal or alike.decimal,
            day_first=alike.day_first if day_first is None else day_first,
            units=dict(earlier.units),
            missing=earlier.missing,
        )
        found._inherited = list(earlier.units)
        return found

    def unit(self, column: str) -> str | None:
        """The unit that this column has had so far, however its name is spelt now."""
        if column in self.units or not self._inherited:
            return self.units.get(column)
        position = Names(self._inherited).find(column)
        return None if position is None else self.units[self._inherited[position]]

    def is_missing(self, cell: str) -> bool:
        """Whether the cell is one of the codes, as text or as a number."""
        return any(fold(cell) == fold(c) or _number(cell) == _number(c) for c in self.missing)

    def without_codes(self, values: np.ndarray) -> np.ndarray:
        """NaN in place of each numeric code, which may have been rounded to float32."""
        for code in filter(np.isfinite, map(_number, self.missing)):
            values = np.where(
                (values == code) | (values == float(np.float32(code))), np.nan, values
            )
        return values


def _number(code: str) -> float:
    try:
        return float(code.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def _sample(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Text cells from all columns, and from the top of the file to its end."""
    text = [column for column in columns if column.type == pa.string() and len(column)]
    if text and len(text) * len(text[0]) > _SAMPLE_CELLS:
        rows = np.linspace(0, len(text[0]) - 1, _SAMPLE_CELLS // len(text)).astype(int)
        text = [column.take(rows) for column in text]
    cells = pa.chunked_array([chunk for column in text for chunk in column.chunks], pa.string())
    return pc.utf8_lower(pc.utf8_trim_whitespace(pa.chunked_array([cells.combine_chunks()])))
