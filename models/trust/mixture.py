"""Mixtures of local Student-t components, and each cell's density given the rest of its row."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from models.folds import chunks

FREEDOM = 10.0

_FLOOR = 1e-4  # added to variances, so that a column of ties has a finite density
_FEWEST_ROWS = 3  # different ones in a component, so that no row is stored as it is
_COMMON = 10  # so many equal rows are a state of the plant, and nobody's own
_STRETCH = 0.7  # each mixture weighs the columns by log-normal factors of this spread
_CHUNK_CELLS = 250_000


class Mixtures(NamedTuple):
    """The components of several mixtures, one after another."""

    bounds: np.ndarray  # (mixtures + 1,): where each begins, and the last ends
    log_weights: np.ndarray  # (components,), with half the log determinant of each precision
    means: np.ndarray  # (components, columns)
    precisions: np.ndarray  # (components, columns, columns)


def fit_mixtures(values: np.ndarray, sizes: list[int], rng: np.random.Generator) -> Mixtures:
    """A mixture of about each size, from standardised rows with NaN for gaps.

    A component is the mean and covariance of the rows nearest to one drawn at random.
    Expectation-maximisation on top of that costs several times as much and detects no more.
    """
    distinct = np.unique(np.nan_to_num(values), axis=0, return_index=True)[1]
    values = _fill_gaps(values, rng)
    parts = [_components(values, _partition(values, distinct, size, rng)) for size in sizes]
    counts, means, covariances = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    log_weights = np.log(counts / len(values)) - 0.5 * np.linalg.slogdet(covariances)[1]
    arrays = (log_weights, means, np.linalg.inv(covariances))
    bounds = np.cumsum([0, *(len(part[0]) for part in parts)])
    return Mixtures(bounds, *(array.astype("float32") for array in arrays))


def _fill_gaps(values: np.ndarray, rng: np.random.Generator, sweeps: int = 5) -> np.ndarray:
    """Draws each empty cell from its linear regression on the others (Gibbs sampling)."""
    empty, filled = np.isnan(values), np.nan_to_num(values)
    for _ in range(sweeps if empty.any() else 0):
        _, (mean,), (covariance,) = _components(filled, np.zeros(len(filled), int))
        precision = np.linalg.inv(covariance)
        for column in np.flatnonzero(empty.any(axis=0)):
            rows, stiffness = empty[:, column], precision[column, column]
            filled[rows, column] -= (filled[rows] - mean) @ precision[column] / stiffness
            filled[rows, column] += rng.normal(size=rows.sum()) / np.sqrt(stiffness)
    return filled


def _partition(
    values: np.ndarray, distinct: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's cell. A cell with too few rows gives them to its neighbours."""
    stretched = (values * rng.lognormal(0, _STRETCH, values.shape[1])).astype("float32")
    seeds = stretched[rng.choice(len(values), min(size, len(values)), replace=False)]
    nearness = stretched @ seeds.T - 0.5 * np.square(seeds).sum(axis=1)
    cells = nearness.argmax(axis=1)
    counts = np.bincount(cells, minlength=len(seeds))
    different = np.bincount(cells[distinct], minlength=len(seeds))
    kept = (different >= min(_FEWEST_ROWS, different.max())) | (counts >= _COMMON)
    moved = ~kept[cells]
    cells[moved] = np.where(kept, nearness[moved], -np.inf).argmax(axis=1)
    return cells


