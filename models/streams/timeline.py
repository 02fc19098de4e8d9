"""Checking that rows come in time order, across calls and restarts."""

import math
import warnings
import zoneinfo
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from features.frames import to_pandas

_LONG_GAP = 12.0  # usual steps
_STEP_MEMORY = 20


class Findings(NamedTuple):
    """What is amiss with some rows' times. Each text is of the first such row, or empty."""

    gaps: np.ndarray  # which rows follow a long gap
    disorder: str = ""
    repeat: str = ""
    mistyped: str = ""


@dataclass(frozen=True)
class Timeline:
    """Times are seconds since 1970, or the user's own numbers."""

    last: float | None = None
    log_step: float | None = None  # a moving average, so that it follows a change of rate
    gap: tuple[float, float] | None = None  # the times on either side of the latest long one

    def follow(self, times: pd.Series) -> tuple[Self, Findings]:
        """The timeline after these rows, and what is amiss with them."""
        line, is_date = self, times.dtype.kind == "M"
        seconds = times.to_numpy("datetime64[us]").astype(float) / 1e6 if is_date else times
        gaps, found = np.zeros(len(times), bool), dict[str, str]()

        def note(kind: str, row: int, text: str) -> None:
            found.setdefault(kind, f"row {times.index[row]} ({times.iloc[row]}) {text}")

        for row, now in enumerate(np.where(times.isna(), np.nan, seconds).tolist()):
            last = line.last
            if math.isnan(now):
                found.setdefault("disorder", f"row {times.index[row]} has no time")
                continue
            if last is not None and now > last:
                line, gaps[row] = line._stepped(last, now)
            elif last is not None and not line._is_clock_change(last, now, times.iloc[row]):
                shown = pd.Timestamp(last, unit="s").round("ms") if is_date else f"{last:.12g}"
                before = "the row before it" if row else "the last row that the monitor has seen"
                if now == last:
                    note("repeat", row, f"repeats the time of {before}")
                elif line._undoes_gap(last, now):
                    note("mistyped", row, f"goes on from before the jump to {shown}")
                    line = replace(line, gap=None)
                else:
                    note("disorder", row, f"is out of order: it is earlier than {before} ({shown})")
                    break
            line = replace(line, last=now)
        return line, Findings(gaps, **found)

    def _stepped(self, last: float, now: float) -> tuple[Self, bool]:
        step = math.log(now - last)
        usual = step if self.log_step is None else self.log_step
        is_gap = step > usual + math.log(_LONG_GAP)
        gap = (last, now) if is_gap else self.gap
        return replace(self, log_step=usual + (step - usual) / _STEP_MEMORY, gap=gap), is_gap

    def _undoes_gap(self, last: float, now: float) -> bool:
        """Whether the rows since a gap had a mistyped date: it dwarfs them, and `now` is back."""
        if self.gap is None:
            return False
        before, after = self.gap
        return now > before and _LONG_GAP * (abs(last - after) + now - before) < after - before

    def _is_clock_change(self, last: float, now: float, time: Any) -> bool:
        """Whether a local time went back as the clocks did, somewhere, on that very night."""
        if not isinstance(time, datetime) or time.tzinfo is not None or last - now >= 3600:
            return False
        longest = math.inf if self.log_step is None else 2 * math.exp(self.log_step)
        zones = map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
        local = pd.Timestamp(time).floor("s").to_pydatetime()
        shifts = (z.utcoffset(local) - z.utcoffset(local.replace(fold=1)) for z in zones)  # type: ignore[operator]
        return any(max(last - now, 0) < s.total_seconds() <= last - now + longest for s in shifts)


def check_times(
    timeline: Timeline, index: pd.Index, times: Any, first_row: int
) -> tuple[Timeline, np.ndarray]:
    """The timeline after these rows, and which of them follow a gap. Disorder is refused."""
    is_dated = isinstance(index, pd.DatetimeIndex)
    if times is None and not is_dated:
        return timeline, np.zeros(len(index), bool)
    given = as_times(index if times is None else times, len(index))
    given.index = first_row + pd.RangeIndex(len(index)) if is_dated else index
    timeline, found = timeline.follow(given)
    if fault := found.disorder or (times is not None and found.repeat):
        raise InputError(
            f"By its time, {fault}. Nothing was learnt. Give each row once, in time order."
        )
    if found.mistyped:
        _warn(f"By its time, {found.mistyped}, which is taken for a mistyped date.")
    elif found.gaps.any():
        first, more = found.gaps.argmax(), found.gaps.sum() - 1
        _warn(
            f"There is a long gap in time before row {given.index[first]} "
            f"({given.iloc[first]}){f', and {more:,} more follow' if more else ''}. "
            "The intervals may be too narrow until labels arrive."
        )
    return timeline, found.gaps


def as_times(times: Any, rows: int) -> pd.Series:
    """Numbers or dates. Dates that carry offsets, such as +01:00 and then +02:00, become UTC."""
    given = pd.Series(times if isinstance(times, pd.Index) else np.atleast_1d(to_pandas(times)))
    given = given.infer_objects()
    if given.dtype == object and all(getattr(time, "tzinfo", None) for time in given.dropna()):
        given = pd.to_datetime(given, utc=True)
    if len(given) != rows or (rows and given.dtype.kind not in "Miuf"):
        raise InputError(f"`times` needs a date or a number for each of {rows:,} rows.")
    return given


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=5)
