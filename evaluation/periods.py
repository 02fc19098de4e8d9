"""Scores period by period, for rows in time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evaluation.outcome import Outcome
from evaluation.row_scores import averages

_MOST_PERIODS = 24
_PERIODS_OF_NUMBERS = 12
_FREQUENCIES = ("s", "min", "h", "D", "W", "M", "Q", "Y")


def period_starts(times: pd.Series) -> pd.Series:
    """For dates, the start of each row's hour, day, month or the like. Numbers get equal parts."""
    if times.dtype.kind == "M":
        for frequency in _FREQUENCIES:
            periods = times.dt.to_period(frequency)
            if 2 <= periods.nunique() <= _MOST_PERIODS:
                if periods.nunique() >= _MOST_PERIODS / 6:
                    return periods.dt.start_time
                break
    part = (times.rank(method="min") - 1) * _PERIODS_OF_NUMBERS // times.count()
    return times.groupby(part).transform("min")


def by_period(
    starts: pd.Series, scores: pd.DataFrame, flags: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """For each period's start: its `n` scored rows, their scores, and each flag's share."""
    parts = scores.assign(**flags).groupby(starts.to_numpy())
    return pd.DataFrame({start: averages(part) for start, part in parts}).T.assign(
        n=parts[scores.columns[0]].count()
    )


def after_training(outcome: Outcome) -> Outcome:
    """In order of time, and without the training period's rows that merely lack a target."""
    assert outcome.rows.facts is not None
    times = outcome.rows.facts["time"].reset_index(drop=True).dropna()
    if outcome.train is not None and outcome.known.any():
        times = times[times >= times[outcome.known[times.index]].min()]
    return outcome[times.sort_values(kind="stable").index.to_numpy()]
