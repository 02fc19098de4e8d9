"""Sources from correlated columns, by the deep split paper's hierarchical clustering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.frames import as_frame, to_pandas
from features.layout import Column
from features.sources.columns import describe, encode, varies

THRESHOLD = 0.5
MAX_AUTO_SOURCES = 8

_ENOUGH_ROWS = 100_000  # correlations from this many rows are good to about 0.003


@dataclass(frozen=True)
class FeatureTree:
    """Complete linkage of the columns that vary, on the distance 1 - r."""

    names: tuple[str, ...]
    linkage: np.ndarray  # scipy's (names - 1, 4) matrix; no rows with fewer than two names

    @classmethod
    def of(cls, table: Any) -> Self:
        """The tree of a DataFrame or a 2-D array."""
        frame = as_frame(table)
        columns = describe(frame)
        return cls.of_raw(encode(frame, columns), columns)

    @classmethod
    def of_raw(cls, raw: np.ndarray, columns: Sequence[Column]) -> Self:
        """The tree of raw features (rows, columns)."""
        from scipy.cluster import hierarchy  # slow to import, and a saved model does without
        from scipy.spatial.distance import squareform

        kept = np.flatnonzero(varies(raw)).tolist()
        names = tuple(columns[position].name for position in kept)
        if len(names) < 2:
            return cls(names, np.empty((0, 4)))
        if len(raw) > _ENOUGH_ROWS:
            raw = raw[np.random.default_rng(0).choice(len(raw), _ENOUGH_ROWS, replace=False)]
        units = np.array([_unit_vector(raw[:, position], columns[position]) for position in kept])
        distances = np.maximum(1 - squareform(units @ units.T, checks=False), 0)
        return cls(names, hierarchy.linkage(distances, method="complete"))

    def cut(self, threshold: float = THRESHOLD, at_most: int | None = None) -> float:
        """The height of the cut: a share of the largest merge, raised to leave `at_most` parts."""
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold must be from 0 to 1, but is {threshold}.")
        heights = self.linkage[:, 2]
        height = threshold * heights.max(initial=0.0)
        if at_most is not None and len(heights) >= at_most:
            height = max(height, heights[-at_most])
        return float(height)

    def clusters(
        self, threshold: float = THRESHOLD, at_most: int | None = None
    ) -> dict[str, list[str]]:
        """Source name to column names, both in the order of the table."""
        merges = int(np.sum(self.linkage[:, 2] <= self.cut(threshold)))
        if at_most is not None:  # counting merges, not cutting at a height, survives ties
            merges = max(merges, len(self.names) - at_most)
        parts = {leaf: [leaf] for leaf in range(len(self.names))}
        for node, (left, right) in enumerate(self.linkage[:merges, :2].astype(int), len(parts)):
            parts[node] = parts.pop(left) + parts.pop(right)
        return {
            f"cluster_{number}": [self.names[leaf] for leaf in sorted(part)]
            for number, part in enumerate(sorted(parts.values(), key=min), start=1)
        }


def cluster_features(frame: Any, threshold: float = THRESHOLD) -> dict[str, list[Any]]:
    """Group correlated columns into sources, as the deep split paper does.

    Columns are joined by complete linkage on the distance 1 - r (Pearson). Constant columns are
    left out. A date counts as a number, and a category as whether it has its commonest value.

    Parameters
    ----------
    frame : DataFrame or array of shape (rows, columns)
        The inputs, without the target. An array's columns are named x0, x1 and so on.
    threshold : float from 0 to 1
        Where to cut the tree, as a share of its largest merge. Higher gives fewer sources.

    Returns
    -------
    dict
        Source name to column names, ready to pass as an estimator's `sources`.
    """
    frame = to_pandas(frame)
    clusters = FeatureTree.of(frame).clusters(threshold)
    labels = {str(name): name for name in frame} if isinstance(frame, pd.DataFrame) else {}
    return {source: [labels.get(n, n) for n in names] for source, names in clusters.items()}


def _unit_vector(raw: np.ndarray, column: Column) -> np.ndarray:
    """Centred and of length one, so that dot products are correlations. Gaps take the mean."""
    present = ~np.isnan(raw)
    values = raw[present].astype(np.float64)
    vector = np.zeros(len(raw))
    if len(values) == 0:
        return vector
    if column.kind == "category":  # codes have no order
        codes, counts = np.unique(values, return_counts=True)
        values = (values == codes[counts.argmax()]).astype(np.float64)
    vector[present] = values - values.mean()
    return vector / (np.linalg.norm(vector) or 1.0)
