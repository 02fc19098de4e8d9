"""Divides a source's contribution among its columns, by expected gradients."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from keras import ops
from scipy.special import ndtri

from models.chunks import in_chunks
from models.encoding import SourceEncoder
from models.families.answerer import by_position
from models.families.predictor import Predictor
from models.formulas import Tensor
from models.missing import blank

_PAIRS = 10  # of steps along the path, each from its own two references


def column_parts(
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
