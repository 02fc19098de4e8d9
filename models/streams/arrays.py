"""The monitor's arithmetic is written once, on `xp`: numpy in Python, keras.ops for an export.

So a step has no branch on its data, and its state is a named tuple of float arrays.
"""

from typing import Any

import optree

Array = Any


def clip(xp: Any, values: Array, low: Array, high: Array) -> Array:
    """Faster than numpy's on a few values, and takes arrays for limits in keras.ops too."""
    return xp.minimum(xp.maximum(values, low), high)


def indicator(xp: Any, condition: Array) -> Array:
    return xp.where(condition, 1.0, 0.0)


def pack(xp: Any, state: Any) -> Array:
    """Nested named tuples of arrays as one vector."""
    return xp.concatenate([xp.reshape(part, (-1,)) for part in optree.tree_leaves(state)], axis=0)


def unpack(xp: Any, vector: Array, like: Any) -> Any:
    """The reverse of `pack`, into the shapes of `like`."""
    parts, start = [], 0
    for part in optree.tree_leaves(like):
        parts.append(xp.reshape(vector[start : start + part.size], part.shape))
        start += part.size
    return optree.tree_structure(like).unflatten(parts)
