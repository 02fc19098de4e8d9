"""Intervals that keep their level: adaptive conformal inference on the logarithm of the width.

The rule is that of Gibbs and Candès (2021), applied to the width itself, so that it needs no
store of past errors. With late labels it can only move slowly, or it would overshoot. So a quicker
tracker of the errors' quantile does most of the work, and the rule removes what bias is left.
"""

from typing import Any, NamedTuple

import numpy as np

from models.streams.arrays import Array, clip

_TRACKING_STEP, _SKEW_STEP, _CONFORMAL_STEP = 0.04, 0.01, 0.005
_EDGE = 0.1  # of the half-width. A miss fades in over it, so that rounding cannot flip one.
_WIDEST = 7.0  # a bound on the logarithms, against winding up
_SIDES = np.array([-1.0, 1.0])


class Widths(NamedTuple):
    """The state: logarithms of factors on a row's scale."""

    tracked: Array  # (2,): below and above the estimate
    conformal: Array  # (1,)


def half_widths(xp: Any, state: Widths, scale: Array) -> Array:
    """How far the interval reaches below and above the estimate."""
    return scale * xp.exp(state.tracked + state.conformal)


def update(
    xp: Any, state: Widths, error: Array, scale: Array, issued: Array, level: float
) -> Widths:
    """Learn from a row's error, whose interval had the half-widths `issued`."""

    def misses(half: Array) -> Array:
        return clip(xp, 0.5 + (error * _SIDES / half - 1) / _EDGE, 0.0, 1.0)

    now = misses(scale * xp.exp(state.tracked))
    tracked = state.tracked + _TRACKING_STEP * (xp.sum(now) - (1 - level))
    tracked = tracked + _SKEW_STEP * (2 * now - xp.sum(now))
    conformal = state.conformal + _CONFORMAL_STEP * (xp.sum(misses(issued)) - (1 - level))
    return Widths(clip(xp, tracked, -_WIDEST, _WIDEST), clip(xp, conformal, -1.0, 1.0))
