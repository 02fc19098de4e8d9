"""A source is missing from a row where all of it is NaN. For arrays and tensors alike."""

import math
from collections.abc import Sequence

import numpy as np

from models.arrays import Tensor, as_float, is_keras, namespace


def is_missing(values: Tensor) -> Tensor:
    """(rows, 1): whether all of the row is NaN."""
    xp = namespace(values)
    flat = (
        values if len(values.shape) == 2 else xp.reshape(values, (-1, math.prod(values.shape[1:])))
    )
    return xp.all(xp.isnan(flat), axis=1, keepdims=True)


def presence(sources: Sequence[Tensor]) -> Tensor:
    """(rows, sources): booleans for arrays, and 1 or 0 for tensors."""
    gone = namespace(sources[0]).concatenate([is_missing(values) for values in sources], axis=1)
    return 1 - as_float(gone) if is_keras(gone) else ~gone


def blank(values: Tensor, gone: Tensor) -> Tensor:
    """`values` with NaN throughout the rows where the (rows, 1) mask is true."""
    xp = namespace(gone)
    mask = xp.expand_dims(gone, -1) if len(values.shape) == 3 else gone
    return values + xp.where(mask, np.float32("nan"), np.float32(0))


def blanked(sources: Sequence[Tensor], gone: Tensor) -> list[Tensor]:
    """NaN for the sources that `gone`, (rows, sources), marks."""
    if not (is_keras(gone) or gone.any()):
        return list(sources)
    return [blank(values, gone[:, i : i + 1]) for i, values in enumerate(sources)]


def zero_nan(values: Tensor) -> Tensor:
    xp = namespace(values)
    return xp.where(xp.isnan(values), np.float32(0), values)


def own_sources(n_members: int, n_sources: int) -> np.ndarray:
    """(members, sources): 1 where member i meets source i modulo the number of sources."""
    return np.eye(n_sources, dtype="float32")[np.arange(n_members) % n_sources]


def pattern_flags(present: Tensor) -> Tensor:
    """`pattern_of` in a graph, one-hot, so that a product looks up each row's calibration."""
    xp, absent = namespace(present), 1 - present
    count = xp.sum(absent, axis=1, keepdims=True)
    whole, several = xp.clip(1 - count, 0.0, 1.0), xp.clip(count - 1, 0.0, 1.0)
    return xp.concatenate([whole, absent * (1 - several), several], axis=1)


def pattern_of(present: np.ndarray) -> np.ndarray:
    """Rows calibrated alike: 0 if whole, 1 + i with source i missing, then with several."""
    return pattern_flags(as_float(present)).argmax(axis=1)
