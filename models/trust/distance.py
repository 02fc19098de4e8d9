"""How far a row lies from the training rows: a Mahalanobis distance between normal scores.

Each column is first bent towards a normal shape. A long tail is thereby drawn in, so it raises no
false alarms, and a hard edge (a concentration never below zero) is stretched, so crossing it shows.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from models.arrays import is_keras, namespace
from models.formulas import squared_norm
from models.scaling import FARTHEST, standardisation

Statistics = dict[str, Any]

_LEVELS = np.array([0.001, 0.03, 0.2, 0.5, 0.8, 0.97, 0.999])
_NARROWEST = 0.1  # in s.d. per unit of normal score, for a stretch that holds only ties
_NARROWEST_EDGE = 0.25
_EDGE_GAIN = 3.0  # how much faster a value counts once it has left the usual range
_STRAIGHT = 0.3  # the share of the plain z-score in the bent one, which keeps linear relations
_FEW_VALUES = 10
_RIDGE = 0.02


def column_scales(values: np.ndarray) -> np.ndarray:
    """Each column's s.d. A constant gets one so small that any real change is far out."""
    centre, inverse = standardisation(values)
    constant = 1e-3 * np.where(centre == 0, 1, np.abs(centre))
    return np.maximum(np.where(inverse > 0, 1 / np.where(inverse > 0, inverse, 1), constant), 1e-30)


def fit_distance(values: np.ndarray, scales: np.ndarray) -> Statistics:
    """The statistics that `squared_distance` needs, from (rows, columns) with NaN for gaps."""
    knots = _knots(values)
    centre = knots[len(knots) // 2]
    knots = (knots - centre) / scales
    rises = np.diff(ndtri(_LEVELS))[:, None]
    runs = np.diff(knots, axis=0) / rises
    edges = _EDGE_GAIN / np.maximum(runs[[0, -1]], _NARROWEST_EDGE)
    slopes = np.concatenate([edges[:1], 1 / np.maximum(runs, _NARROWEST), edges[1:]])
    far = np.full((1, len(centre)), FARTHEST)
    statistics = {
        "centre": centre,
        "inverse_scale": 1 / scales,
        "starts": np.concatenate([-far, knots]),
        "ends": np.concatenate([knots, far]),
        "slopes": _STRAIGHT + (1 - _STRAIGHT) * slopes,
        "offset": np.zeros(len(centre)),
    }
    empty = np.isnan(values)
    bent = np.where(empty, np.nan, _bend(values, empty, statistics))
    statistics["offset"] = standardisation(bent)[0]
    # Outliers among the training rows must not make their kind look ordinary.
    centred = np.clip(np.nan_to_num(bent - statistics["offset"]), -4, 4)
    known = (~empty).sum(axis=0)
    covariance = centred.T @ centred / np.sqrt(np.maximum(np.outer(known, known), 1))
    variances, axes = np.linalg.eigh(covariance)
    ridge = _RIDGE + len(centre) / max(len(values), 1)
    return statistics | {"whitening": axes / np.sqrt(np.maximum(variances, 0) + ridge)}


def squared_distance(values: Any, statistics: Statistics, gaps: bool = True) -> Any:
    """(rows, 1). An empty cell takes the value that suits the rest of its row."""
    xp = namespace(values)
    gaps = gaps and (is_keras(values) or np.isnan(values).any())
    empty = xp.isnan(values) if gaps else None
    bent, whitening = _bend(values, empty, statistics), statistics["whitening"]
    if not gaps or whitening.shape[0] == 1:
        return squared_norm(xp.matmul(bent, whitening))
    # One exact line search on the empty cells: the minimum for one, and close to it for several.
    white = xp.matmul(xp.where(empty, 0.0, bent), whitening)
    slope = xp.where(empty, xp.matmul(white, xp.transpose(whitening)), 0.0)
    move = xp.matmul(slope, whitening)
    return squared_norm(white - move * (squared_norm(slope) / (squared_norm(move) + 1e-12)))


def _bend(values: Any, empty: Any, statistics: Statistics) -> Any:
    xp = namespace(values)
    z = (values - statistics["centre"]) * statistics["inverse_scale"]
    if empty is not None:
        z = xp.where(empty, 0.0, z)
    pieces = xp.minimum(xp.maximum(xp.expand_dims(z, 1), statistics["starts"]), statistics["ends"])
    return xp.sum(pieces * statistics["slopes"], axis=1) - statistics["offset"]


def _knots(values: np.ndarray) -> np.ndarray:
    """(levels, columns) quantiles. Every value of a flag or a small count is within the ends."""
    if not len(values):
        return np.zeros((len(_LEVELS), values.shape[1]))
    ordered = np.sort(values, axis=0)  # NaN goes last
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    few = (np.diff(ordered, axis=0) > 0).sum(axis=0) < _FEW_VALUES
    levels = np.where(few, np.r_[0, _LEVELS[1:-1], 1][:, None], _LEVELS[:, None])
    below, share = np.divmod(levels * last, 1)
    below = below.astype(int)
    low, high = (np.take_along_axis(ordered, at, 0) for at in (below, np.minimum(below + 1, last)))
    return np.nan_to_num(low + share * (high - low))
