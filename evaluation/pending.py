# mypy: ignore-errors
"""Stands in for the class forecast and dissent until models/ has them."""

from typing import Any

import numpy as np
import pandas as pd

from models.forecast import Forecast

ClassForecast: Any
try:
    from models.class_forecast import ClassForecast
except ImportError:
    ClassForecast = type("ClassForecast", (), {})

if "dissenter" not in Forecast.__dataclass_fields__ and not hasattr(Forecast, "dissenter"):
    Forecast.dissent = pd.DataFrame()
    Forecast.dissenter = property(lambda forecast: np.full(len(forecast), "", object))
