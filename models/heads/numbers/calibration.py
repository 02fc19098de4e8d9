"""Fits the members' variances, and their tails, to errors on rows that they held out.

A network's mean goes on improving long after its sigma has grown overconfident. So training runs
for the mean's sake, and `slope * variance + offset` is fitted afterwards.
"""

from typing import NamedTuple

import numpy as np

from models.forecast.mixtures import TAIL_WEIGHTS, tail_scales
from models.formulas import Outputs, gaussian_nll
from models.held_out import HeldOut

_BLENDS = np.array([0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.85, 0.93, 0.98])
_TAILS = np.arange(0, 0.61, 0.1)
_USUAL_TAILS, _TAILS_PRIOR_SD = 0.2, 0.15  # a prior, which decides when rows are few
_EM_STEPS = 12
_LEAST_VARIANCE = 1e-8
_OUTLYING = 16.0  # in variances
_MOST_INFERRED_OVERLAP = 0.2
_MOST_PAIRS = 4000
_SITE_SLOPE_SD = 0.3  # of a prior
_SKEW_ROWS, _MOST_SKEW = 200, 0.7


class Rescaling(NamedTuple):
    slopes: np.ndarray  # for the noise, then each source
    offsets: np.ndarray
    overlap: float
    tails: float


def fit_rescaling(held: HeldOut, source_mask: np.ndarray, tails: float | None = None) -> Rescaling:
    """By maximum likelihood over (row, member) pairs. `tails` is fitted too, unless given.

    With no pair to learn from, variances stay as they are.
    """
    active = held.present @ source_mask.T > 0
    rows, members = (index[:_MOST_PAIRS] for index in np.nonzero(held.held_by & active))
    if not len(rows):
        return Rescaling(
            np.ones(source_mask.shape[1] + 1), np.zeros(source_mask.shape[1] + 1), 0, 0
        )
    mean, noise, sigmas = Outputs.of(held.outputs[rows, members].astype(float))
    errors, variances = held.targets[rows] - mean[:, 0], np.hstack([noise, sigmas]) ** 2

    choices = _TAILS if tails is None else [tails]
    fits = [_fit_line(errors, variances[:, 0], choice) for choice in choices]
    prior = -0.5 * ((np.asarray(choices) - _USUAL_TAILS) / _TAILS_PRIOR_SD) ** 2
    best = int(np.argmax([fit[2] for fit in fits] + prior))
    lines = [fits[best]]
    for source, counted in enumerate((held.present[rows] * source_mask[members]).T > 0):
        own = (errors[counted], variances[counted, 1 + source])
        repeats_noise = np.array_equal(own[1], variances[counted, 0])  # as in a unified ensemble
        lines.append(lines[0] if repeats_noise else _fit_line(*own, 0.0))
    slopes, offsets, _ = np.transpose(lines)

    expected = slopes[0] * variances[:, 0] + offsets[0]
    overlap = _overlap(held.take(rows), active[rows], expected)
    return Rescaling(slopes, offsets, overlap, float(choices[best]))


def fit_skew(errors: np.ndarray) -> float:
    """How much further the upper 5% of errors lie than the lower; nearer 0 if they are few."""
    if not len(errors):
        return 0.0
    low, high = np.quantile(errors, [0.05, 0.95])
    skew = (
        (high + low) / max(high - low, _LEAST_VARIANCE) * len(errors) / (len(errors) + _SKEW_ROWS)
    )
    return float(np.clip(skew, -_MOST_SKEW, _MOST_SKEW))


def fit_site_line(
    means: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """The intercept and slope from estimates to targets. Few or noisy rows keep it near 1."""
    x, y = (values - np.average(values, weights=weights) for values in (means, targets))
    spread, product = weights @ x**2 + _LEAST_VARIANCE, weights @ (x * y)
    noise = np.average((y - product / spread * x) ** 2, weights=weights)
    pull = noise / _SITE_SLOPE_SD**2 + _LEAST_VARIANCE**0.5
    slope = max(float((product + pull) / (spread + pull)), 0.0)
    return float(np.average(targets - slope * means, weights=weights)), slope


def _fit_line(errors: np.ndarray, variances: np.ndarray, tails: float) -> tuple[float, ...]:
    """(slope, offset, log-likelihood), averaged over blends of the given and a flat variance."""
    typical = variances.mean()
    shapes = _BLENDS[:, None] * variances / typical + (1 - _BLENDS[:, None])
    squares = (errors**2 + _LEAST_VARIANCE) / shapes
    sizes, scales = squares.mean(axis=1), tail_scales(tails)[:, None, None]
    for _ in range(_EM_STEPS if tails else 1):
        sigmas = scales * np.sqrt(sizes[:, None] * shapes)
        joint = np.log(TAIL_WEIGHTS)[:, None, None] - gaussian_nll(errors, sigmas)
        peak = joint.max(axis=0)
        odds = np.exp(joint - peak)
        total = odds.sum(axis=0)
        sizes = np.mean((odds / scales**2).sum(axis=0) / total * squares, axis=1)
    likelihoods = np.sum(peak + np.log(total), axis=1)
    posterior = np.exp(likelihoods - likelihoods.max())
    posterior *= (
        sizes * (1 + 2 / len(errors)) / posterior.sum()
    )  # few errors leave the size in doubt
    return posterior @ _BLENDS / typical, posterior @ (1 - _BLENDS), likelihoods.max()


def _overlap(held: HeldOut, active: np.ndarray, expected: np.ndarray) -> float:
    """The share of a member's `expected` squared error that differs from member to member.

    It is read from members on an equal footing in a row: those that held it out or, failing two,
    those that trained on it. Training shrinks the latter's errors and differences alike, which
    leaves the share about right until they fit their rows exactly; so it is then capped.
    """
    held_by = held.held_by & active
    fresh = held_by.sum(axis=1, keepdims=True) > 1
    peers = np.where(fresh, held_by, active & ~held_by)
    count = np.maximum(peers.sum(axis=1), 1)
    errors = Outputs.of(held.outputs).errors(held.targets)[..., 0] / np.sqrt(expected)[:, None]
    centre = np.sum(errors, axis=1, where=peers) / count
    between = np.sum((errors - centre[:, None]) ** 2, axis=1, where=peers) / np.maximum(
        count - 1, 1
    )
    own = np.sum(errors**2, axis=1, where=peers) / count
    between, own = (np.mean(np.minimum(part, _OUTLYING)) for part in (between, own))
    share = float(between / max(own, _LEAST_VARIANCE))
    return share if fresh.mean() > 0.5 else min(share, _MOST_INFERRED_OVERLAP)
