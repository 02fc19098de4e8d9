"""A person's earlier true scores, as the inputs of a later visit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

HISTORY = "history"


def history(
    people: np.ndarray, times: np.ndarray, y: np.ndarray, classes: Sequence[Any] = ()
) -> pd.DataFrame:
    """What was known before each row's visit. All of it is missing at a person's first.

    The first columns hold the last score, or each class's share of the last visit. Rows of one
    person and time are one visit, so a second recording never sees its own visit's score.
    """
    scores = pd.DataFrame({str(name): y == name for name in classes} or {"score": y}, dtype=float)
    scores[pd.isna(y)] = np.nan
    keys = [pd.Series(pd.factorize(people)[0], name="person"), pd.Series(times, name="time")]
    visits = scores.groupby(keys).mean().dropna()
    by_person = visits.groupby("person")
    count = by_person.cumcount() + 1
    parts = {
        "last": visits,
        "mean": by_person.cumsum().div(count, axis="index"),
        "last change in": by_person.diff().fillna(0),
    }
    known = pd.concat(parts, axis="columns")
    known.columns = [f"{part} {name}" for part, name in known.columns]
    known["visits so far"] = count
    known["time since the last visit"] = visits.index.get_level_values("time")
    found = _latest_before(people, times, known)
    found["time since the last visit"] = times - found["time since the last visit"]
    return found


def _latest_before(people: np.ndarray, times: np.ndarray, visits: pd.DataFrame) -> pd.DataFrame:
    """For each row, the line of `visits`, which is indexed by person and time, just before it."""
    rows = pd.DataFrame({"person": pd.factorize(people)[0], "time": times})
    rows = rows[(rows["person"] >= 0) & rows["time"].notna()].sort_values("time")
    earlier = visits.reset_index().astype({"person": int, "time": float}).sort_values("time")
    found = pd.merge_asof(rows, earlier, on="time", by="person", allow_exact_matches=False)
    return found[visits.columns].set_axis(rows.index).reindex(range(len(people)))
