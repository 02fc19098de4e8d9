"""Turns the members' outputs for a number into one calibrated answer."""

from typing import Any, NamedTuple

import numpy as np

from models.arrays import Tensor, namespace, nan_unless
from models.forecast.scale import LogScale
from models.formulas import mixture_moments
from models.heads.base import Bounds
from models.heads.numbers.target import TargetScale
from models.missing import own_sources, pattern_flags

LEAST_KEPT = 0.3
"""The share of a member's variance that stays noise, however much the members disagree."""

_SPREADS = ("sigma", "noise", "disagreement")


def _first(values: Tensor) -> Tensor:
    """Each row's first entry. XNNPACK runs a slice and a reshape, but not plain indexing."""
    return namespace(values).reshape(values if values.shape[-1] == 1 else values[..., :1], (-1,))


class Pooling(NamedTuple):
    """`mixture_moments` of the members' outputs, after rescaling their variances.

    Attributes:
        calibration: A row for each `pattern_of`: a slope, then an offset, for the noise variance
            and each source's; the share of one member's squared error that differs between members;
            and the conformal quantile of a 90% interval. All is in the target's standard units.
        per_source: A member estimates from its one of `own_sources` alone.
        sample_variance: Divide the disagreement by one less than the number of members.
        floor: The least sigma of a member.
        intercept: With `slope`, the line that corrects every mean for a new site.
    """

    calibration: np.ndarray
    per_source: bool = False
    sample_variance: bool = False
    floor: float = 0.0
    intercept: float = 0.0
    slope: float = 1.0

    def source_mask(self, members: int, sources: int) -> np.ndarray:
        """(members, sources): 1 where a member counts towards a source's sigma."""
        own = own_sources(members, sources)
        return own if self.per_source else np.ones_like(own)

    def __call__(self, outputs: Tensor, present: Tensor, held_by: Any = None) -> dict[str, Tensor]:
        """`held_by`, (rows, members), limits each row to some of the members."""
        xp, width = namespace(outputs), outputs.shape[-1] - 1
        chosen = xp.expand_dims(xp.matmul(pattern_flags(present), self.calibration), 1)
        slopes, offsets, overlap, quantile = xp.split(
            chosen, [width, 2 * width, 2 * width + 1], axis=-1
        )
        means, sigmas = xp.split(outputs, [1], axis=-1)
        if (self.intercept, self.slope) != (0, 1):
            means = self.intercept + self.slope * means
        shares, count = self._shares(present, held_by, outputs.shape[1])

        # One member's error holds its own quirks. Averaging removes them, and `disagreement`
        # then adds them back; so they leave the noise twice.
        kept = xp.maximum(1 - overlap * (2 - 2 / count), LEAST_KEPT)
        if self.per_source:  # `overlap` is then mostly between sources, so it spares their own
            kept = xp.concatenate([kept, xp.ones_like(slopes[..., 1:])], axis=-1)
        variances = (slopes * xp.square(sigmas) + offsets) * kept
        if self.floor:
            variances = xp.maximum(variances, self.floor**2)
        centre, noise, spread = mixture_moments(means, variances, shares)
        if self.sample_variance:
            spread = spread * (count / xp.maximum(count - 1, 1.0))
        total = xp.squeeze(xp.sqrt(noise + spread), 1)
        return {
            "mean": _first(centre),
            "sigma": _first(total),
            "noise": xp.sqrt(_first(noise)),
            "disagreement": xp.sqrt(_first(spread)),
            "quantile": _first(quantile),
            "source_sigma": total[:, 1:] + nan_unless(present > 0),
            "source_mean": centre[:, 0, 1:] if self.per_source else centre[:, 0, :1],
            "means": means[..., 0],
            "variances": variances[..., 0],
            "shares": xp.ones_like(means[..., 0]) / count if shares is None else shares[..., 0],
        }

    def _shares(self, present: Tensor, held_by: Any, members: int) -> tuple[Tensor | None, Tensor]:
        """Each member's share of the whole and of each source, and how many make the whole."""
        if held_by is None and not self.per_source:
            return None, float(members)
        xp, counted = namespace(present), 1.0 if held_by is None else held_by[..., None]
        if self.per_source:
            own = self.source_mask(members, present.shape[1])
            active = xp.matmul(present, own.T)[..., None]
            counted = counted * xp.concatenate([active, xp.zeros_like(active) + own], axis=-1)
        totals = xp.maximum(xp.sum(counted, axis=1, keepdims=True), 1.0)
        return counted / totals, totals[..., :1]


def pool_gaussians(means: Tensor, noises: Tensor) -> dict[str, Tensor]:
    """The mean and the spreads of an equal mixture of (rows, members) Gaussians."""
    xp = namespace(means)
    mean, within, between = map(_first, mixture_moments(means, xp.square(noises)))
    spreads = {"sigma": within + between, "noise": within, "disagreement": between}
    return {"mean": mean} | {name: xp.sqrt(variance) for name, variance in spreads.items()}


def off_log_scale(answers: Tensor, log: LogScale, target: TargetScale) -> dict[str, Tensor]:
    """The estimates and spreads of members that learnt on a log scale, in standard units."""
    xp, zero = namespace(answers["mean"]), target.centre / target.scale
    mean, sigma = log.moments(answers["mean"], answers["sigma"], target.scale)
    stretch = sigma / answers["sigma"]
    by_row = xp.expand_dims(stretch, -1)
    apart = answers["source_mean"] - xp.expand_dims(answers["mean"], -1)
    return {name: answers[name] * stretch for name in _SPREADS} | {
        "mean": mean - zero,
        "source_mean": xp.expand_dims(mean - zero, -1) + apart * by_row,
        "source_sigma": answers["source_sigma"] * by_row,
    }


def in_target_units(
    answers: Tensor, target: TargetScale, skew: float = 0.0, bounds: Bounds = (-np.inf, np.inf)
) -> dict[str, Tensor]:
    """The estimate, its interval and its spreads, as an exported file gives them."""
    bounds = (bounds[0] - target.origin, bounds[1] - target.origin)
    spreads = {name: answers[name] * abs(target.scale) for name in _SPREADS}
    mean = answers["mean"] * target.scale + (target.centre - target.origin)
    half = answers["quantile"] * spreads["sigma"]
    places = {"mean": mean, "lower": mean - half * (1 - skew), "upper": mean + half * (1 + skew)}
    return spreads | {name: bounded(values, bounds) for name, values in places.items()}


def bounded(values: Tensor, bounds: Bounds) -> Tensor:
    xp, (low, high) = namespace(values), bounds
    values = values if low == -np.inf else xp.maximum(values, low)
    return values if high == np.inf else xp.minimum(values, high)
