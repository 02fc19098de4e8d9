"""Test-retest reliability: how far a measure repeats when the same person does the same task."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

FEWEST_PEOPLE = 5
"""Who must have repeated a task before its measures are judged."""


class Reliability(NamedTuple):
    """`icc` with its 95% interval, and `mdc`, the least change that is beyond noise at 95%."""

    icc: float
    low: float
    high: float
    mdc: float


def reliability(values: ArrayLike, people: ArrayLike) -> Reliability:
    """The one-way intraclass correlation of single measurements, ICC(1,1), and what goes with it.

    People may have different numbers of repeats. Those with only one value are left out.
    """
    rows = _repeated(
        pd.DataFrame({"value": np.asarray(values, float), "person": np.asarray(people)})
    )
    by_person = rows.groupby("person")["value"]
    sizes, total = by_person.size(), len(rows)
    if len(sizes) < 2 or rows["value"].nunique() < 2:
        return Reliability(*[np.nan] * 4)
    between_df, within_df = len(sizes) - 1, total - len(sizes)
    between = (sizes * (by_person.mean() - rows["value"].mean()) ** 2).sum() / between_df
    within = (by_person.var() * (sizes - 1)).sum() / within_df
    repeats = (total - (sizes**2).sum() / total) / between_df  # their number, if it is the same
    scaled = between / np.r_[1, stats.f.ppf([0.975, 0.025], between_df, within_df)]
    icc, low, high = (scaled - within) / (scaled + (repeats - 1) * within)
    return Reliability(icc, low, high, stats.norm.ppf(0.975) * np.sqrt(2 * within))


def reliability_table(
    tables: Mapping[str, pd.DataFrame], people: ArrayLike, tasks: ArrayLike | None = None
) -> pd.DataFrame:
    """A row for each measure that enough people repeated. The tables have a row for each recording.

    Only recordings of one task are repeats. With several tasks, each has its own rows.
    """
    people = np.asarray(people)
    tasks = np.full(len(people), "") if tasks is None else pd.Series(tasks).fillna("").to_numpy(str)
    rows = []
    for task in (names := pd.unique(tasks)):
        for source, table in tables.items():
            for measure, values in table[tasks == task].select_dtypes("number").items():
                pairs = pd.DataFrame(
                    {"value": values.to_numpy(float), "person": people[tasks == task]}
                )
                if _repeated(pairs)["person"].nunique() >= FEWEST_PEOPLE:
                    name = f"{source}_{task}" if task and len(names) > 1 else source
                    rows.append((name, measure, *reliability(pairs["value"], pairs["person"])))
    found = pd.DataFrame(rows, columns=["source", "measure", *Reliability._fields])
    return found.dropna().reset_index(drop=True)


def _repeated(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[np.isfinite(rows["value"]) & rows["person"].notna()]
    return rows[rows["person"].duplicated(keep=False)]
