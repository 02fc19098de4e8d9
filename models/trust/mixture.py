"""Mixtures of Student-t components, and each cell's density given the rest of its row."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

_FREEDOM = 5.0
_ROUNDS = 5
_FLOOR = 1e-3  # added to variances, so that a column of ties has a finite density
_PRIOR_ROWS = 2.0  # how many rows' worth of the pooled covariance each component borrows
_CHUNK_CELLS = 400_000


class Mixture(NamedTuple):
    log_weights: np.ndarray  # (components,), with half the log determinant of each precision
    means: np.ndarray  # (components, columns)
    precisions: np.ndarray  # (components, columns, columns)


def fit_mixtures(values: np.ndarray, sizes: list[int], rng: np.random.Generator) -> Mixture:
    """The average of one mixture of each size, fitted to complete, standardised rows."""
    parts = [_fit(values, size, rng) for size in sizes]
    return Mixture(
        *(np.concatenate(arrays).astype("float32") for arrays in zip(*parts, strict=True))
    )


def _fit(values: np.ndarray, size: int, rng: np.random.Generator) -> Mixture:
    """A few rounds of expectation-maximisation, from cells around random rows."""
    rows, width = values.shape
    seeds = values[rng.choice(rows, min(size, rows), replace=False)]
    nearest = (values @ seeds.T - 0.5 * np.square(seeds).sum(axis=1)).argmax(axis=1)
    shares = (nearest == np.unique(nearest)[:, None]).astype(float)
    mixture = _maximise(values, shares)
    for _ in range(_ROUNDS if size > 1 else 0):
        centred = values - mixture.means[:, None]
        distances = np.einsum("kri,kri->kr", centred @ mixture.precisions, centred)
        fit = mixture.log_weights[:, None] - (_FREEDOM + width) / 2 * np.log(_FREEDOM + distances)
        shares = np.exp(fit - fit.max(axis=0))
        mixture = _maximise(values, shares / shares.sum(axis=0))
    return mixture


def _maximise(values: np.ndarray, shares: np.ndarray) -> Mixture:
    counts = shares.sum(axis=1) + 1e-9
    means = shares @ values / counts[:, None]
    centred = values - means[:, None]
    scatter = (centred * shares[:, :, None]).mT @ centred
    pooled = scatter.sum(axis=0) / len(values)
    covariances = (scatter + _PRIOR_ROWS * pooled) / (counts + _PRIOR_ROWS)[:, None, None]
    covariances += _FLOOR * np.eye(values.shape[1])
    log_weights = np.log(counts / len(values)) - 0.5 * np.linalg.slogdet(covariances)[1]
    return Mixture(log_weights, means, np.linalg.inv(covariances))


def conditional_log_density(mixture: Mixture, values: np.ndarray) -> np.ndarray:
    """log p(cell | the row's other known cells), for (rows, columns) with NaN for gaps."""
    empty = np.isnan(values)
    gaps = empty.sum(axis=1)
    result = np.full(values.shape, np.nan, "float32")
    for count in np.unique(gaps[gaps < values.shape[1]]):
        rows = np.flatnonzero(gaps == count)
        size = max(1, _CHUNK_CELLS // (mixture.means.size * max(count, 1)))
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            result[chunk] = _conditional(mixture, values[chunk].astype("float32"), count)
    return np.where(empty, np.nan, result)


def _conditional(mixture: Mixture, values: np.ndarray, gaps: int) -> np.ndarray:
    """For rows with the same number of gaps. Arrays run (components, rows, columns)."""
    empty = np.isnan(values)
    centred = np.where(empty, 0, values - mixture.means[:, None])
    pulls = centred @ mixture.precisions
    stiffness = np.diagonal(mixture.precisions, axis1=1, axis2=2)[:, None]
    log_weights = mixture.log_weights[:, None]
    if gaps:  # integrate them out, by the Schur complement of the precision
        where = np.nonzero(empty)[1].reshape(len(values), gaps)
        patterns, which = np.unique(where, axis=0, return_inverse=True)
        links = mixture.precisions[:, patterns].astype("float64")
        block = np.take_along_axis(links, patterns[None, :, None, :], axis=3)
        slopes = np.linalg.solve(block, links)
        pulled = np.take_along_axis(pulls, where[None], axis=2)
        pulls = pulls - np.einsum("krg,krgi->kri", pulled, slopes[:, which])
        stiffness = np.where(empty, 1, stiffness - (links * slopes).sum(axis=2)[:, which])
        log_weights = log_weights - 0.5 * np.linalg.slogdet(block)[1][:, which]
    power = float(_FREEDOM + values.shape[1] - gaps) / 2
    spread = _FREEDOM + np.maximum(np.einsum("kri,kri->kr", pulls, centred), 0)
    whole = log_weights - power * np.log(spread)
    # The floor is for rounding: a far cell's own term is nearly all of the spread.
    rest = np.maximum(spread[..., None] - pulls**2 / stiffness, _FREEDOM + 1e-5 * spread[..., None])
    without = log_weights[..., None] - 0.5 * np.log(stiffness) - (power - 0.5) * np.log(rest)
    constant = gammaln(power) - gammaln(power - 0.5) - 0.5 * np.log(np.pi)
    return _log_sum(whole)[:, None] - _log_sum(without) + constant


def _log_sum(terms: np.ndarray) -> np.ndarray:
    top = terms.max(axis=0)
    return top + np.log(np.exp(np.maximum(terms - top, -50)).sum(axis=0))
