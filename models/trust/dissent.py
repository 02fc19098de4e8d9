"""Dissent: how far an ordinary-looking source contradicts the others about the target."""

import numpy as np

from models.arrays import Arrays, Tensor, namespace
from models.formulas import log_softmax
from models.trust.ranks import fit_ranks, tail_share

_NAT = 0.2  # on the scale of `fit_ranks`
_TIE_BREAK = 0.01
_LEAST_SHIFT = 0.05  # in sigmas; a source that never moves the estimate contradicts nothing


def class_contradiction(alone: Tensor, evidence: Tensor, log_prior: Tensor) -> Tensor:
    """(rows, sources): the log odds that a source is of another row, given the other sources.

    Both are (rows, sources, classes): each source's probabilities, and its log likelihood ratios.
    """
    xp = namespace(alone)
    others = xp.exp(log_softmax(xp.sum(evidence, axis=1, keepdims=True) - evidence + log_prior))
    agreement = xp.sum(alone * others * xp.exp(-log_prior), axis=-1)
    # Two sources contradict each other equally, so the less certain one is named.
    return -_NAT * (xp.log(agreement + 1e-9) + _TIE_BREAK * xp.max(alone, axis=-1))


def fit_dissent(scores: np.ndarray) -> Arrays:
    """What `dissent` needs, from clean rows' (rows, sources) scores. NaN is ignored."""
    return fit_ranks(np.fmax.reduce(scores, axis=1, keepdims=True))


def dissent(scores: Tensor, ranks: Arrays) -> Tensor:
    """The share of clean rows in which no source scored as high."""
    xp = namespace(scores)
    return 1 - xp.reshape(tail_share(xp.reshape(scores, (-1, 1)), ranks), (-1, scores.shape[1]))


def fit_shifts(shifts: np.ndarray) -> Arrays:
    """For a number. A shift is how many sigmas a source moves the estimate of the other sources."""
    known = ~np.isnan(shifts)
    usual = np.sum(np.abs(shifts), axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    scales = usual + _LEAST_SHIFT
    return fit_dissent(np.log1p(np.abs(shifts) / scales)) | {"scales": scales}


def shift_dissent(shifts: np.ndarray, fitted: Arrays) -> np.ndarray:
    return dissent(np.log1p(np.abs(shifts) / fitted["scales"]), fitted)
