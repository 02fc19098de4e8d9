"""Checks on what users pass to `fit`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array, check_random_state, column_or_1d

from configs.errors import InputError
from features.frames import to_pandas

MAX_MEMBERS = 200


def checked_inputs(X: Any) -> Any:
    """Tables and dicts pass as they are; anything else becomes an array of numbers or text."""
    if issparse(X):
        raise InputError("X is sparse, and sparse input is not supported. Pass X.toarray().")
    if isinstance(X := to_pandas(X), pd.DataFrame | Mapping):
        return X
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X differ in size. Resize or pad them to match.") from error
    if array.dtype.kind == "U":  # one word in a list of rows would turn every number into text
        array = np.asarray(X, object)
    return check_array(
        array, dtype=None, ensure_all_finite=False, allow_nd=True, ensure_min_samples=0
    )


def checked_column(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(to_pandas(y))
    if values.ndim == 2 and values.shape[1] == 1:
        values = column_or_1d(values, warn=True)
    if values.shape != (rows,):
        raise InputError(
            f"y should be a 1d array with a value for each of the {rows} rows, "
            f"but has the shape {values.shape}."
        )
    return values


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight has the shape {weights.shape}; it needs ({rows},).")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite, and not negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. At least one must be a non-zero number.")
    return np.broadcast_to(weights / weights.max(), rows)


def checked_groups(groups: Any, rows: int) -> np.ndarray | None:
    """Codes from 0, in order of appearance."""
    if groups is None:
        return None
    labels = np.asarray(to_pandas(groups), object)
    if labels.shape != (rows,):
        raise InputError(f"groups has the shape {labels.shape}; it needs ({rows},).")
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise InputError(f"groups is empty in row {np.argmax(codes < 0)}. Give every row a group.")
    return codes


def checked_count(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


def checked_classes(n_classes: Any) -> Any:
    if n_classes is not None and not (isinstance(n_classes, Integral) and int(n_classes) >= 2):
        raise InputError(f"n_classes must be at least 2, or None for a number, not {n_classes!r}.")
    return n_classes


def checked_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        limits = (-np.inf if low is None else float(low), np.inf if high is None else float(high))
        if limits[0] < limits[1]:
            return limits
    except (TypeError, ValueError):
        pass
    raise InputError(f"bounds must be (low, high), such as (0, 30) or (0, None); not {bounds!r}.")


def checked_set_aside(value: Any) -> bool | str:
    if isinstance(value, str) and value not in ("auto", "all"):
        raise InputError(f"set_aside is 'auto', True, False or 'all'; not {value!r}.")
    return value or False


def seed_of(random_state: Any) -> int:
    """None draws a fresh seed, without touching NumPy's global generator."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))
