"""Densities and scores of Gaussian mixtures. Each argument is (rows, components), or (rows,)."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from models.forecast.scale import LogScale
from models.formulas import gaussian_nll

# Three-point Gauss-Hermite rule: it stands in for a log-normal spread of scales.
_NODES = np.array([-(3**0.5), 0.0, 3**0.5])
TAIL_WEIGHTS = np.array([1, 4, 1]) / 6
_BISECTIONS = 60
_STEPS, _STEP_WEIGHTS = np.polynomial.legendre.leggauss(32)
_REACH = 7.0  # standard deviations, beyond which a component has no weight to speak of


def tail_scales(tails: np.ndarray | float) -> np.ndarray:
    """(..., 3) scales whose mixture has unit variance, and heavier tails the larger `tails` is."""
    scales = np.exp(np.multiply.outer(tails, _NODES))
    return scales / np.sqrt(scales**2 @ TAIL_WEIGHTS)[..., None]


def tails_within(tails: float, narrowest: np.ndarray) -> np.ndarray:
    """`tails`, lessened in each row until no scale is below that row's `narrowest`."""
    lighter = np.linspace(tails, 0, 25)
    return np.interp(narrowest, tail_scales(lighter)[:, 0], lighter)


class Mixture(NamedTuple):
    means: np.ndarray
    sigmas: np.ndarray
    weights: np.ndarray

    def with_tails(self, tails: np.ndarray) -> "Mixture":
        """Each component split in three about the same mean, keeping its variance."""
        if not tails.any():
            return self
        rows = len(self.means)
        return Mixture(
            np.repeat(self.means, len(_NODES), axis=1),
            (self.sigmas[:, :, None] * tail_scales(tails)[:, None]).reshape(rows, -1),
            (self.weights[:, :, None] * TAIL_WEIGHTS).reshape(rows, -1),
        )

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        """Deep split, equation 5."""
        densities = -gaussian_nll(y[:, None] - self.means, self.sigmas)
        return logsumexp(densities, b=self.weights, axis=1)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.sum(self.weights * ndtr((y[:, None] - self.means) / self.sigmas), axis=1)

    def quantile(self, q: np.ndarray) -> np.ndarray:
        each = self.means + self.sigmas * ndtri(q)[:, None]
        low, high = each.min(axis=1), each.max(axis=1)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = self.cdf(middle) < q
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return (low + high) / 2

    def crps(self, y: np.ndarray) -> np.ndarray:
        """E|X - y| - E|X - X'| / 2, in the closed form of Grimit et al. (2006)."""
        to_truth = self._expected_distance(y, np.zeros_like(y))
        between = sum(
            weight * self._expected_distance(mean, sigma)
            for mean, sigma, weight in zip(self.means.T, self.sigmas.T, self.weights.T, strict=True)
        )
        return to_truth - between / 2

    def integrated_crps(self, y: np.ndarray, scales: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The integral of (cdf - step at y)^2 within `bounds`, for a mixture on a `LogScale`."""
        scale, reach = LogScale(*scales.T), _REACH * self.sigmas
        ends = np.min(self.means - reach, axis=1), np.max(self.means + reach, axis=1)
        low, high = (np.clip(scale.undo(end), *bounds.T) for end in ends)
        nearest = np.clip(y, low, high)
        # The steps are even in arcsinh, so they crowd where the cdf is steep.
        centre, width = np.sum(self.weights * self.means, axis=1), self.sigmas.min(axis=1)
        first, split, last = np.arcsinh(
            (scale.apply(np.stack([low, nearest, high])) - centre) / width
        )
        total = np.abs(y - nearest)
        for level, (start, stop) in enumerate([(first, split), (split, last)]):
            for step, weight in zip(_STEPS, _STEP_WEIGHTS, strict=True):
                at = start + (stop - start) * (step + 1) / 2
                value = centre + width * np.sinh(at)
                slope = width * np.cosh(at) * np.exp(-scale.log_slope(scale.undo(value)))
                total += weight * (stop - start) / 2 * slope * (self.cdf(value) - level) ** 2
        return total

    def _expected_distance(self, mean: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        gap, spread = self.means - mean[:, None], np.hypot(self.sigmas, sigma[:, None])
        z = gap / spread
        folded = gap * (2 * ndtr(z) - 1) + spread * np.sqrt(2 / np.pi) * np.exp(-0.5 * z**2)
        return np.sum(self.weights * folded, axis=1)
