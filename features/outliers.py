"""Values far from all the others in a column: a logger's code for missing, or one wild cell."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from configs.errors import InputWarning, listing
from features.layout import FEWEST_PEOPLE

# How wide the gap to the other values must be, in ranges of those values.
_WILD_GAP = 10.0
_CODE_GAP = 2.0
_NEGATIVE_GAP = 0.1  # for the only negative value of a column
_STAND_IN_GAP = 0.5
_FEW_LEVELS, _FEW_LEVELS_FACTOR = 10, 10  # a few levels say little about the next one
_FEWEST_REPEATS = 3
_FEWEST_ROWS = 20
_MOST_FAR_VALUES = 5  # distinct ones, at each end
_MOST_WARNINGS = 5


class FarValueWarning(InputWarning):
    """A study tells of these once, for the whole table, and not again for each fit."""


class FarValue(NamedTuple):
    """`stand_in` replaces it: a number just outside the others, or None (missing) if it is lone."""

    value: float
    stand_in: float | None


def far_values(values: np.ndarray) -> list[FarValue]:
    """Those of one column, in which NaN is ignored."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if counts.sum() < _FEWEST_ROWS or len(levels) < 3:
        return []
    return _far_above(levels, counts, 1) + _far_above(-levels[::-1], counts[::-1], -1)


def warn_of_far_values(frame: pd.DataFrame) -> dict[str, list[FarValue]]:
    """The far values of each numeric column that has some, with a warning."""
    numeric = frame.select_dtypes(["number"], ["timedelta"])
    values = numeric.to_numpy(np.float64, na_value=np.nan).T
    found = {name: far for name, v in zip(numeric, values, strict=True) if (far := far_values(v))}
    _warn(numeric, found, "It is treated as missing.")
    return found


def replacements(
    far: list[FarValue], values: np.ndarray, people: np.ndarray
) -> tuple[tuple[tuple[float, float | None], ...], tuple[tuple[float, float], ...]]:
    """A `Column`'s `stand_ins` and `wild`, neither of which gives away one person's value."""
    usual = values[~np.isin(values, [value for value, _ in far]) & ~np.isnan(values)]
    stand_ins, wild = [], []
    for value, stand_in in far:
        if _is_all_nines(value) or len(set(people[values == value])) >= FEWEST_PEOPLE:
            if stand_in not in (None, value):
                stand_in = round_bracket(stand_in or 0.0, np.ptp(usual) / 4)[0]
            stand_ins.append((value, stand_in))
        else:
            wild.append(round_bracket(value, np.abs(usual - value).min() / 2))
    return tuple(stand_ins), tuple(wild)


def round_bracket(value: float, width: float) -> tuple[float, float]:
    """Round numbers on either side of `value`, a power of ten apart and at most `width`."""
    digits = -math.floor(math.log10(width))
    low = round(float(value), digits)
    step = 10.0**-digits
    return (low, low + step) if low <= value else (low - step, low)


def usable_targets(y: Any) -> np.ndarray:
    """Which targets to learn from: all but wild ones, and a far-out code such as -999."""
    values = np.asarray(y, np.float64)
    name = str(getattr(y, "name", None) or "y")
    far = far_values(values)
    column = pd.DataFrame({name: values}, y.index if isinstance(y, pd.Series) else None)
    # Any other repeated value may be a real one, such as a time limit.
    left_out = [value for value, stand_in in far if stand_in is None or _is_code(value, values)]
    _warn(column, {name: far}, "Its row is left out.", left_out)
    return ~np.isin(values, left_out)


def _far_above(levels: np.ndarray, counts: np.ndarray, sign: int) -> list[FarValue]:
    """The far values at the top of sorted `levels`, times `sign`."""
    ends = min(_MOST_FAR_VALUES, max(1, len(levels) // 4))
    low = levels[0]
    # Wild values at the other end must not widen the range.
    for start in range(ends if len(levels) >= _FEW_LEVELS else 0, 0, -1):
        if levels[start] - levels[start - 1] > _WILD_GAP * (levels[-1 - ends] - levels[start]) > 0:
            low = levels[start]
            break
    for first in range(max(2, len(levels) - ends), len(levels)):
        edge = levels[first - 1]
        spread = (edge - low) * (_FEW_LEVELS_FACTOR if first < _FEW_LEVELS else 1)
        gap, found = levels[first] - edge, []
        for level, count in zip(levels[first:].tolist(), counts[first:], strict=True):
            least = _CODE_GAP
            if level == 0 and 2 * count > counts.sum():  # a sparse column
                least = np.inf
            elif sign < 0 and edge <= 0 < level:
                least = _NEGATIVE_GAP
            if count >= _FEWEST_REPEATS and gap > least * spread > 0:
                stand_in = min(level, edge + _STAND_IN_GAP * (edge - low))
                found.append(FarValue(sign * level + 0.0, sign * float(stand_in)))
            elif count < _FEWEST_REPEATS and gap > _WILD_GAP * spread > 0:
                found.append(FarValue(sign * level + 0.0, None))
        if len(found) == len(levels) - first:
            return found
    return []


def _is_code(value: float, values: np.ndarray) -> bool:
    only_negative = value < 0 and not np.any((values < 0) & (values != value))
    return only_negative or _is_all_nines(value)


def _is_all_nines(value: float) -> bool:
    return set(f"{abs(value):.12g}") <= set("9.")


def _warn(
    frame: pd.DataFrame,
    found: Mapping[str, list[FarValue]],
    fate: str,
    left_out: list[float] | None = None,
) -> None:
    codes, wild = defaultdict(list), []
    for name, far in found.items():
        for value, stand_in in far:
            if stand_in is not None:
                codes[value].append(name)
            else:
                row = frame.index[np.argmax(frame[name].to_numpy(float, na_value=np.nan) == value)]
                wild.append(
                    f"Column {name!r}, row {row}: {value:.12g} lies far from every other value. "
                    f"{fate} If it is a slip, correct it."
                )
    repeated = [
        f"{value:.12g} repeats, far from every other value, in {listing(names)}. "
        + ("Those rows are left out. " if value in (left_out or ()) else "")
        + f"If it stands for a missing value, give --missing {value:.12g} (in Python, use NaN)."
        for value, names in codes.items()
    ]
    for messages in (repeated, wild):
        if (more := len(messages) - _MOST_WARNINGS) > 0:
            messages[_MOST_WARNINGS - 1] += f" There are {more:,} more like it."
        for message in messages[:_MOST_WARNINGS]:
            warnings.warn(message, FarValueWarning, stacklevel=3)
