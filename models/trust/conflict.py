"""Conflict: how badly each numeric cell of a table sits with the rest of its row.

A cell's surprise is log p(cell) - log p(cell | rest of the row): the evidence that it came from
another row. A value outside the training range adds to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from features.layout import Column, SourceLayout
from models.arrays import Arrays
from models.folds import chunks, deal_folds, sample_rows
from models.scaling import standardisation
from models.trust.distance import column_scales
from models.trust.mixture import Mixtures, conditional_log_density, fit_mixtures
from models.trust.ranks import alarm_share, fit_ranks, tail_share

MOST_COLUMNS = 300

_FOLDS = 8
_FEWEST_ROWS, _MOST_ROWS = 10, 10_000
_MOST_COPIES = 5
_MOST_FLAGS = 16  # categories that serve as context
_FARTHEST = 100.0  # s.d.
_ROWS_PER_COMPONENT = np.array([40, 20, 10, 10, 6, 6])
_GRID, _STEP = np.linspace(-8, 8, 321, retstep=True)
_BANDWIDTHS = (0.1, 0.4)
_LEAST_DENSITY = 0.01
_OUTSIDE_NATS = 2.0  # for each s.d. outside the training range
_NAT = 0.1  # on the scale of `fit_ranks`
_CHUNK_CELLS = 100_000


@dataclass(frozen=True)
class Conflict:
    """Scores each numeric column from 0 to 1, uniformly on clean rows; made by `fit_conflict`."""

    arrays: Arrays

    @property
    def columns(self) -> list[str]:
        return self.arrays["columns"].tolist()

    def score(self, raw: Mapping[str, np.ndarray]) -> np.ndarray:
        """(rows, columns) from raw features by source; NaN for an empty cell."""
        rows = len(next(iter(raw.values())))
        scores = np.zeros((rows, len(self.columns)))
        for chunk in (
            chunks(np.arange(rows), _CHUNK_CELLS // scores.shape[1]) if scores.size else ()
        ):
            surprise = _surprise(self.arrays, _standardise(self.arrays, raw, chunk))
            scores[chunk] = 1 - tail_share(surprise, self.arrays)
        return scores

    def suspect_column(self, scores: np.ndarray) -> np.ndarray:
        """For each row the column of most conflict if that raises the alarm, else ""."""
        bar = np.full((len(scores), 1), 1 - self.arrays["alarm"])
        return np.array(["", *self.columns])[np.hstack([bar, np.nan_to_num(scores)]).argmax(axis=1)]


def fit_conflict(
    sources: Sequence[SourceLayout],
    raw: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    false_alarm_rate: float = 0.01,
    seed: int = 0,
) -> tuple[Conflict, np.ndarray]:
    """A `Conflict` learnt from training rows, and their scores from fits that did not see them.

    It has no columns if the rows are under 10, or the numeric columns over `MOST_COLUMNS`. A
    source with more columns than there are rows is left out.
    """
    rows = len(raw[sources[0].name])
    flat = [source for source in sources if source.steps is None and len(source.columns) <= rows]
    columns = [column for source in flat for column in source.columns]
    numeric = [index for index, c in enumerate(columns) if c.kind == "number" and c.is_input]
    if not 0 < len(numeric) <= MOST_COLUMNS or rows < _FEWEST_ROWS:
        return Conflict({"columns": np.array([], str), "alarm": np.zeros(())}), np.zeros((rows, 0))

    sample, rng = sample_rows(rows, _MOST_ROWS, seed), np.random.default_rng(seed)
    values = np.hstack([raw[source.name][sample] for source in flat]).astype(float)
    layout = {
        "columns": np.array([columns[index].name for index in numeric]),
        "sources": np.array([source.name for source in flat]),
        "numeric": np.array(numeric),
        "flags": _commonest_categories(columns, values),
        "centre": standardisation(values[:, numeric])[0],
        "scale": column_scales(values[:, numeric]),
        "alarm": np.array(alarm_share(false_alarm_rate, len(numeric))),
    }
    z = _standardise(layout, raw, sample)
    sizes = _mixture_sizes(len(sample), z.shape[1], rows)
    surprise = np.zeros((len(sample), len(numeric)))
    its_groups = _copies(z) if groups is None else np.asarray(groups)[sample]
    for fold in deal_folds(len(sample), _FOLDS, its_groups, seed):
        others = _fit_densities(np.delete(z, fold, axis=0), len(numeric), sizes, rng)
        surprise[fold] = _surprise(others, z[fold])
    conflict = Conflict(layout | _fit_densities(z, len(numeric), sizes, rng) | fit_ranks(surprise))

    scores = conflict.score(raw) if len(sample) < rows else np.zeros_like(surprise)
    for chunk in chunks(np.arange(len(sample)), _CHUNK_CELLS // len(numeric)):
        scores[sample[chunk]] = 1 - tail_share(surprise[chunk], conflict.arrays)
    return conflict, scores


def _copies(z: np.ndarray) -> np.ndarray | None:
    """A group for each distinct row, lest its copy vouch for it, unless rows recur by nature."""
    distinct, groups = np.unique(np.nan_to_num(z), axis=0, return_inverse=True)
    return groups if len(z) / _MOST_COPIES <= len(distinct) < len(z) else None


def _commonest_categories(columns: Sequence[Column], values: np.ndarray) -> np.ndarray:
    """(flags, 2): the position and code of the categories that best divide the rows."""
    found = []
    for position, column in enumerate(columns):
        if column.kind == "category":
            codes, counts = np.unique_counts(values[values[:, position] >= 0, position])
            for rank in np.argsort(-counts, kind="stable")[1:]:  # the first is implied by the rest
                found.append((counts[rank], position, codes[rank]))
    common = [flag[1:] for flag in sorted(found, reverse=True) if flag[0] >= _FEWEST_ROWS]
    return np.array(common[:_MOST_FLAGS], int).reshape(-1, 2)


def _standardise(layout: Arrays, raw: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The numeric columns as z-scores, then 0 or 2 for each flag."""
    values = np.hstack([raw[name][rows] for name in layout["sources"].tolist()])
    z = (values[:, layout["numeric"]] - layout["centre"]) / layout["scale"]
    codes = values[:, layout["flags"][:, 0]]
    flags = np.where(codes >= 0, 2.0 * (codes == layout["flags"][:, 1]), np.nan)
    return np.hstack([np.clip(z, -_FARTHEST, _FARTHEST), flags])


