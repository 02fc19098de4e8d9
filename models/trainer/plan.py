"""What the trainer minimises, and for how long."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from models.layers import Tensor


class Objective(Protocol):
    """Both methods give (rows, members). Equal objectives share a compilation, so hash by value."""

    def loss(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """What the gradient follows."""

    def score(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """What picks the best epoch on held-out rows; lower is better."""


@dataclass(frozen=True)
class Schedule:
    """AdamW's settings. Only `batch_size` affects the compiled code."""

    epochs: int
    batch_size: int
    learning_rate: float
    decay: Literal["none", "cosine"] | float = "none"  # a number is a factor per update
    weight_decay: float = 0.0  # decoupled, on kernels only
    beta2: float = 0.999
    averaging: float = 0.0  # the share of the run that the weights' moving average looks back on
    checks: int | None = None  # how often held-out rows are scored; every epoch if None
    stop_together: bool = False  # one best epoch for all members, as shared weights require
    tolerance: float = 0.0  # keep the last epoch whose score is within this share of the best

    @property
    def epochs_per_check(self) -> int:
        return max(1, self.epochs // self.checks) if self.checks else 1

    def rates(self, steps: np.ndarray, total: int) -> np.ndarray:
        """The learning rate at each of these updates, out of `total`."""
        if self.decay == "none":
            return np.full(len(steps), self.learning_rate)
        if self.decay == "cosine":
            warm_up = np.minimum(1, (steps + 1) / (0.03 * total))
            return self.learning_rate * warm_up * (1 + np.cos(np.pi * steps / total)) / 2
        return self.learning_rate * self.decay**steps
