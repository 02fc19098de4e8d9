"""What a monitor predicts."""

from __future__ import annotations

from dataclasses import dataclass, fields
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
    def of(cls, model: Forecast, widening: np.ndarray, **own: Any) -> MonitorForecast:
        """The model's forecast, moved by the correction and `widening` times as wide."""
        mean = np.clip(model.mean + own["correction"], *model._bounds.T)
        own["correction"], by_row = mean - model.mean, widening[:, None]
        # The correction is in the target's units, so a log scale gives way to its tangent.
        stretch = by_row * (model.sigma / model._spreads)[:, None]
        centre = np.sum(model._weights * model._means, axis=1, keepdims=True)
        parts = {field.name: getattr(model, field.name) for field in fields(model)} | {
            "mean": mean,
            "noise": model.noise * widening,
            "disagreement": model.disagreement * widening,
            "source_sigma": model.source_sigma * by_row,
            "source_mean": model.source_mean + own["correction"][:, None],
            "_means": mean[:, None] + (model._means - centre) * stretch,
            "_sigmas": model._sigmas * stretch,
            "_spreads": model.sigma * widening,
            "_scales": np.tile(LogScale(), (len(model), 1)),
        }
        return cls(**parts, **own)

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
        return self._on_target(lower), self._on_target(upper)

    def to_frame(self) -> pd.DataFrame:
        """The model's columns of predictions.csv, then the monitor's."""
        names = ("correction", "alarm", "alarm_source", "alarm_kind")
        start = pd.arrays.IntegerArray(self.alarm_start, mask=self.alarm == "")
        return super().to_frame().assign(**{n: getattr(self, n) for n in names}, alarm_start=start)
