"""Why a row got its estimate: Shapley values over sources, then expected gradients by column.

The model answers from any subset of sources, so no background rows are invented for absent ones.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from keras import ops
from scipy.special import ndtri

from models.chunks import in_chunks
from models.encoding import SourceEncoder
from models.families.predictor import Predictor, by_position
from models.formulas import Tensor
from models.heads.base import Bounds
from models.missing import blank

_MOST_EXACT = 7  # sources
_COALITIONS, _FEWEST_ORDERS = 256, 4
_PAIRS = 10  # of steps along the path, each from its own two references


def contributions(
    predictor: Predictor,
    raw: Sequence[np.ndarray],
    used: np.ndarray,
    picks: np.ndarray,
    bounds: Bounds,
    by_column: bool,
) -> np.ndarray:
    """(rows, 1 + sources or columns), the base first. `picks` says which output of each row."""
    features, explained = (
        predictor.features(raw),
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
        parts = _column_parts(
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


def _column_parts(
    predictor: Predictor,
    raw: Sequence[np.ndarray],
    used: np.ndarray,
    picks: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """(rows, columns): each source's one of `parts`, divided among its columns.

    `picks`, (rows, outputs), is one-hot for the output explained. The columns get their expected
    gradients (Erion et al., 2021), and what those leave over goes to the larger ones.
    """
    encoders, rng = predictor.intake.encoders, np.random.default_rng(0)
    references = [_references(encoder, rng) for encoder in encoders]

    def integrate(tensors: list[Tensor]) -> list[Tensor]:
        present, chosen, *sources = tensors
        ends = [encoder.expand(x) for encoder, x in zip(encoders, sources, strict=True)]
        totals = [ops.zeros_like(end) for end in ends]
        for step, starts in enumerate(zip(*references, strict=True)):
            share = (step // 2 + 0.5) / _PAIRS
            moves = [end - start for end, start in zip(ends, starts, strict=True)]
            points = [start + share * move for start, move in zip(starts, moves, strict=True)]
            with tf.GradientTape() as tape:
                tape.watch(points)
                features = [
                    blank(encoder.reduce(point), present[:, i : i + 1] < 1)
                    for i, (encoder, point) in enumerate(zip(encoders, points, strict=True))
                ]
                answers = predictor.summary(predictor.network(by_position(features)), present)
                explained = ops.sum(chosen * predictor.head.estimates(answers))
            slopes = tape.gradient(explained, points, unconnected_gradients="zero")
            totals = [
                t + slope * move / (2 * _PAIRS)
                for t, slope, move in zip(totals, slopes, moves, strict=True)
            ]
        return [ops.sum(total, axis=1) if len(total.shape) == 3 else total for total in totals]

    divided = []
    integrals = in_chunks(integrate, [used, picks, *raw], predictor.units)
    for encoder, integral, part in zip(encoders, integrals, parts.T, strict=True):
        columns = np.zeros((len(integral), encoder.shape[-1]))
        np.add.at(columns.T, encoder.feature_columns(), np.nan_to_num(integral).T)
        sizes = columns**2 + 1e-300
        columns += (part - columns.sum(axis=1))[:, None] * (
            sizes / sizes.sum(axis=1, keepdims=True)
        )
        divided.append(columns)
    return np.hstack(divided)


def _references(encoder: SourceEncoder, rng: np.random.Generator) -> np.ndarray:
    """Features with the training rows' spread, in mirrored pairs so that a line is met exactly."""
    distances = ndtri(0.5 + (np.arange(_PAIRS) + 0.5) / (2 * _PAIRS))
    spread = rng.permuted(np.outer(distances, np.ones(len(encoder.numbers))), axis=0)
    spread *= rng.choice([-1, 1], spread.shape) * (np.asarray(encoder.inverse_scale) > 0)
    features = np.tile(encoder.average_features(), (2 * _PAIRS, 1))
    features[::2, : len(encoder.numbers)], features[1::2, : len(encoder.numbers)] = spread, -spread
    return features
