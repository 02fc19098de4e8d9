"""Numbers as people write them: either decimal mark, thousands groups, signs and units."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = "[$€£¥₹]"
_UNIT = rf"^(?:[-+(]?(?P<before>{_CURRENCY}).*|.*\d ?(?P<after>{_CURRENCY}|%|[\pL°][\pL°/²³]*))$"
_FULL_WIDTH = r"^[\d.,+\-０-９．，＋－]*[０-９．，＋－][\d.,+\-０-９．，＋－]*$"
_RESPELLINGS = (
    ("[\u00a0\u202f\u2009]", " "),
    ("^[−–]", "-"),
    (r"^\(([^-+].*)\)$", r"-\1"),  # as accountants write a negative
    (r"^([^-+].*\d)-$", r"-\1"),
    ("^true$", "1"),
    ("^false$", "0"),
)


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match a regular expression. Arrow's engine takes linear time on any input."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The cells as floats if all are written as a program writes them, else None."""
    try:
        pc.cast(cells[:100], pa.float64())  # failing is slow, so fail early
        return np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None


def respell(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lower-case cells with plain signs and spaces, and true and false as 1 and 0."""
    if matches(cells, r"[^\d.,e+-]|-$").any():
        if (wide := matches(cells, _FULL_WIDTH)).any():  # only those: NFKC would turn 10² into 102
            cells = pc.if_else(wide, pc.utf8_normalize(cells, "NFKC"), cells)
        for pattern, replacement in _RESPELLINGS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def split_unit(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
    """The cells without the unit or currency that nearly all of them carry, and that unit."""
    sample = cells.drop_null()[:1000]
    found = pc.extract_regex(sample, _UNIT).drop_null().to_pylist()
    units = [match["before"] or match["after"] for match in found]
    unit = max(sorted(set(units)), key=units.count, default="")
    if not unit or units.count(unit) < 0.9 * len(sample):
        return cells, ""
    return pc.replace_substring_regex(cells, rf"^([-+(]?)\Q{unit}\E ?| ?\Q{unit}\E$", r"\1"), unit


def fits(cells: pa.ChunkedArray, decimal: str) -> np.ndarray:
    """Which cells are numbers under this decimal mark."""
    group = f"[{_OTHER_MARK[decimal]} '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?"
    return matches(cells, rf"^[-+]?({number}|inf|infinity)$")


def parse(cells: pa.ChunkedArray, decimal: str) -> np.ndarray:
    """Floats from cells that all fit this decimal mark."""
    for group in (_OTHER_MARK[decimal], " ", "'", "’"):
        cells = pc.replace_substring(cells, group, "")
    return np.asarray(pc.cast(pc.replace_substring(cells, decimal, "."), pa.float64()))


def evident_decimal(cells: pa.ChunkedArray) -> str | None:
    """The decimal mark of nearly all cells that can be read in one way only, if there is one."""
    point, comma = fits(cells, "."), fits(cells, ",")
    points, commas = np.sum(point & ~comma), np.sum(comma & ~point)
    return "." if points > 20 * commas else "," if commas > 20 * points else None
