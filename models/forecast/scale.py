"""The scale on which a positive, skewed target is modelled, such as a price or a concentration."""

from typing import Any, NamedTuple, Self

import numpy as np

from models.arrays import Tensor, namespace

# Gauss-Hermite quadrature, for the moments of a Gaussian once it is taken back from this scale.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_NODES, _WEIGHTS = _NODES.astype("float32"), (_WEIGHTS / _WEIGHTS.sum()).astype("float32")


class LogScale(NamedTuple):
    """log(y + shift), standardised, from `low` to `high`, and its tangents beyond them.

    Those ends are the logs of the training targets' ends. So a strange row's estimate does not grow
    exponentially, and no value is impossible. With its defaults the scale is y itself. The fields
    are numbers, or arrays with a value for each row.
    """

    shift: Any = 1.0
    low: Any = 0.0
    high: Any = 0.0
    centre: Any = 0.0
    spread: Any = 1.0

    @classmethod
    def of(cls, y: np.ndarray, shift: float) -> Self:
        logs = np.log(y + shift)
        return cls(*map(float, (shift, logs.min(), logs.max(), logs.mean(), logs.std())))

    def apply(self, y: np.ndarray) -> np.ndarray:
        nearest = self._nearest(y)
        logs = np.log(nearest) + (y - (nearest - self.shift)) / nearest
        return (logs - self.centre) / self.spread

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """What a log density on this scale gains in the target's units."""
        return -np.log(self._nearest(y) * self.spread)

    def undo(self, values: Tensor) -> Tensor:
        xp, logs = namespace(values), values * self.spread + self.centre
        nearest = xp.minimum(xp.maximum(logs, self.low), self.high)
        slope = xp.exp(nearest)
        return slope - self.shift + slope * (logs - nearest)

    def moments(self, mean: Tensor, sigma: Tensor, unit: float) -> tuple[Tensor, Tensor]:
        """The mean and standard deviation of y / `unit`, where y is Gaussian on this scale."""
        xp = namespace(mean)
        values = self.undo(xp.expand_dims(mean, -1) + xp.expand_dims(sigma, -1) * _NODES) / unit
        centre = xp.sum(values * _WEIGHTS, axis=-1)
        squares = xp.square(values - xp.expand_dims(centre, -1))
        return centre, xp.sqrt(xp.sum(squares * _WEIGHTS, axis=-1))

    def _nearest(self, y: np.ndarray) -> np.ndarray:
        return np.clip(y + self.shift, np.exp(self.low), np.exp(self.high))
