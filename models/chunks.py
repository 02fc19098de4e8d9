"""Runs layers on arrays: in chunks of bounded size, and traced when a few rows keep coming."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from models.backend import float32

_CELLS_PER_CHUNK = 2**22
_FEWEST_ROWS = 16
_CALLS_BEFORE_TRACING = 3  # tracing costs as much as some twenty calls without it


@float32()
def in_chunks(
    function: Callable[[list[Any]], Any], parts: Sequence[np.ndarray], units: int = 0
) -> Any:
    """What `function` makes of the parts as tensors, a bounded number of rows at a time, as arrays.

    Sizes are powers of two, as TensorFlow keeps megabytes for each new size that it meets.
    """
    width = units + sum(int(np.prod(part.shape[1:])) for part in parts)
    size = max(_FEWEST_ROWS, 2 ** (_CELLS_PER_CHUNK // width).bit_length() // 2)
    results = []
    for start in range(0, max(1, len(parts[0])), size):
        chunk = [part[start : start + size] for part in parts]
        rows = len(chunk[0])
        outputs = function(_tensors(chunk, max(_FEWEST_ROWS, 2 ** (rows - 1).bit_length())))
        results.append(keras.tree.map_structure(lambda x, rows=rows: np.asarray(x)[:rows], outputs))
    return keras.tree.map_structure(lambda *pieces: np.concatenate(pieces), *results)


class Repeated:
    """`in_chunks` for one function that gives a dict. It answers the same, traced or not."""

    def __init__(self, function: Callable[[list[Any]], dict[str, Any]], units: int = 0) -> None:
        self._function, self._units = function, units
        self._calls = 0
        self._traced: Any = None

    def __call__(self, parts: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        rows = len(parts[0])
        self._calls += rows <= _FEWEST_ROWS
        if rows > _FEWEST_ROWS or self._calls <= _CALLS_BEFORE_TRACING:
            return in_chunks(self._function, parts, self._units)
        tensors = _tensors(parts, _FEWEST_ROWS)
        if self._traced is None:
            with float32():
                traced = tf.function(lambda *given: self._function(list(given)), autograph=False)
                self._traced = traced.get_concrete_function(*tensors)
        with _as_written():
            outputs = self._traced(*tensors)
        return {name: values.numpy()[:rows] for name, values in outputs.items()}


def _tensors(parts: Sequence[np.ndarray], rows: int) -> list[Any]:
    padded = [np.zeros((rows, *part.shape[1:]), np.float32) for part in parts]
    for room, part in zip(padded, parts, strict=True):
        room[: len(part)] = part
    return list(map(tf.constant, padded))


@contextmanager
def _as_written() -> Iterator[None]:
    """In this thread, no rewriting of graphs: fused operations would round differently."""
    current = context.context()
    usual, current.function_call_options = current.function_call_options, _plain_options()
    try:
        yield
    finally:
        current.function_call_options = usual


@cache
def _plain_options() -> Any:
    config = context.context().config
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return context.FunctionCallOptions(config_proto=config)
