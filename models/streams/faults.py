"""Leaving out of a forecast the readings that the monitor knows to be wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from models.arrays import Arrays
from models.forecast.base import joined_names
from models.forecast.numbers import Forecast
from models.missing import presence
from models.streams.normal import watched, watched_columns


def without_faults(model: Any, raw: Arrays, absurd: np.ndarray, alarmed: np.ndarray) -> Arrays:
    """Without absurd readings; under set_aside="all", also without the source under alarm.

    `absurd` is (rows, watched columns), and `alarmed` each row's source by position, or -1.
    """
    kept = {name: part.copy() for name, part in raw.items()}
    if absurd.any():
        cells = [(name, at) for name, each in watched(model.schema_).items() for at in each]
        for (name, at), rows in zip(cells, absurd.T, strict=True):
            kept[name][rows, at] = np.nan
    if model.set_aside == "all":
        has_others = presence(list(kept.values())).sum(axis=1) > 1
        for position, part in enumerate(kept.values()):
            part[(alarmed == position) & has_others] = np.nan
    return kept


def forecast_naming_faults(
    model: Any, kept: Arrays, index: pd.Index, present: np.ndarray, absurd: np.ndarray
) -> Forecast:
    """Of the `kept` readings. What was `present` and is left out counts as set aside."""
    forecast = model.forecast_raw(kept, index)
    blanked = forecast.missing & present
    aside = joined_names(blanked) + ";" + forecast.set_aside
    named = np.column_stack([absurd, ~absurd.any(axis=1)]).argmax(axis=1)
    source, column = np.array([*watched_columns(model.schema_), ("", "")], object)[named].T
    return replace(
        forecast,
        missing=forecast.missing & ~blanked,
        set_aside=np.array([names.strip(";") for names in aside], object),
        suspect=np.where(source != "", source, forecast.suspect),
        suspect_column=np.where(column != "", column, forecast.suspect_column),
    )