def _components(values: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts, means, and covariances drawn towards the pooled one."""
    rows, width = values.shape
    ordered, counts = values[np.argsort(cells, kind="stable")], np.unique_counts(cells).counts
    bounds = np.r_[0, np.cumsum(counts)]
    means = np.add.reduceat(ordered, bounds[:-1]) / counts[:, None]
    centred = ordered - np.repeat(means, counts, axis=0)
    scatter = np.array([centred[a:b].T @ centred[a:b] for a, b in pairwise(bounds)])
    pooled = scatter.sum(axis=0) / rows
    pooled += np.diag(np.diag(pooled)) * (width / rows)
    borrowed = 0.3 * max(1, width / 13) ** 2
    covariances = (scatter + borrowed * pooled) / (counts + borrowed)[:, None, None]
    return counts, means, covariances + _FLOOR * np.eye(width)


def conditional_log_density(mixtures: Mixtures, values: np.ndarray) -> np.ndarray:
    """log p(cell | the row's other known cells), averaged over the mixtures; NaN for a gap."""
    empty = np.isnan(values)
    gaps = empty.sum(axis=1)
    result = np.full(values.shape, np.nan, "float32")
    for count in np.unique(gaps[gaps < values.shape[1]]).tolist():
        rows = np.flatnonzero(gaps == count)
        rows = rows[np.lexsort(empty[rows].T)] if count else rows  # so that chunks share patterns
        size = max(4, _CHUNK_CELLS // (mixtures.means.size * max(count // 2, 1)))
        for chunk in chunks(rows, size):
            columns = np.ascontiguousarray(values[chunk].T, "float32")
            result[chunk] = _conditional(mixtures, columns, count).T
    return np.where(empty, np.nan, result)


def _conditional(mixtures: Mixtures, values: np.ndarray, gaps: int) -> np.ndarray:
    """For (columns, rows) with `gaps` NaN in every row. Arrays run (components, columns, rows)."""
    centred = values - mixtures.means[:, :, None]
    if gaps:
        centred, stiffness, log_weights = _integrate_gaps(mixtures, centred, gaps)
    else:
        stiffness = np.diagonal(mixtures.precisions, axis1=1, axis2=2)[:, :, None]
        log_weights = mixtures.log_weights[:, None, None]
    pulls = mixtures.precisions @ centred
    power = (FREEDOM + len(values) - gaps) / 2
    spread = FREEDOM + np.maximum(np.einsum("kir,kir->kr", pulls, centred), 0)[:, None]
    whole = log_weights - power * np.log(spread)
    # The floor is for rounding: a far cell's own term is nearly all of the spread.
    rest = np.maximum(spread - pulls * pulls / stiffness, np.maximum(1e-5 * spread, FREEDOM))
    without = (log_weights - 0.5 * np.log(stiffness)) - (power - 0.5) * np.log(rest)
    ratios = [_log_sum(whole[a:b]) - _log_sum(without[a:b]) for a, b in pairwise(mixtures.bounds)]
    return np.mean(ratios, axis=0) + gammaln(power) - gammaln(power - 0.5) - 0.5 * np.log(np.pi)


def _integrate_gaps(
    mixtures: Mixtures, centred: np.ndarray, gaps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gaps at their most likely values, and the diagonal and weights of the marginal components."""
    empty = np.isnan(centred[0])
    centred = np.where(empty, 0, centred)
    places = np.nonzero(empty.T)[1].reshape(-1, gaps)
    patterns, which = np.unique(places, axis=0, return_inverse=True)
    links = mixtures.precisions[:, patterns].astype("float64")  # (components, patterns, gaps, all)
    block = np.take_along_axis(links, patterns[None, :, None, :], axis=3)
    inverse = np.linalg.inv(block) if gaps > 1 else 1 / block
    rows = np.arange(len(places))[:, None]
    pulled = (mixtures.precisions @ centred)[:, places, rows]
    centred[:, places, rows] = -np.einsum("krgh,krh->krg", inverse[:, which], pulled)
    diagonal = np.diagonal(mixtures.precisions, axis1=1, axis2=2)[:, None]
    schur = np.maximum(diagonal - (links * (inverse @ links)).sum(axis=2), 1e-6 * diagonal)
    log_weights = mixtures.log_weights[:, None] - 0.5 * np.linalg.slogdet(block)[1]
    return (
        centred,
        schur.astype("float32")[:, which].mT,
        log_weights.astype("float32")[:, None, which],
    )


def _log_sum(terms: np.ndarray) -> np.ndarray:
    top = terms.max(axis=0)
    return top + np.log(np.exp(np.maximum(terms - top, -50)).sum(axis=0))
