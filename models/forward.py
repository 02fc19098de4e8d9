"""The forward function of each layer, which Keras trains and exports and NumPy predicts with.

Each takes the layer first: a Keras layer, or anything else with its settings and weights as
attributes. Inside a network a tensor is (members, rows, units), so that one batched product serves
all members. A (rows, units) tensor is shared: every member reads the same values.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from models.arrays import Tensor, activate, as_float, is_keras, namespace
from models.formulas import MIN_SIGMA, softplus
from models.missing import own_sources, presence, zero_nan

_WHITENED_LIMIT = 2.5


class Forward(NamedTuple):
    function: Callable[..., Any]
    weights: tuple[str, ...] = ()  # the first of the layer's weights, in Keras's order


FORWARD: dict[str, Forward] = {}
"""By the name under which Keras saves the layer."""


def forward_of(layer: str, *weights: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def note(function: Callable[..., Any]) -> Callable[..., Any]:
        FORWARD[f"deepsplit>{layer}"] = Forward(function, weights)
        return function

    return note


def _by_member(shared: Tensor, kernel: Tensor) -> Tensor:
    """(rows, in) and (members, in, out) to (members, rows, out), each library's fast way."""
    xp = namespace(shared)
    if is_keras(shared):
        return xp.einsum("bi,mio->mbo", shared, kernel)
    return xp.matmul(shared, kernel)


@forward_of("MemberDense", "kernel", "bias")
def member_dense(layer: Any, x: Tensor) -> Tensor:
    product = _by_member if len(x.shape) == 2 else namespace(x).matmul
    outputs = product(x, layer.kernel)
    return activate(layer.activation, outputs + layer.bias if layer.use_bias else outputs)


@forward_of("SourceDense", "kernel", "bias")
def source_dense(layer: Any, x: Tensor) -> Tensor:
    xp = namespace(x)
    if len(x.shape) == 3:
        x = xp.tile(x[None], (layer.n_members, 1, 1, 1))
    outputs = xp.matmul(xp.swapaxes(x, 1, 2), layer.kernel)
    if layer.use_bias:
        outputs = outputs + xp.swapaxes(layer.bias, 1, 2)
    # Activated as one long row, since XLA does not vectorise so short a last axis.
    flat = activate(layer.activation, xp.reshape(outputs, (-1,)))
    return xp.swapaxes(xp.reshape(flat, (*outputs.shape[:2], -1, layer.units)), 1, 2)


@forward_of("MemberBatchNorm", "gamma", "beta", "mean", "variance")
def member_batch_norm(layer: Any, x: Tensor, normalise: Any = None) -> Tensor:
    """Keras gives its own `BatchNormalization` as `normalise`."""
    xp, (members, _, units) = namespace(x), x.shape
    flat = xp.reshape(xp.transpose(x, (1, 0, 2)), (-1, members * units))
    if normalise:
        flat = normalise(flat)
    else:
        flat = (flat - layer.mean) * (layer.gamma / np.sqrt(layer.variance + 1e-3)) + layer.beta
    return xp.transpose(xp.reshape(flat, (-1, members, units)), (1, 0, 2))


@forward_of("RowsFirst")
def rows_first(layer: Any, x: Tensor) -> Tensor:
    return namespace(x).transpose(x, (1, 0, 2))


def lstm_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    xp = namespace(gates)
    admit, forget, candidate, emit = xp.split(gates, 4, axis=-1)
    cell = activate("sigmoid", forget) * cell + activate("sigmoid", admit) * xp.tanh(candidate)
    return activate("sigmoid", emit) * xp.tanh(cell), cell


@forward_of("MemberLSTM", "kernel", "recurrent_kernel", "bias")
def member_lstm(layer: Any, x: Tensor) -> Tensor:
    """Unrolled over the steps."""
    xp, (_, steps, channels) = namespace(x), x.shape
    by_step = xp.reshape(xp.transpose(x, (1, 0, 2)), (-1, channels))
    first, *later = xp.split(_by_member(by_step, layer.kernel) + layer.bias, steps, axis=1)
    hidden, cell = lstm_step(first, 0.0)
    for seen in later:
        hidden, cell = lstm_step(xp.matmul(hidden, layer.recurrent_kernel) + seen, cell)
    return hidden


