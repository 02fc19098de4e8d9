"""The model's own forecast of a stream's rows, less the readings that are known to be wrong."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from models.forecast.base import joined_names
from models.missing import presence
from models.streams.normal import watched, watched_columns


def forecast_without_faults(
    model: Any,
    raw: dict[str, np.ndarray],
    index: pd.Index,
    absurd: np.ndarray,
    alarmed: np.ndarray,
    conflict: bool,
) -> Any:
    """Without absurd readings; under set_aside="all", also without the source under alarm.

    `absurd` is (rows, watched columns), and `alarmed` each row's source by position, or -1.
    """
    alarmed = alarmed if model.set_aside == "all" else np.full(len(index), -1)
    if not (absurd.any() or (alarmed >= 0).any()):
        return model.forecast_raw(raw, index, conflict=conflict)
    kept = {name: part.copy() for name, part in raw.items()}
    cells = [(name, at) for name, each in watched(model.schema_).items() for at in each]
    for (name, at), rows in zip(cells, absurd.T, strict=True):
        kept[name][rows, at] = np.nan
    others = np.sum(~_absent(kept, index), axis=1) - 1
    for position, part in enumerate(kept.values()):
        part[(alarmed == position) & (others > 0)] = np.nan
    forecast = model.forecast_raw(kept, index, conflict=conflict)

    blanked = _absent(kept, index) & ~_absent(raw, index)
    aside = joined_names(blanked) + ";" + forecast.set_aside
    source, column = np.array(watched_columns(model.schema_), object)[absurd.argmax(axis=1)].T
    return replace(
        forecast,
        missing=forecast.missing & ~blanked,
        set_aside=np.array([names.strip(";") for names in aside], object),
        suspect=np.where(absurd.any(axis=1), source, forecast.suspect),
        suspect_column=np.where(absurd.any(axis=1), column, forecast.suspect_column),
    )


def _absent(raw: Mapping[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(~presence(list(raw.values())), index, list(raw))
