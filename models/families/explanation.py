"""Why a row got its estimate: Shapley values over sources, then expected gradients by column.

The model answers from any subset of sources, so no background rows are invented for absent ones.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from models.arrays import Arrays, Tensor, as_float, in_chunks, namespace
from models.encoding import Encoder
from models.families.model import SourceModel
from models.heads.base import Bounds
from models.missing import blanked, presence

_MOST_EXACT = 7  # sources
_COALITIONS, _FEWEST_ORDERS = 256, 4
_PAIRS = 10  # of steps along the path, each from its own two references


def contributions(
    model: SourceModel,
    raw: Arrays,
    set_aside: bool | str,
    label: Any,
    bounds: Bounds,
    by_column: bool,
) -> np.ndarray:
    """(rows, 1 + sources or columns), the base first."""
    head, answers, sources = model.head, model.answer(raw, set_aside), list(raw.values())
    estimates, used, features = head.estimates(answers), answers["used"], model.features(sources)
    picks = head.output_to_explain(estimates, label)

    def value(coalitions: np.ndarray) -> np.ndarray:
        found = model.from_subsets(features, used, coalitions)["estimates"]
        return head.explained(found, bounds)[:, np.arange(len(picks)), picks]

    base = head.explained(np.full(estimates.shape[1], np.nan), bounds)[picks]
    # Less the base, so that a target far from zero keeps its digits.
    parts = used * shapley_values(lambda coalitions: value(coalitions) - base, len(raw))
    if by_column:
        chosen = np.eye(estimates.shape[1], dtype="float32")[picks]
        gradients = in_chunks(
            lambda some: _expected_gradients(model, *some), [used, chosen, *sources], model.units
        )
        parts = head.unit * np.hstack(list(map(_divided, parts.T / head.unit, gradients)))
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


def _expected_gradients(
    model: SourceModel, used: np.ndarray, chosen: np.ndarray, *raw: np.ndarray
) -> list[np.ndarray]:
    """For each source, (rows, columns): those of the `chosen` estimates (Erion et al., 2021)."""
    encoders, rng = model.encoders, np.random.default_rng(0)
    references = [_references(encoder, rng) for encoder in encoders]
    ends = [encoder.expand(values) for encoder, values in zip(encoders, raw, strict=True)]

    def explained(points: Sequence[Tensor]) -> Tensor:
        reduced = [encoder.reduce(point) for encoder, point in zip(encoders, points, strict=True)]
        features = blanked(reduced, used < 1)
        estimates = model.head.estimates(model.pooled(features, as_float(presence(features))))
        return namespace(estimates).sum(estimates * chosen)

    totals = [np.zeros_like(end) for end in ends]
    for step, starts in enumerate(zip(*references, strict=True)):
        share = (step // 2 + 0.5) / _PAIRS
        moves = [end - start for end, start in zip(ends, starts, strict=True)]
        points = [start + share * move for start, move in zip(starts, moves, strict=True)]
        slopes = model.network.gradient(explained, points)
        for total, slope, move in zip(totals, slopes, moves, strict=True):
            total += np.nan_to_num(slope) * move / (2 * _PAIRS)
    by_column = [np.zeros((len(used), encoder.shape[-1])) for encoder in encoders]
    for encoder, total, columns in zip(encoders, totals, by_column, strict=True):
        np.add.at(
            columns.T, encoder.feature_columns(), (total.sum(1) if total.ndim == 3 else total).T
        )
    is_input = ([column.is_input for column in source.columns] for source in model.schema.sources)
    return [columns[:, kept] for columns, kept in zip(by_column, is_input, strict=True)]


def _divided(part: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """A source's part by column. What the gradients leave over goes to the larger ones."""
    sizes = gradients**2 + 1e-300
    return gradients + (part - gradients.sum(axis=1))[:, None] * (
        sizes / sizes.sum(1, keepdims=True)
    )


def _references(encoder: Encoder, rng: np.random.Generator) -> np.ndarray:
    """Features with the training rows' spread, in mirrored pairs so that a line is met exactly."""
    distances = ndtri(0.5 + (np.arange(_PAIRS) + 0.5) / (2 * _PAIRS))
    spread = rng.permuted(np.outer(distances, np.ones(len(encoder.numbers))), axis=0)
    spread *= rng.choice([-1, 1], spread.shape) * (encoder.inverse_scale > 0)
    features = np.tile(encoder.average_features(), (2 * _PAIRS, 1))
    features[::2, : len(encoder.numbers)], features[1::2, : len(encoder.numbers)] = spread, -spread
    return features
