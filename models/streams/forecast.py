"""What a monitor predicts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from models.forecast.conformal import gaussian_quantile
from models.forecast.numbers import Forecast
from models.forecast.scale import LogScale


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MonitorForecast(Forecast):
    """A `Forecast` that is corrected by the labels seen so far, with an alarm for each row.

    Attributes:
        correction: What was added to the model's own estimate.
        alarm: The column to check, or "".
        alarm_source: That column's source, or "".
        alarm_kind: "shift", "ramp", "noise", "frozen", "frozen logger", "dead", "dead logger",
            or "".
        alarm_start: The row at which the fault began, counted from the monitor's first; or -1.
    """

    correction: np.ndarray
    alarm: np.ndarray
    alarm_source: np.ndarray
    alarm_kind: np.ndarray
    alarm_start: np.ndarray
    _half_widths: np.ndarray  # (rows, 2), at `_level`
    _level: np.ndarray

    @classmethod
    def of(
        cls, model: Callable[[], Forecast], widening: np.ndarray, **own: np.ndarray
    ) -> MonitorForecast:
        """The model's forecast, moved by the correction and `widening` times as wide.

        A stream is followed row by row, often for its estimates, intervals and alarms alone. The
        tables by source and by column take longer than those, so they wait until they are read.
        """
        forecast = cls.__new__(cls)
        vars(forecast).update(own, _pending=(model, widening))
        return forecast

    def __getattr__(self, name: str) -> Any:
        if "_pending" not in vars(self) or name not in self.__dataclass_fields__:
            raise AttributeError(f"'MonitorForecast' object has no attribute {name!r}")
        forecast_of_model, widening = vars(self)["_pending"]
        model, by_row = forecast_of_model(), widening[:, None]
        # The correction is in the target's units, so a log scale gives way to its tangent.
        stretch = by_row * (model.sigma / model._spreads)[:, None]
        centre = np.sum(model._weights * model._means, axis=1, keepdims=True)
        rest = vars(model) | {
            "noise": model.noise * widening,
            "disagreement": model.disagreement * widening,
            "source_sigma": model.source_sigma * by_row,
            "source_mean": model.source_mean + self.correction[:, None],
            "_means": self.mean[:, None] + (model._means - centre) * stretch,
            "_sigmas": model._sigmas * stretch,
            "_spreads": model.sigma * widening,
            "_scales": np.tile(LogScale(), (len(model), 1)),
        }
        vars(self).update(rest | vars(self))
        del vars(self)["_pending"]
        return getattr(self, name)

    def __len__(self) -> int:
        return len(self.mean)

    def interval(self, level: Any = None, conformal: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """(lower, upper) at the monitor's level. For another, it is stretched as a Gaussian's."""
        if not conformal:
            return super().interval(self._level.max(initial=0.5) if level is None else level, False)
        half = self._half_widths
        if level is not None:
            levels, which = np.unique(self._level, return_inverse=True)
            ratios = gaussian_quantile(level) / np.array(list(map(gaussian_quantile, levels)))
            half = half * ratios[which, None]
        lower, upper = self.mean - half[:, 0], self.mean + half[:, 1]
        return np.clip(lower, *self._bounds.T), np.clip(upper, *self._bounds.T)

    def to_frame(self) -> pd.DataFrame:
        """The model's columns of predictions.csv, then the monitor's."""
        names = ("correction", "alarm", "alarm_source", "alarm_kind")
        start = pd.arrays.IntegerArray(self.alarm_start, mask=self.alarm == "")
        return super().to_frame().assign(**{n: getattr(self, n) for n in names}, alarm_start=start)
