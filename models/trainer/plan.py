"""What the trainer learns from, what it minimises, and for how long."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from models.formulas import Tensor


@dataclass(frozen=True)
class TrainingSet:
    """Standardised rows, and what each member is to do with them."""

    inputs: Any  # an array, or a dict of arrays, as the network takes them
    targets: np.ndarray
    weights: np.ndarray  # (rows, members): how much each member learns from each row
    held_out: np.ndarray  # (rows, members): how much each row counts towards its best epoch
    seed: int
    progress: Callable[[float], None] = field(default=lambda share: None)
    groups: np.ndarray | None = None
    continuous: Sequence[int] = ()  # how many of each source's leading columns are plain numbers
    spreads: Sequence[np.ndarray] = ()  # the standard deviations of those, in their own units
    names: Sequence[str] = ()  # of the sources
    row_weights: Any = None  # the user's, before any classes were balanced
    # Whether the stack would use a network, given these inputs. If not, it is trained no further.
    has_weight: Callable[[Any, Any], bool] = field(default=lambda network, inputs: True)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: values.shape[1:] for name, values in self.inputs.items()}

    @property
    def n_members(self) -> int:
        return self.weights.shape[1]

    @property
    def relative_error(self) -> float:
        """Roughly the standard error of a held-out score, as a share of it."""
        return max(1, self.held_out.any(axis=1).sum()) ** -0.5

    def stages(self, lengths: Sequence[float]) -> Iterator[Self]:
        """The same rows several times, each with its own stretch of the progress bar."""
        for ends in pairwise(np.cumsum([0, *lengths]) / sum(lengths)):
            yield replace(self, progress=partial(self._report_within, ends))

    def _report_within(self, ends: Sequence[float], done: float) -> None:
        self.progress(float(np.interp(done, (0, 1), ends)))


class Objective(NamedTuple):
    """Both take targets and outputs, and give (rows, members). Equal ones share a compilation."""

    loss: Callable[[Tensor, Tensor], Tensor]  # what the gradient follows
    score: Callable[[Tensor, Tensor], Tensor]  # picks the best epoch on held-out rows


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

    def accepts(self, score: Tensor, best: Tensor) -> Tensor:
        return score - self.tolerance * abs(score) <= best

    def rates(self, steps: np.ndarray, total: int) -> np.ndarray:
        """The learning rate at each of these updates, out of `total`."""
        if self.decay == "none":
            return np.full(len(steps), self.learning_rate)
        if self.decay == "cosine":
            warm_up = np.minimum(1, (steps + 1) / (0.03 * total))
            return self.learning_rate * warm_up * (1 + np.cos(np.pi * steps / total)) / 2
        return self.learning_rate * self.decay**steps
