"""Turns scores of strangeness into the share of clean rows that are at least as strange."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from configs.errors import InputWarning, listing
from models.arrays import namespace

_BODY = np.r_[1, 0.995, 0.98, 0.96, np.linspace(0.93, 0.18, 13)]  # the shares at the first knots
_SHOULDER = 0.125  # from this share on, the knots' shares shrink geometrically
_KNOTS = 33
_CLOSEST = 1e-4  # between knots, so that tied scores get the share of the first
_TAIL_SCALE = 0.3
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS = 10, 5_000, 200_000


def fit_ranks(scores: np.ndarray) -> dict[str, np.ndarray]:
    """What `tail_share` needs, from clean rows' (rows, scores) on a log scale; NaN is ignored."""
    knots, shares = np.zeros((2, scores.shape[1], _KNOTS))
    for index, column in enumerate(scores.T):
        known = column[~np.isnan(column)]
        least = 1 / (len(known) + 1)
        shoulder = max(_SHOULDER, least)
        tail = np.geomspace(shoulder, least, _KNOTS - len(_BODY))
        shares[index] = np.r_[np.maximum(_BODY, least), tail]
        if len(known):
            knots[index] = np.quantile(known, 1 - shares[index], method="weibull")
    spacing = _CLOSEST * np.arange(_KNOTS)
    knots = np.maximum.accumulate(knots - spacing, axis=1) + spacing
    return {
        "knots": knots[:, 1:],
        "inverse_widths": 1 / np.diff(knots, axis=1),
        "drops": -np.diff(shares, axis=1),
        # A handful of rows says nothing of what lies beyond them, so raises no alarm.
        "largest": np.where((~np.isnan(scores)).sum(axis=0) < _FEWEST_ROWS, 1e30, knots[:, -1]),
        "least_share": shares[:, -1],
    }


def tail_share(scores: Any, ranks: dict[str, Any]) -> Any:
    """From 1 down to 0, and uniform on clean rows.

    Past the largest clean score it falls as a slow power, so that float32 still keeps the order.
    """
    xp = namespace(scores)
    below = (ranks["knots"] - xp.expand_dims(scores, 2)) * ranks["inverse_widths"]
    below = xp.clip(below, 0.0, 1.0)
    beyond = 1 + xp.maximum(scores - ranks["largest"], 0.0) * (1 / _TAIL_SCALE)
    share = xp.sum(below * ranks["drops"], axis=2) + ranks["least_share"] / (beyond * beyond)
    return xp.minimum(share, 1.0)


def alarm_share(false_alarm_rate: float, candidates: int) -> float:
    """The tail share below which one of several candidates is named (Šidák's correction)."""
    return 1 - (1 - false_alarm_rate) ** (1 / max(candidates, 1))


def calibration_rows(false_alarm_rate: float, candidates: int) -> int:
    """How many rows are worth scoring: more would hardly move the alarm's threshold."""
    wanted = 10 / alarm_share(false_alarm_rate, candidates)
    return int(np.clip(wanted, _USUAL_ROWS, _MOST_ROWS))


def warn_if_too_few(counts: Mapping[str, int], false_alarm_rate: float) -> None:
    """`counts` has, for each source, the number of training rows that it is present in."""
    needed = math.ceil(round(1 / false_alarm_rate, 9)) - 1
    short = [name for name, count in counts.items() if count < needed]
    if short:
        which = "" if len(short) == len(counts) else f" for {listing(short)}"
        warnings.warn(
            f"{max(counts[name] for name in short):,} training rows cannot certify a false-alarm "
            f"rate of {100 * false_alarm_rate:g}%{which}, which takes at least {needed:,}. "
            "A source is named as suspect only well beyond the strangest of them, and the rate "
            "is approximate.",
            InputWarning,
            stacklevel=4,
        )
