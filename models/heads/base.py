"""What an estimator asks of its head."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from configs.den import DenSettings
from configs.settings import Settings
from models.formulas import Tensor

if TYPE_CHECKING:
    import keras

    from models.branches.builder import Builder
    from models.trainer import Objective, TrainingSet

Arrays = dict[str, np.ndarray]
Bounds = tuple[float, float]


class Probe(NamedTuple):
    """What the network made of some held-out rows."""

    outputs: np.ndarray  # (rows, members, ...)
    present: np.ndarray  # (rows, sources)
    held_by: np.ndarray  # (rows, members): those that held the row out
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def joined(cls, probes: Sequence[Probe]) -> Probe:
        return cls(*map(np.concatenate, zip(*probes, strict=True)))

    def take(self, rows: np.ndarray) -> Probe:
        return Probe(*(part[rows] for part in self))


def prefixed(prefix: str, arrays: Mapping[Any, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def section(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`, in the order saved."""
    return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{prefix}.")}


class Head(Protocol):
    """One kind of target. An instance holds what was learnt of the targets and of their errors."""

    @property
    def n_classes(self) -> int | None:
        """None for a number."""

    @staticmethod
    def checked(y: Any, rows: int) -> np.ndarray:
        """The user's targets as an array, or an InputError."""

    @classmethod
    def learn(cls, y: np.ndarray) -> Self:
        """A head for these training targets."""

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The targets as a network learns them: floats, or for classes their positions."""

    def describe(self) -> dict[str, Any]:
        """What a user of the exported file must know about the target."""

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """What is saved as JSON, and what as arrays."""

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        """The inverse of `to_parts`."""

    def objective(self, settings: Settings | DenSettings) -> Objective:
        """What the trainer minimises."""

    def is_wild(self, members: np.ndarray, targets: np.ndarray) -> bool:
        """Whether a network's outputs are far worse than those of one that had learnt nothing."""


class SourceHead(Head, Protocol):
    """What a network with sources also needs."""

    def source_outputs(
        self,
        build: Builder,
        fused: Tensor,
        branches: Mapping[str, Tensor],
        usable: Tensor,
        present: Tensor,
    ) -> Tensor:
        """The network's last layers, giving (rows, members, ...). A unified one has no branches."""

    def with_closed_form(
        self, network: keras.Model, data: TrainingSet, settings: Settings
    ) -> keras.Model:
        """The trained network, with any models solved in closed form that the settings call for."""

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The rows' weights in training."""

    def summary(
        self, network: keras.Model, data: TrainingSet, settings: Settings, method: Any
    ) -> Any:
        """The layer that pools the members, from (outputs, present, held_by) to answers by name."""

    def calibrate(
        self,
        summary: Any,
        probes: Sequence[Probe],
        swapped: Callable[[], Probe],
        settings: Settings,
    ) -> None:
        """Fit that layer to held-out rows, given a probe for each `pattern_of`.

        `swapped` gives one more, whose rows each have a source of another row.
        """

    def conform(
        self, summary: Any, answers: Arrays, targets: np.ndarray, patterns: np.ndarray
    ) -> None:
        """Keep each pattern's conformal scores of held-out rows, from which any level is read."""

    @property
    def unit(self) -> float:
        """What one unit of `estimates` is worth to a user."""

    def estimates(self, answers: Tensor) -> Tensor:
        """(rows, outputs) from the layer's answers: the standardised mean, or probabilities."""

    def explained(self, summary: Any, bounds: Bounds) -> Callable[[np.ndarray], np.ndarray]:
        """From `estimates` to what a user is given. NaN becomes the estimate from no source."""

    def serve(self, pooled: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        """The layer's answers as the outputs of an exported file."""

    def forecast(self, summary: Any, answers: Arrays, trust: dict[str, Any], bounds: Bounds) -> Any:
        """The layer's answers, and the fields on what to trust, as a forecast."""
