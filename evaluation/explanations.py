"""Why a row got its estimate: what each source contributed, and which measures are unusual."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset

BASE = ""
"""The column of the base value. A source may be called "base", but cannot be nameless."""

MOST_EXPLAINED = 10_000
"""Rows of each split. Explaining one costs up to a hundred forecasts."""

Norms = dict[str, dict[str, tuple[float, float]]]
"""By source and column: the training rows' median, and a robust standard deviation."""

_IQR_OF_A_GAUSSIAN = 1.349


def contributions(model: Any, rows: Dataset, **options: Any) -> pd.DataFrame:
    """`BASE` and a column for each source, for the first rows, indexed by their positions."""
    parts = model.explain(rows[:MOST_EXPLAINED].X, **options)
    return pd.DataFrame(parts.to_numpy(), columns=[BASE, *parts.columns[1:]])


def learn_norms(X: Any, sources: Mapping[str, list[str]]) -> Norms:
    norms: Norms = {}
    for name, table in _flat_sources(X, sources).items():
        low, centre, high = (table.quantile(share) for share in (0.25, 0.5, 0.75))
        # Where most rows share one value, the quartiles would make any other look wild.
        spread = ((high - low) / _IQR_OF_A_GAUSSIAN).where(high > low, table.std())
        norms[name] = {str(c): (centre[c], spread[c]) for c in table if spread[c] > 0}
    return norms


def unusual_measures(X: Any, norms: Norms, most: int) -> pd.DataFrame:
    """For each row and source, the `most` columns furthest from their norms, furthest first.

    Its columns are `row`, `source`, `measure`, `value`, `usual` and `z`.
    """
    parts = [pd.DataFrame(columns=["row", "source", "measure", "value", "usual", "z"])]
    for name, table in _flat_sources(X, {name: list(norms[name]) for name in norms}).items():
        if not norms[name]:
            continue
        values = table.rename(columns=str).reindex(columns=list(norms[name])).to_numpy(float)
        usual, spread = np.array(list(norms[name].values())).T
        z = (values - usual) / spread
        furthest = np.argsort(-np.abs(z), axis=1, kind="stable")[:, :most]  # NaN sorts last
        rows, columns = np.indices(furthest.shape)[0].ravel(), furthest.ravel()
        found = {"row": rows, "source": name, "measure": np.array(list(norms[name]))[columns]}
        found |= {"value": values[rows, columns], "usual": usual[columns], "z": z[rows, columns]}
        parts.append(pd.DataFrame(found).dropna())
    measures = pd.concat(parts[1:] or parts, ignore_index=True)
    return measures.sort_values("z", key=lambda z: -z.abs(), kind="stable")


def _flat_sources(X: Any, sources: Mapping[str, list[str]]) -> dict[str, pd.DataFrame]:
    """The numeric columns of each source that is a table."""
    parts = {
        name: X.get(name) if isinstance(X, Mapping) else X.filter(columns)
        for name, columns in sources.items()
    }
    return {
        name: part.select_dtypes("number")
        for name, part in parts.items()
        if isinstance(part, pd.DataFrame)
    }
