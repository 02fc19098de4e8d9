"""What every regressor predicts: a distribution for each row, and what it knows of the sources."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from configs.errors import InputError
from models.folds import chunks
from models.forecast.base import BaseForecast, prefixed_columns, without_sources
from models.forecast.conformal import LEVEL, conformal_quantile, gaussian_quantile
from models.forecast.mixtures import Mixture
from models.forecast.scale import LogScale
from models.formulas import gaussian_nll, mixture_moments

_CHUNK = 2**13


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(BaseForecast):
    """A predictive distribution for each row, in the target's units.

    Every spread is a standard deviation, never a variance. A row with no source at all is NaN
    throughout. Get one from a regressor's `predict_dist`. It has all that a `BaseForecast` has.

    Attributes:
        mean: The estimate.
        noise: How far the members expect the target to stray from their means.
        disagreement: The spread of the members' means.
        source_sigma: The whole error as seen from each source; NaN where it was not used.
        source_mean: The estimate behind each source's sigma. Only per-cluster baselines vary it.
    """

    mean: np.ndarray
    noise: np.ndarray
    disagreement: np.ndarray
    source_sigma: pd.DataFrame
    source_mean: pd.DataFrame
    _scales: np.ndarray  # the fields of each row's `LogScale`, on which the next three lie
    _spreads: np.ndarray  # the whole mixture's standard deviation
    _means: np.ndarray  # this and the next two are (rows, members)
    _sigmas: np.ndarray
    _weights: np.ndarray
    _tails: np.ndarray
    _skews: np.ndarray  # a conformal interval spans 1 + this above the mean, to 1 - this below
    _bounds: np.ndarray  # (rows, 2)
    _censored: bool  # the chance beyond a bound lies on that bound

    _TITLE = "Forecast of {:,} rows, with 90% intervals"

    @classmethod
    def from_members(
        cls, means: ArrayLike, sigmas: ArrayLike, bounds: tuple[float, float] | None = None
    ) -> Forecast:
        """An equal mixture of Gaussians, with no sources. Both are (rows, members) or (rows,)."""
        means = np.asarray(means, float)
        means, sigmas = (
            np.column_stack([values]) for values in np.broadcast_arrays(means, np.asarray(sigmas))
        )
        rows, members = means.shape
        limits = bounds or (-np.inf, np.inf)
        nothing = pd.DataFrame(index=pd.RangeIndex(rows))
        mean, within, between = map(np.ravel, mixture_moments(means, sigmas.astype(float) ** 2))
        return cls(
            **without_sources(nothing.index),
            mean=np.clip(mean, *limits),
            noise=np.sqrt(within),
            disagreement=np.sqrt(between),
            source_sigma=nothing,
            source_mean=nothing,
            _scales=np.tile(LogScale(), (rows, 1)),
            _spreads=np.sqrt(within + between),
            _means=means,
            _sigmas=sigmas.astype(float),
            _weights=np.broadcast_to(1 / members, means.shape),
            _tails=np.zeros(rows),
            _skews=np.zeros(rows),
            _score_set=np.zeros(rows, int),
            _bounds=np.tile(limits, (rows, 1)),
            _censored=True,
        )

    @property
    def sigma(self) -> np.ndarray:
        """The total standard deviation: sigma^2 = noise^2 + disagreement^2."""
        return np.hypot(self.noise, self.disagreement)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        """The log density of the members' mixture at `y`: one value, or one for each row.

        Bounds do not change it, so that it stays finite on them.
        """
        y = self._per_row(y)
        return self._apply(Mixture.logpdf, self._scale.apply(y)) + self._scale.log_slope(y)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        """The chance of a target at or below `y`."""
        y, (low, high) = self._per_row(y), self._support.T
        chances = self._apply(Mixture.cdf, self._scale.apply(y))
        return np.clip(chances, y >= high, y >= low)

    def quantile(self, q: ArrayLike) -> np.ndarray:
        """The value that the target stays below with chance `q`."""
        if not np.all((np.asarray(q) > 0) & (np.asarray(q) < 1)):
            raise InputError(f"A quantile lies between 0 and 1, such as 0.95; not {q!r}.")
        return self._on_target(self._apply(Mixture.quantile, self._per_row(q)))

    def crps(self, y: ArrayLike) -> np.ndarray:
        """The continuous ranked probability score, in the target's units; lower is better."""
        y, scale = self._per_row(y), self._scale
        if np.all(scale.low == scale.high) and np.isinf(self._support).all():
            return self._apply(Mixture.crps, y)
        return self._apply(Mixture.integrated_crps, y, self._scales, self._support)

    def source_logpdf(self, y: ArrayLike) -> pd.DataFrame:
        """The Gaussian log density at `y` under each source's own sigma."""
        errors = self._per_row(y)[:, None] - self.source_mean.to_numpy(float)
        densities = -gaussian_nll(errors, self.source_sigma.to_numpy(float))
        return pd.DataFrame(densities, self.source_sigma.index, self.source_sigma.columns)

    def interval(
        self, level: float = LEVEL, conformal: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """(lower, upper): enough sigmas below and above the mean to hold `level` of the targets.

        How many is learnt from held-out errors, apart for each missing source. With
        `conformal=False`, or a model that held no rows out, it is read from the Gaussian.
        """
        centre = np.sum(self._weights * self._means, axis=1)
        below, above = self._reach(level, conformal) * self._spreads
        return self._on_target(centre - below), self._on_target(centre + above)

    def plot(self, y: ArrayLike | None = None) -> Any:
        """Estimates with their 90% intervals, against the true values if given."""
        from models.forecast.plots import plot_forecast

        return plot_forecast(self, y)

    def plot_sources(self) -> Any:
        """Each source's sigma and novelty."""
        from models.forecast.plots import plot_sources

        return plot_sources(self)

    def plot_calibration(self, y: ArrayLike) -> Any:
        """The share of true values inside the intervals, level by level."""
        from models.forecast.plots import plot_calibration

        return plot_calibration(self, y)

    def _reach(self, level: float, conformal: bool = True) -> np.ndarray:
        """(2, rows): how many sigmas an interval spans below and above its centre."""
        quantiles = np.full(len(self._scores), gaussian_quantile(level))
        if conformal:
            for used in np.unique(self._score_set):
                quantiles[used] = conformal_quantile(self._scores[used], level)
        return quantiles[self._score_set] * (1 + np.outer([-1, 1], self._skews * conformal))

    @property
    def _scale(self) -> LogScale:
        return LogScale(*self._scales.T)

    @property
    def _support(self) -> np.ndarray:
        return self._bounds if self._censored else np.tile([-np.inf, np.inf], (len(self), 1))

    def _on_target(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self._scale.undo(values), *self._bounds.T)

    def _columns(self) -> dict[str, Any]:
        lower, upper = self.interval()
        columns = {"mean": self.mean, "sigma": self.sigma, "lower": lower, "upper": upper}
        columns |= {"noise": self.noise, "disagreement": self.disagreement}
        return columns | prefixed_columns("sigma", self.source_sigma)

    def _unanswered(self) -> np.ndarray:
        return np.isnan(self.mean)

    def _widths(self) -> np.ndarray:
        lower, upper = self.interval()
        return upper - lower

    def _per_row(self, values: ArrayLike) -> np.ndarray:
        flat = np.asarray(values, float).ravel()
        if len(flat) not in (1, len(self)):
            raise InputError(
                f"Give one value, or one for each of {len(self)} rows; not {len(flat)}."
            )
        return np.broadcast_to(flat, len(self))

    def _apply(self, method: Callable[..., np.ndarray], *by_row: np.ndarray) -> np.ndarray:
        results = np.empty(len(self))
        for rows in chunks(np.arange(len(self)), _CHUNK):
            mixture = Mixture(self._means[rows], self._sigmas[rows], self._weights[rows])
            given = (values[rows] for values in by_row)
            results[rows] = method(mixture.with_tails(self._tails[rows]), *given)
        return results
