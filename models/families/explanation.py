"""Why a row got its estimate: Shapley values over sources, then expected gradients by column.

The model answers from any subset of sources, so no background rows are invented for absent ones.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from models.heads.base import Bounds

_MOST_EXACT = 7  # sources
_COALITIONS, _FEWEST_ORDERS = 256, 4


def contributions(
    predictor: Any,
    raw: Sequence[np.ndarray],
    used: np.ndarray,
    picks: np.ndarray,
    bounds: Bounds,
    by_column: bool,
) -> np.ndarray:
    """(rows, 1 + sources or columns), the base first. `picks` says which output of each row."""
    features, explained = (
        predictor.readied(raw),
        predictor.head.explained(predictor.summary, bounds),
    )

    def value(coalitions: np.ndarray) -> np.ndarray:
        estimates = predictor.from_subsets(features, used, coalitions)["estimates"]
        return explained(estimates)[:, np.arange(len(picks)), picks]

    outputs = predictor.head.n_classes or 1
    base = explained(np.full(outputs, np.nan))[picks]
    # Less the base, so that a target far from zero keeps its digits.
    parts = used * shapley_values(lambda coalitions: value(coalitions) - base, len(raw))
    if by_column:
        from models.families.attribution import column_parts  # which needs TensorFlow

        parts = column_parts(
            predictor, raw, used, np.eye(outputs)[picks], parts / predictor.head.unit
        )
        parts *= predictor.head.unit
    return np.where(used.any(axis=1, keepdims=True), np.column_stack([base, parts]), np.nan)


def shapley_values(value: Callable[[np.ndarray], np.ndarray], players: int) -> np.ndarray:
    """(rows, players), given a function from (coalitions, players) flags to (coalitions, rows).

    With many players, orders of joining are drawn, each with its reverse. The values still sum to
    that of all less that of none, and are exact up to interactions between pairs.
    """
    if players <= _MOST_EXACT:
        coalitions = (np.arange(2**players)[:, None] >> np.arange(players) & 1).astype(bool)
        others = coalitions.sum(axis=1, keepdims=True) - coalitions
        ways = np.array([players * math.comb(players - 1, size) for size in range(players)])
        return value(coalitions).T @ (np.where(coalitions, 1, -1) / ways[others])
    pairs = max(_FEWEST_ORDERS, _COALITIONS // players) // 2
    places = np.random.default_rng(0).random((pairs, players)).argsort(axis=1)
    places = np.concatenate([places, players - 1 - places])
    coalitions = places[:, None] < np.arange(players + 1)[:, None]
    values = value(coalitions.reshape(-1, players)).reshape(len(places), players + 1, -1)
    return np.take_along_axis(np.diff(values, axis=1), places[..., None], axis=1).mean(axis=0).T
