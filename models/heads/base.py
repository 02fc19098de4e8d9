"""What an estimator asks of its head. Only `objective` and `source_outputs` need Keras."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from configs.den import DenSettings
from configs.settings import Settings
from models.arrays import Arrays, Tensor
from models.held_out import HeldOut
from models.trainer.plan import Objective, TrainingSet

Bounds = tuple[float, float]
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Head(Protocol):
    """One kind of target. An instance holds what was learnt of the targets and of their errors."""

    @property
    def n_classes(self) -> int | None:
        """None for a number."""

    @staticmethod
    def checked(y: Any, rows: int) -> np.ndarray:
        """The user's targets as an array, or an InputError."""

    @staticmethod
    def usable(y: pd.Series) -> np.ndarray:
        """Which rows' targets can be learnt from."""

    @staticmethod
    def as_series(y: np.ndarray) -> pd.Series:
        """The targets as a source learns from them."""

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

    network_scale: float = 1.0  # of the network's estimates, before held-out rows say better

    def source_outputs(
        self,
        build: Any,
        fused: Tensor,
        branches: Mapping[str, Tensor],
        usable: Tensor,
        present: Tensor,
    ) -> Tensor:
        """The network's last layers, giving (rows, members, ...). A unified one has no branches."""

    def choose_scale(
        self, y: np.ndarray, features: Sequence[np.ndarray], groups: Any, bounds: Bounds, seed: int
    ) -> None:
        """Before `encode`, suit the scale of the targets to these training rows."""
        return

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The rows' weights in training."""

    def to_stack(self, outputs: np.ndarray) -> np.ndarray:
        """The estimates among a network's outputs, as (rows, members, terms, outputs)."""

    def linear_targets(self, targets: np.ndarray) -> np.ndarray:
        """(rows, outputs): what least squares is to estimate."""

    def linear_link(
        self, estimates: np.ndarray, wanted: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A matrix and an offset that put held-out least squares on the network's scale."""

    def stack_loss(self, targets: np.ndarray, weights: np.ndarray) -> Loss:
        """From (rows, outputs) estimates to their negative log-likelihood, and its gradient."""

    def calibrate(
        self,
        held_out: Sequence[HeldOut],
        swapped: Callable[[], HeldOut],
        data: TrainingSet,
        settings: Settings,
        method: Any,
    ) -> None:
        """Fit `pool` to held-out rows, given for each `pattern_of`.

        `swapped` gives more such rows, which each have a source of another row.
        """

    def pool(self, outputs: Tensor, present: Tensor, held_by: Any = None) -> dict[str, Tensor]:
        """The members' outputs as calibrated answers. `held_by` limits rows to some members."""

    def conform(self, answers: Arrays, targets: np.ndarray, patterns: np.ndarray) -> None:
        """Keep each pattern's conformal scores of held-out rows, from which any level is read."""

    def corrected(self, held_out: Sequence[HeldOut]) -> tuple[Self, dict[str, Any]]:
        """A head that suits a new site's rows, given for each `pattern_of`, and what it changed."""

    @property
    def unit(self) -> float:
        """One unit of `estimates`, in the user's units."""

    def estimates(self, answers: Tensor) -> Tensor:
        """(rows, outputs) from those answers: the standardised mean, or probabilities."""

    def explained(self, estimates: np.ndarray, bounds: Bounds) -> np.ndarray:
        """From `estimates` to what a user is given. NaN becomes the estimate from no source."""

    def output_to_explain(self, estimates: np.ndarray, label: Any) -> np.ndarray:
        """For each row, the position among its `estimates` of the one to explain."""

    def serve(self, answers: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        """The answers as the outputs of an exported file."""

    def forecast(self, answers: Arrays, trust: dict[str, Any], bounds: Bounds) -> Any:
        """The answers, and the fields on what to trust, as a forecast."""
