"""The monitor: a fitted regressor that corrects itself from late labels and raises alarms."""

from models.streams.forecast import MonitorForecast
from models.streams.monitor import Monitor

__all__ = ["Monitor", "MonitorForecast"]
