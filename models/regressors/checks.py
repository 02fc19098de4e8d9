"""Checks on what users pass to `fit`, shared by the estimators."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array, check_random_state

from configs.errors import InputError

MAX_MEMBERS = 200


def checked_inputs(X: Any) -> Any:
    """Tables and dicts pass as they are; anything else becomes a 2-D array of numbers or text."""
    if issparse(X):
        raise TypeError("Sparse input is not supported. Convert it with X.toarray().")
    if isinstance(X, pd.DataFrame | Mapping):
        return X
    dtype = object if isinstance(X, list | tuple) else None
    return check_array(X, dtype=dtype, ensure_all_finite=False)


def checked_target(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        values = values[:, 0]
    if values.shape != (rows,):
        raise InputError(
            f"y should be a 1d array with a number for each of the {rows} rows, "
            f"but has the shape {values.shape}."
        )
    if values.dtype.kind in "cMm":
        kind = "Complex data" if values.dtype.kind == "c" else "A date or duration as the target"
        raise InputError(f"{kind} not supported. Convert y to plain numbers.")
    numbers = np.asarray(pd.to_numeric(pd.Series(values), errors="coerce"), float)
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(
            f"y must hold finite numbers, with no NaN, infinity or text, but {len(bad)} rows "
            f"do not: the first is row {bad[0]}, {str(values[bad[0]])!r}. Correct or drop them."
        )
    return numbers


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
    labels = np.asarray(groups, object)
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


def checked_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        limits = (-np.inf if low is None else float(low), np.inf if high is None else float(high))
        if limits[0] < limits[1]:
            return limits
    except (TypeError, ValueError):
        pass
    raise InputError(f"bounds must be (low, high), such as (0, 30) or (0, None); not {bounds!r}.")


def seed_of(random_state: Any) -> int:
    """None draws a fresh seed, without touching NumPy's global generator."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))
