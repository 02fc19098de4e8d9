"""Monte Carlo dropout (Gal and Ghahramani, 2016)."""

from typing import Any

import keras
import numpy as np

from models.divergent.diversity import HashedDropout
from models.divergent.estimator import TrunkClassifier, TrunkMethod, TrunkRegressor
from models.divergent.trunk import build_divergent
from models.formulas import Tensor
from models.layers import Layer, Seeds, Shape, register


class MCDropout(TrunkMethod):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    name = "mc_dropout"
    title = "MC dropout"
    rank = 2

    def build(self, n_members: int, **design: Any) -> keras.Model:
        return build_divergent(n_members=1, dropout=design["settings"].mc_dropout, **design)

    def finish(self, network: keras.Model, n_members: int, seeds: Seeds) -> keras.Model:
        hidden = inputs = keras.Input(network.input.shape[1:], name="inputs")
        for layer in network.layers[1:]:
            if isinstance(layer, HashedDropout):
                hidden = MemberMasks(layer.rate, n_members, seed=seeds(), name=layer.name)(hidden)
            elif isinstance(layer, keras.Model):
                hidden = layer(hidden)
            else:  # a copy, because Keras reports a layer's shape from the first call of it
                copy = type(layer).from_config(layer.get_config())
                hidden = copy(hidden)
                copy.set_weights(layer.get_weights())
        return keras.Model(inputs, hidden, name="den")


class MCDropoutClassifier(TrunkClassifier):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    method = MCDropout()


class MCDropoutRegressor(TrunkRegressor):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    method = MCDropout()


@register
class MemberMasks(Layer):
    """Hides a fixed share of the units from each member, giving (members, rows, units).

    The masks are weights, so predictions repeat and an exported model keeps its spread.
    """

    rate: float
    n_members: int
    seed: int | None = None

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1] or 0
        kept = max(1, round((1 - self.rate) * width))
        one = np.where(np.arange(width) < kept, width / kept, 0)
        masks = np.random.default_rng(self.seed).permuted(
            np.tile(one, (self.n_members, 1, 1)), axis=-1
        )
        self.masks = self.add_statistic("masks", *masks.shape)
        self.masks.assign(masks)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.masks

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.n_members, *input_shape[-2:])