@cache
def _bins(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The middles and slopes of bins that are equally likely under a standard normal."""
    edges = ndtri(np.linspace(0.02, 0.98, count + 1)).astype("float32")
    return (edges[1:] + edges[:-1]) / 2, 1 / np.diff(edges)


@forward_of("FineFeatures", "height", "whitening")
@forward_of("StackedFineFeatures", "height", "whitening")
def fine_features(layer: Any, x: Tensor) -> Tensor:
    xp, (middles, slopes) = namespace(x), _bins(layer.bins)
    numbers = x if layer.numbers == x.shape[-1] else x[..., : layer.numbers]
    if len(x.shape) == 3:
        whitened = xp.einsum("rsi,sio->rso", numbers, layer.whitening)
    else:
        whitened = xp.matmul(numbers, layer.whitening)
    whitened = xp.clip(whitened, -_WHITENED_LIMIT, _WHITENED_LIMIT)
    bins = xp.clip((xp.expand_dims(numbers, -1) - middles) * slopes, -0.5, 0.5)
    bins = xp.reshape(bins, (-1, *x.shape[1:-1], layer.numbers * layer.bins)) * layer.height
    return xp.concatenate([x, whitened, bins], axis=-1)


@forward_of("FillMissing")
def fill_missing(layer: Any, sources: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
    return [zero_nan(values) for values in sources], as_float(presence(sources))


@cache
def _stacked_places(widths: tuple[int, ...], width: int) -> np.ndarray:
    """Where each cell of (sources, width) lies among the joined sources and one last zero."""
    starts, column = np.cumsum([0, *widths]), np.arange(width)
    is_own = column < np.array(widths)[:, None]
    return np.where(is_own, starts[:-1, None] + column, starts[-1]).astype("int32").ravel()


def stack_sources(sources: Sequence[Tensor], width: int) -> Tensor:
    """Sources of (rows, columns) as one (rows, sources, width), padded with zeros."""
    xp, places = namespace(sources[0]), _stacked_places(tuple(x.shape[1] for x in sources), width)
    joined = xp.concatenate([*sources, xp.zeros_like(sources[0][:, :1])], axis=1)
    return xp.reshape(xp.take(joined, places, axis=1), (-1, len(sources), width))


forward_of("StackSources")(lambda layer, sources: stack_sources(sources, layer.width))


@forward_of("SourceDropout")
def for_each_member(layer: Any, present: Tensor) -> Tensor:
    xp = namespace(present)
    return xp.tile(xp.expand_dims(present, 0), (layer.n_members, 1, 1))


@forward_of("OwnSource")
def own_source(layer: Any, present: Tensor) -> Tensor:
    own = own_sources(layer.n_members, present.shape[-1])
    return namespace(present).expand_dims(present, 0) * own[:, None]


@forward_of("Gate")
def gate(layer: Any, branches: Sequence[Tensor], usable: Tensor) -> Tensor:
    xp = namespace(branches[0])
    switches = xp.split(usable, len(branches), axis=-1)
    gated = [units * switch for units, switch in zip(branches, switches, strict=True)]
    return xp.concatenate([*gated, 1 - usable] if layer.flags else gated, axis=-1)


@forward_of("StackedGate")
def stacked_gate(layer: Any, branches: Tensor, usable: Tensor) -> Tensor:
    xp, (members, _, sources, units) = namespace(branches), branches.shape
    gated = xp.reshape(branches * xp.expand_dims(usable, -1), (members, -1, sources * units))
    return xp.concatenate([gated, 1 - usable], axis=-1) if layer.flags else gated


@forward_of("GaussianHead")
def gaussian_head(layer: Any, heads: Sequence[Tensor]) -> Tensor:
    shared, *own = heads
    xp, sigmas = namespace(shared), None
    if own:  # stacked sources' come as (members, rows, sources, 1)
        sigmas = softplus(xp.squeeze(own[0], -1) if len(own[0].shape) == 4 else own[0]) + MIN_SIGMA
    if len(own) > 1:
        sigmas = xp.sqrt(xp.square(sigmas) + xp.square(own[1]))
    if shared.shape[-1] == 1:
        mean, noise = shared, xp.sqrt(xp.mean(xp.square(sigmas), axis=-1, keepdims=True))
        noise = xp.stop_gradient(noise) if is_keras(noise) else noise
    else:
        mean, raw = xp.split(shared, 2, axis=-1)
        noise = softplus(raw) + MIN_SIGMA
    if sigmas is None:
        sigmas = xp.tile(noise, (1, 1, layer.n_sources))
    return xp.transpose(xp.concatenate([mean, noise, sigmas], axis=-1), (1, 0, 2))


@forward_of("MeanAndNoise")
def mean_and_noise(layer: Any, x: Tensor) -> Tensor:
    xp = namespace(x)
    mean, raw = xp.split(x, 2, axis=-1)
    return xp.concatenate([mean, softplus(raw) + MIN_SIGMA], axis=-1)


@forward_of("ClassHead")
def class_head(layer: Any, inputs: Sequence[Tensor]) -> Tensor:
    present, *logits = inputs
    xp = namespace(logits[0])
    terms = [x if len(x.shape) == 4 else xp.expand_dims(x, 2) for x in logits]
    stacked = xp.transpose(xp.concatenate(terms, axis=2), (1, 0, 2, 3))
    if len(logits) == 1:
        return stacked
    counts = xp.concatenate([xp.ones_like(present[:, :1]), present], axis=1)
    return stacked * xp.reshape(counts, (-1, 1, stacked.shape[2], 1))


@forward_of("AnchoredMembers", "hidden", "bias", "last", "_", "_", "_", "_", "noise")
def anchored_members(layer: Any, x: Tensor) -> Tensor:
    xp = namespace(x)
    if len(x.shape) == 2:
        x = xp.tile(xp.expand_dims(x, 0), (layer.n_members, 1, 1))
    mean = xp.matmul(activate("relu", xp.matmul(x, layer.hidden) + layer.bias), layer.last)
    noise = xp.tile(xp.zeros_like(mean) + layer.noise, (1, 1, 1 + layer.n_sources))
    return xp.transpose(xp.concatenate([mean, noise], axis=-1), (1, 0, 2))


@forward_of("MemberViews")
def member_views(layer: Any, x: Tensor) -> Tensor:
    xp, width = namespace(x), x.shape[-1]
    seen, ring = math.ceil((1 - layer.hidden_share) * width), xp.concatenate([x, x], axis=-1)
    starts = [member * width // layer.n_members for member in range(layer.n_members)]
    # Not `stack`, which XNNPACK hands back to TFLite's slower kernels.
    views = xp.concatenate([ring[:, start : start + seen] for start in starts])
    return xp.reshape(views, (layer.n_members, -1, seen))


@forward_of("MemberMasks", "masks")
def member_masks(layer: Any, x: Tensor) -> Tensor:
    return x * layer.masks


def patch_product(layer: Any, images: Tensor) -> Tensor:
    """A 2-D convolution, before its activation, as one matrix product over the patches."""
    xp, steps, margins, windows = namespace(images), [], [], []
    for side, size, stride in zip(images.shape[1:3], layer.kernel_size, layer.strides, strict=True):
        steps.append(math.ceil((side if layer.padding == "same" else side - size + 1) / stride))
        span = (steps[-1] - 1) * stride + 1
        lacking = max(span + size - 1 - side, 0)
        margins.append((lacking // 2, lacking - lacking // 2))
        windows.append([slice(start, start + span, stride) for start in range(size)])
    padded = xp.pad(images, [(0, 0), *margins, (0, 0)])
    patches = xp.concatenate([padded[:, i, j] for i, j in itertools.product(*windows)], -1)
    kernel = xp.reshape(layer.kernel, (-1, layer.filters))
    outputs = xp.matmul(xp.reshape(patches, (-1, kernel.shape[0])), kernel)
    outputs = outputs + layer.bias if layer.use_bias else outputs
    return xp.reshape(outputs, (-1, *steps, layer.filters))


def _dense(layer: Any, x: Tensor) -> Tensor:
    outputs = namespace(x).matmul(x, layer.kernel)
    return activate(layer.activation, outputs + layer.bias if layer.use_bias else outputs)


def _reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    return namespace(x).reshape(x, (x.shape[0], *shape))


# Keras's own layers among ours, and those that act only in training, as they predict.
_UNCHANGED = Forward(lambda layer, x: x)
FORWARD |= {
    "deepsplit>PatchConv2D": Forward(
        lambda layer, x: activate(layer.activation, patch_product(layer, x)), ("kernel", "bias")
    ),
    "deepsplit>HashedDropout": _UNCHANGED,
    "deepsplit>RandomWarp": _UNCHANGED,
    "deepsplit>TakeTurns": _UNCHANGED,
    "keras.layers.Dropout": _UNCHANGED,
    "keras.layers.GaussianNoise": _UNCHANGED,
    "keras.layers.Identity": _UNCHANGED,
    "keras.layers.Dense": Forward(_dense, ("kernel", "bias")),
    "keras.layers.Rescaling": Forward(lambda layer, x: x * layer.scale + layer.offset),
    "keras.layers.Reshape": Forward(lambda layer, x: _reshaped(x, layer.target_shape)),
    "keras.layers.Flatten": Forward(lambda layer, x: _reshaped(x, [math.prod(x.shape[1:])])),
    "keras.layers.Concatenate": Forward(
        lambda layer, parts: namespace(parts[0]).concatenate(parts, axis=layer.axis)
    ),
    "keras.src.ops.numpy.Take": Forward(lambda layer, x, at: np.take(x, at, axis=layer.axis)),
}
