"""Checking that rows come in time order, across calls and restarts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_LONG_GAP = 12.0  # usual steps
_STEP_MEMORY = 20


@dataclass(frozen=True)
class Timeline:
    """Times are seconds since 1970, or the user's own numbers."""

    last: float | None = None
    log_step: float | None = None  # a moving average, so that it follows a change of rate

    def follow(self, times: pd.Series) -> tuple["Timeline", str, np.ndarray]:
        """The timeline after these rows, the first fault in their order, and which follow a gap."""
        is_date = times.dtype.kind == "M"
        values = times
        if is_date:
            values = (
                pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
            ).dt.total_seconds()
        last, log_step, fault = self.last, self.log_step, ""
        gaps = np.zeros(len(times), bool)
        for row, now in enumerate(values.to_numpy(float).tolist()):
            if np.isnan(now):
                fault = fault or f"row {times.index[row]} has no time"
                continue
            if last is not None and now > last:
                step = float(np.log(now - last))
                log_step = step if log_step is None else log_step
                gaps[row] = step > log_step + np.log(_LONG_GAP)
                log_step += (step - log_step) / _STEP_MEMORY
            elif last is not None and not fault:
                shown = pd.Timestamp(last, unit="s").round("ms") if is_date else f"{last:.12g}"
                before = "the row before it" if row else "the last row that the monitor has seen"
                fault = f"row {times.index[row]} ({times.iloc[row]}) " + (
                    f"repeats the time of {before}"
                    if now == last
                    else f"is out of order: it is earlier than {before} ({shown})"
                )
            last = now
        return Timeline(last, log_step), fault, gaps
