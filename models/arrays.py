"""What lets one function serve NumPy arrays, Keras tensors and `autograd`'s traced arrays.

Such a function takes `xp = namespace(x)` from the value that carries its data, and calls only what
all three have. Fitted statistics are float32, as Keras wants them. NumPy computes in float64, so
that a row's answer does not depend on the rows beside it.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import erf

Tensor = Any
Arrays = dict[str, np.ndarray]

_CELLS_AT_ONCE = 2**19


def _split(x: np.ndarray, cuts: Any, axis: int = 0) -> list[np.ndarray]:
    size, before = x.shape[axis], (slice(None),) * (axis % x.ndim)
    ends = range(0, size + 1, size // cuts) if isinstance(cuts, int) else [0, *cuts, size]
    return [x[*before, start:end] for start, end in pairwise(ends)]


def _reducer(function: np.ufunc) -> Callable[..., Any]:
    return lambda x, axis=None, keepdims=False: function.reduce(x, axis, keepdims=keepdims)


# NumPy, without the Python around its commonest functions, which is most of what one row costs.
_NUMPY = SimpleNamespace(
    **vars(np)
    | {name: getattr(np.ndarray, name) for name in ("reshape", "swapaxes", "take", "transpose")}
    | {"sum": _reducer(np.add), "max": _reducer(np.maximum), "all": _reducer(np.logical_and)}
    | {
        "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
        "expand_dims": lambda x, axis: x[*(slice(None),) * (axis % (x.ndim + 1)), None],
        "split": _split,
    }
)


def namespace(values: Tensor) -> Any:
    if isinstance(values, np.ndarray):
        return _NUMPY
    if isinstance(values, np.generic):
        return np
    if not is_keras(values):
        return sys.modules["autograd.numpy"]
    from keras import ops

    return ops


def is_keras(values: Tensor) -> bool:
    return not type(values).__module__.startswith(("numpy", "autograd"))


def as_float(values: Tensor) -> Tensor:
    """In the precision that its namespace computes in."""
    if isinstance(values, np.ndarray):
        return values.astype(float, copy=False)
    return namespace(values).cast(values, "float32") if is_keras(values) else values


def as_int(values: Tensor) -> Tensor:
    return namespace(values).cast(values, "int32") if is_keras(values) else values.astype("int32")


def as_float32(arrays: Mapping[str, Any]) -> Arrays:
    return {name: np.asarray(values, "float32") for name, values in arrays.items()}


def nan_unless(condition: Tensor) -> Tensor:
    """0 or NaN, to be added. TFLite's fast kernels keep a NaN that comes this way."""
    return namespace(condition).where(condition, np.float32(0), np.float32("nan"))


def _gelu(xp: Any, x: Tensor) -> Tensor:
    if xp is _NUMPY:
        return x * (0.5 + 0.5 * erf(x * 0.5**0.5))
    from autograd.scipy import special

    return x * (0.5 + 0.5 * special.erf(x * 0.5**0.5))


ACTIVATIONS: dict[str | None, Callable[[Any, Tensor], Tensor]] = {
    None: lambda xp, x: x,
    "linear": lambda xp, x: x,
    "relu": lambda xp, x: xp.maximum(x, 0.0),
    "tanh": lambda xp, x: xp.tanh(x),
    "sigmoid": lambda xp, x: 0.5 + 0.5 * xp.tanh(0.5 * x),
    "silu": lambda xp, x: x / (1 + xp.exp(xp.minimum(-x, 300.0))),
    "gelu": _gelu,
}


def activate(name: str | None, x: Tensor) -> Tensor:
    """Keras's activation of this name."""
    if is_keras(x):
        return sys.modules["keras"].activations.get(name)(x)
    return ACTIVATIONS[name](namespace(x), x)


def in_chunks(
    function: Callable[[list[np.ndarray]], Any], parts: Sequence[np.ndarray], units: int = 0
) -> Any:
    """`function` of the parts, on few enough rows at once that `units` a row stay in the cache.

    It gives an array, or a list or a dict of them.
    """
    size = max(16, _CELLS_AT_ONCE // max(1, units + sum(part[:1].size for part in parts)))
    if len(parts[0]) <= size:
        return function(list(parts))
    starts = range(0, len(parts[0]), size)
    results = [function([part[start : start + size] for part in parts]) for start in starts]
    if isinstance(results[0], dict):
        return {name: np.concatenate([each[name] for each in results]) for name in results[0]}
    if isinstance(results[0], list):
        return [np.concatenate(pieces) for pieces in zip(*results, strict=True)]
    return np.concatenate(results)


def prefixed(prefix: str, arrays: Mapping[Any, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def section(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`, in the order saved."""
    start = f"{prefix}."
    return {name[len(start) :]: values for name, values in arrays.items() if name.startswith(start)}