def _mixture_sizes(sample: int, width: int, rows: int) -> list[int]:
    """One global component and ever more local ones, as far as the time to score allows."""
    sizes = sample / (_ROWS_PER_COMPONENT * max(1, width / 13))
    affordable = np.clip(1e8 / rows, 400, 6_000) / width
    sizes *= min(1, affordable / sizes.sum())
    return [1, *(int(size) for size in sizes if size >= 2)]


def _fit_densities(
    z: np.ndarray, numeric: int, sizes: list[int], rng: np.random.Generator
) -> Arrays:
    numbers = z[:, :numeric]
    known = ~np.isnan(numbers)
    counts = np.zeros((numeric, len(_GRID)))
    np.add.at(counts, (np.arange(numeric), _grid_position(numbers)), known)
    density = counts / (_STEP * np.maximum(known.sum(axis=0), 1)[:, None])
    smooth = np.mean([gaussian_filter1d(density, width / _STEP) for width in _BANDWIDTHS], axis=0)
    return fit_mixtures(z, sizes, rng)._asdict() | {
        "log_marginals": np.log(smooth + _LEAST_DENSITY),
        "lowest": np.min(numbers, axis=0, where=known, initial=0),
        "highest": np.max(numbers, axis=0, where=known, initial=0),
    }


def _grid_position(z: np.ndarray) -> np.ndarray:
    return np.rint((np.clip(np.nan_to_num(z), _GRID[0], _GRID[-1]) - _GRID[0]) / _STEP).astype(int)


def _surprise(densities: Arrays, z: np.ndarray) -> np.ndarray:
    numeric = len(densities["lowest"])
    mixtures, numbers = Mixtures(*(densities[name] for name in Mixtures._fields)), z[:, :numeric]
    alone = densities["log_marginals"][np.arange(numeric), _grid_position(numbers)]
    in_row = conditional_log_density(mixtures, z)[:, :numeric]
    outside = np.abs(numbers - np.clip(numbers, densities["lowest"], densities["highest"]))
    return _NAT * (alone - in_row + _OUTSIDE_NATS * outside)
