"""The target in standard units, and back."""

from typing import NamedTuple, Self

import numpy as np

FEW_LEVELS = 10

_GRID = 2.0**20
_FAR_FROM_ZERO = 200  # standard deviations; float32 would round such a target by 1e-5 of one


class TargetScale(NamedTuple):
    """`y = centre + scale * z`. The scale's sign puts the longer tail on the right.

    So `a * y + b` has the same `z` as `y` for any `a`, and gives the very same network.
    """

    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        centre = float(y.mean())
        largest = float(np.abs(y - centre).max())
        if y.min() == y.max():
            return cls(float(y[0]), 1e-6 * (abs(centre) or 1.0))
        spread = largest * float(np.std((y - centre) / largest))  # squares could overflow
        z = (y - centre) / spread
        skew = np.mean(z**3)
        lean = skew if abs(skew) > 1e-6 else z[np.argmax(np.abs(z) > 0.5)]
        return cls(centre, spread if lean > 0 else -spread)

    @property
    def origin(self) -> float:
        """What an exported float32 model leaves out of its estimates, to keep their detail."""
        return self.centre if abs(self.centre) > _FAR_FROM_ZERO * abs(self.scale) else 0.0

    def standardise(self, y: np.ndarray) -> np.ndarray:
        return on_grid((y - self.centre) / self.scale)


def on_grid(z: np.ndarray) -> np.ndarray:
    """Without the last digits, which differ between one unit and another."""
    return np.round(z * _GRID) / _GRID


def rounding_noise(z: np.ndarray) -> float:
    """The least sigma allowed. A target of few levels could otherwise earn density spikes."""
    levels = np.unique(z)
    repeats = len(z) >= 3 * len(levels)
    if 1 < len(levels) <= FEW_LEVELS and repeats:
        return float(np.diff(levels).min() / 12**0.5)
    return 0.0
