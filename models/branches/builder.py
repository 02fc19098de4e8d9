"""Makes the layers of one network, each with the member axis and a seed of its own."""

from dataclasses import dataclass

from configs.settings import NetworkSettings
from models.formulas import Tensor
from models.layers import MemberDense, Seeds, SourceDense

_OUTPUT_GAIN = 0.1  # members start near the target's mean and spread, not at random guesses


@dataclass(frozen=True)
class Builder:
    n_members: int
    settings: NetworkSettings
    seeds: Seeds

    def dense(self, x: Tensor, units: int, name: str, by_source: bool = False) -> Tensor:
        layer, activation = SourceDense if by_source else MemberDense, self.settings.activation
        return layer(units, self.n_members, activation, seed=self.seeds(), name=name)(x)

    def output(self, x: Tensor, units: int, name: str) -> Tensor:
        l2, seed = self.settings.head_l2, self.seeds()
        layer = SourceDense if len(x.shape) == 4 else MemberDense
        return layer(units, self.n_members, gain=_OUTPUT_GAIN, l2=l2, seed=seed, name=name)(x)
