"""Test-retest reliability: how far a measure repeats when the same person does the same task."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

FEWEST_PEOPLE = 5
"""Who must have repeated a task before its measures are judged."""


def reliability(measures: pd.DataFrame, people: ArrayLike) -> pd.DataFrame:
    """A line for each measure that enough people repeated, who may have done so unequally often.

    `icc` is the one-way intraclass correlation of single measurements, ICC(1,1), from `low` to
    `high` at 95%. `mdc` is the least change that is beyond noise at 95%.
    """
    measures = measures.select_dtypes("number").astype(float)
    by_person = measures.where(np.isfinite(measures)).groupby(np.asarray(people), sort=False)
    sizes = by_person.count().where(lambda count: count > 1)
    means, total = by_person.mean(), sizes.sum()
    between_df, within_df = sizes.count() - 1, total - sizes.count()
    between = (sizes * (means - (sizes * means).sum() / total) ** 2).sum() / between_df
    within = (by_person.var() * (sizes - 1)).sum() / within_df
    repeats = (total - (sizes**2).sum() / total) / between_df  # their number, if it is the same
    ratios = stats.f.ppf([[0.975], [0.025]], between_df, within_df)
    found = pd.DataFrame(
        {
            name: (between / ratio - within) / (between / ratio + (repeats - 1) * within)
            for name, ratio in zip(("icc", "low", "high"), (1, *ratios), strict=True)
        }
    ).assign(mdc=stats.norm.ppf(0.975) * np.sqrt(2 * within))
    return found[(sizes.count() >= FEWEST_PEOPLE) & (measures.nunique() > 1)].dropna()


def reliability_table(
    tables: Mapping[str, pd.DataFrame], people: ArrayLike, tasks: ArrayLike | None = None
) -> pd.DataFrame:
    """The lines of reliability.csv, from a table for each source with a row for each recording.

    Only recordings of one task are repeats. With several tasks, each has its own lines.
    """
    people = np.asarray(people)
    tasks = np.full(len(people), "") if tasks is None else pd.Series(tasks).fillna("").to_numpy(str)
    lines = []
    for task in (names := pd.unique(tasks)):
        for source, table in tables.items():
            name = f"{source}_{task}" if task and len(names) > 1 else source
            found = reliability(table[tasks == task], people[tasks == task])
            lines += [(name, *line) for line in found.itertuples()]
    return pd.DataFrame(lines, columns=["source", "measure", "icc", "low", "high", "mdc"])
