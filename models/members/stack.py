"""The stack: the network's estimates and the closed-form members', weighed and added.

Those members are all linear in the same features, so their weighted sum is one set of slopes:

- `network` (estimates,): the weight of each of the network's estimates. They lead its output: a
  number's mean, or the logits from all sources together and then from each alone.
- `low_i`, `high_i` (columns,): where source i's values are cut off.
- `centres_i` (centres, columns), if any: of a Gaussian kernel, whose values follow the columns.
- `slopes_i` (features, members x parts x outputs) and `intercepts` (sources, the same): the
  source's part of the joint estimate and, if there are two parts, its own estimate.
- `offset` (members, outputs): added to the joint estimate, whichever sources are present.
- `importance` (sources, members): how far the network takes over where a source is missing.

A stack may hold `network` alone, or nothing at all.
"""

import math
from collections.abc import Sequence

from models.arrays import Arrays, Tensor, namespace
from models.formulas import squared_norm
from models.missing import zero_nan


def stacked(stack: Arrays, outputs: Tensor, features: Sequence[Tensor], present: Tensor) -> Tensor:
    """The network's `outputs`, (rows, members, ...), with the stack's estimates for its own."""
    if not stack:
        return outputs
    xp, (_, members, *shape) = namespace(outputs), outputs.shape
    flat, count = xp.reshape(outputs, (-1, members, math.prod(shape))), stack["network"].shape[0]
    estimates = flat if count == flat.shape[-1] else flat[..., :count]
    change = estimates * (stack["network"] - 1)
    if "intercepts" in stack:
        # Only the network has learnt to do without a source, so it takes over from the others.
        flags = namespace(present)
        known = flags.maximum(1 - flags.matmul(1 - present, stack["importance"]), 0.0)
        change = (change + _linear(stack, features, present)) * (known * known)[..., None]
    if count < flat.shape[-1]:
        return xp.concatenate([estimates + change, flat[..., count:]], axis=-1)
    return xp.reshape(estimates + change, (-1, members, *shape))


def columns_of(values: Tensor) -> Tensor:
    """What a closed-form member reads of a source: 0 for NaN, and of a sequence its mean."""
    filled = zero_nan(values)
    return namespace(values).mean(filled, axis=1) if len(values.shape) == 3 else filled


def gaussian_kernel(x: Tensor, centres: Tensor) -> Tensor:
    """exp(-|x - c|^2 / columns), which suits standardised columns."""
    xp, ours = namespace(x), namespace(centres)
    squares = squared_norm(x) - 2 * xp.matmul(x, ours.transpose(centres))
    return xp.exp(-(squares + ours.transpose(squared_norm(centres))) * (1 / x.shape[1]))


def _linear(stack: Arrays, features: Sequence[Tensor], present: Tensor) -> Tensor:
    """(rows, members, estimates): the closed-form members' weighted sum."""
    xp, sources = namespace(features[0]), len(features)
    members, outputs = stack["offset"].shape
    parts = []
    for i, values in enumerate(features):
        x = xp.maximum(xp.minimum(columns_of(values), stack[f"high_{i}"]), stack[f"low_{i}"])
        if f"centres_{i}" in stack:
            x = xp.concatenate([x, gaussian_kernel(x, stack[f"centres_{i}"])], axis=1)
        parts.append(xp.expand_dims(xp.matmul(x, stack[f"slopes_{i}"]), 1))
    joined = (xp.concatenate(parts, axis=1) + stack["intercepts"]) * present[..., None]
    joined = xp.reshape(joined, (-1, sources, members, joined.shape[-1] // members))
    if joined.shape[-1] == outputs:
        return xp.sum(joined, axis=1) + stack["offset"]
    joint, own = xp.split(xp.transpose(joined, (0, 2, 1, 3)), 2, axis=-1)
    own = xp.reshape(own, (-1, members, sources * outputs))
    return xp.concatenate([xp.sum(joint, axis=2) + stack["offset"], own], axis=-1)
