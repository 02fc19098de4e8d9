"""The layers around the members: standardising what goes in, and pooling what comes out."""

from typing import Any

import keras
import numpy as np
from keras import ops

from models.conformal import LEVEL, gaussian_reach
from models.den.inputs import Inputs
from models.encoding import SourceEncoder, fit_encoder
from models.layers import Tensor, register

_MOST_MEASURED = 5000  # images; their mean and spread are settled long before


@register
class PoolClasses(keras.layers.Layer):
    """(rows, members, classes) logits to mean `probabilities`, `entropy` and `information`."""

    def __init__(self, temperature: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = temperature

    def call(self, logits: Tensor) -> dict[str, Tensor]:
        members = keras.activations.softmax(logits * (1 / self.temperature))
        probabilities = ops.mean(members, axis=1)
        entropy = _entropy(probabilities)
        information = entropy - ops.mean(_entropy(members), axis=1)
        return {
            "probabilities": probabilities,
            "entropy": entropy,
            "information": ops.expand_dims(information, -1),
        }

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"temperature": self.temperature}


@register
class PoolNumbers(keras.layers.Layer):
    """Standardised (rows, members, 2) means and noises to a forecast in the target's units.

    Args:
        noise_factor: With `noise_offset`, maps each member's noise to its calibrated value.
    """

    def __init__(
        self,
        centre: float = 0.0,
        scale: float = 1.0,
        noise_factor: float = 1.0,
        noise_offset: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.centre, self.scale = centre, scale
        self.noise_factor, self.noise_offset = noise_factor, noise_offset

    def call(self, members: Tensor) -> dict[str, Tensor]:
        means, noises = members[..., 0], members[..., 1] * self.noise_factor + self.noise_offset
        pooled = ops.mean(means, axis=1, keepdims=True)
        within = ops.mean(ops.square(noises), axis=1)
        between = ops.mean(ops.square(means - pooled), axis=1)
        spread = abs(self.scale)
        mean, sigma = self.centre + self.scale * pooled[:, 0], spread * ops.sqrt(within + between)
        reach = gaussian_reach(LEVEL) * sigma
        return {
            "mean": mean,
            "sigma": sigma,
            "noise": spread * ops.sqrt(within),
            "disagreement": spread * ops.sqrt(between),
            "lower": mean - reach,
            "upper": mean + reach,
        }

    def get_config(self) -> dict[str, Any]:
        names = ("centre", "scale", "noise_factor", "noise_offset")
        return super().get_config() | {name: getattr(self, name) for name in names}


@register
class TableEncoder(SourceEncoder):
    """With one source there is none to fall back on, so an empty row is a row of empty cells."""

    def call(self, raw: Tensor) -> Tensor:
        return self.expand(raw)


def serve_network(network: keras.Model) -> keras.Model:
    """A `build_den` model with the exported file's outputs, in the units that it was trained in.

    It has seen no held-out rows, so nothing is calibrated and `ood_score` is mutual information.
    """
    inputs = keras.Input(network.input.shape[1:], name="inputs")
    if any(layer.name == "mean_and_noise" for layer in network.layers):
        return keras.Model(inputs, PoolNumbers()(network(inputs)), name="serving")
    outputs = PoolClasses()(network(inputs))
    outputs["ood_score"] = ops.squeeze(outputs.pop("information"), -1)
    return keras.Model(inputs, outputs, name="serving")


def fit_standardiser(inputs: Inputs, raw: np.ndarray) -> keras.Layer:
    """A layer learnt from these rows.

    A table is scaled by column. Images have one mean and spread for all pixels.
    """
    if inputs.table is None:
        some = raw[:: 1 + len(raw) // _MOST_MEASURED]
        centre, spread = float(some.mean(dtype=float)), float(some.std(dtype=float)) or 1.0
        layer = keras.layers.Rescaling(1 / spread, -centre / spread, name="standardise")
    else:
        encoder, _ = fit_encoder(inputs.table.sources[0], raw)
        layer = TableEncoder.from_config(encoder.get_config() | {"name": "standardise"})
        layer.set_weights(encoder.get_weights())
    return layer


def invent_rows(inputs: Inputs, standardiser: keras.Layer, rows: int, seed: int) -> np.ndarray:
    """Raw rows drawn from the statistics in `fit_standardiser`'s layer."""
    rng = np.random.default_rng(seed)
    if inputs.table:
        return standardiser.invent(rows, rng)
    standard = rng.standard_normal((rows, *inputs.shape), np.float32)
    pixels = (standard - standardiser.offset) / standardiser.scale
    return np.clip(pixels, 0, inputs.white) if inputs.white else pixels


def _entropy(probabilities: Tensor) -> Tensor:
    return -ops.sum(probabilities * ops.log(probabilities + 1e-20), axis=-1)
