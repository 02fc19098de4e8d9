"""The layers that turn members' outputs into one calibrated answer, in Python and in TFLite."""

import keras
import numpy as np
from keras import ops

from models.forecast.conformal import LEVEL, gaussian_quantile
from models.formulas import Tensor, mixture_moments
from models.layers import Layer, register
from models.missing import own_sources, pattern_flags

LEAST_KEPT = 0.3
"""The share of a member's variance that stays noise, however much the members disagree."""

_NAN = np.float32("nan")
_PLACES, _SPREADS = ("mean", "lower", "upper"), ("sigma", "noise", "disagreement")


def _first(values: Tensor) -> Tensor:
    """Each row's first entry. XNNPACK runs a slice and a reshape, but not plain indexing."""
    return ops.reshape(values if values.shape[-1] == 1 else values[..., :1], (-1,))


@register
class Summary(Layer):
    """`mixture_moments` of a network's output, after rescaling each member's variances.

    `calibration` has a row for each `pattern_of`: a slope, then an offset, for the noise variance
    and each source's; the share of one member's squared error that differs between members; and
    the conformal quantile of a 90% interval. All is in the target's standard units.

    Args:
        per_source: A member estimates from its one of `own_sources` alone.
        sample_variance: Divide the disagreement by one less than the number of members.
        floor: The least sigma of a member.
    """

    n_sources: int
    n_members: int
    per_source: bool = False
    sample_variance: bool = False
    floor: float = 0.0

    FOR_THE_HEAD = ("sample_variance", "floor")

    def setup(self) -> None:
        shape = (self.n_sources + 2, 2 * self.n_sources + 4)
        self.calibration = self.add_statistic("calibration", *shape)

    def source_mask(self) -> np.ndarray:
        """(members, sources): 1 where a member counts towards a source's sigma."""
        own = own_sources(self.n_members, self.n_sources)
        return own if self.per_source else np.ones_like(own)

    def call(self, outputs: Tensor, present: Tensor, held_by: Tensor | None = None) -> Tensor:
        """`held_by`, (rows, members), limits each row to some of the members."""
        slopes, offsets, overlap, quantile = self._calibration_of(present)
        means, sigmas = ops.split(outputs, [1], axis=-1)
        shares, count = self._shares(present, held_by)

        # One member's error holds its own quirks. Averaging removes them, and `disagreement`
        # then adds them back; so they leave the noise twice.
        kept = ops.maximum(1 - overlap * (2 - 2 / count), LEAST_KEPT)
        if self.per_source:  # `overlap` is then mostly between sources, so it spares their own
            kept = ops.concatenate([kept, ops.ones_like(slopes[..., 1:])], axis=-1)
        variances = (slopes * ops.square(sigmas) + offsets) * kept
        if self.floor:
            variances = ops.maximum(variances, self.floor**2)
        centre, noise, spread = mixture_moments(means, variances, shares)
        if self.sample_variance:
            spread = spread * (count / ops.maximum(count - 1, 1.0))
        total = ops.squeeze(ops.sqrt(noise + spread), 1)
        return {
            "mean": _first(centre),
            "sigma": _first(total),
            "noise": ops.sqrt(_first(noise)),
            "disagreement": ops.sqrt(_first(spread)),
            "quantile": _first(quantile),
            "source_sigma": total[:, 1:] + ops.where(present > 0, np.float32(0), _NAN),
            "source_mean": centre[:, 0, 1:] if self.per_source else centre[:, 0, :1],
            "means": means[..., 0],
            "variances": variances[..., 0],
            "shares": ops.ones_like(means[..., 0]) / count if shares is None else shares[..., 0],
        }

    def _calibration_of(self, present: Tensor) -> list[Tensor]:
        width = self.n_sources + 1
        chosen = ops.expand_dims(ops.matmul(pattern_flags(present), self.calibration), 1)
        return ops.split(chosen, [width, 2 * width, 2 * width + 1], axis=-1)

    def _shares(self, present: Tensor, held_by: Tensor | None) -> tuple[Tensor | None, Tensor]:
        """Each member's share of the whole and of each source, and how many make the whole."""
        if held_by is None and not self.per_source:
            return None, float(self.n_members)
        counted = 1.0 if held_by is None else held_by[..., None]
        if self.per_source:
            own = self.source_mask()
            active = ops.matmul(present, own.T)[..., None]
            counted = counted * ops.concatenate([active, ops.zeros_like(active) + own], axis=-1)
        totals = ops.maximum(ops.sum(counted, axis=1, keepdims=True), 1.0)
        return counted / totals, totals[..., :1]

    def compute_output_spec(self, outputs: Tensor, present: Tensor) -> Tensor:
        rows = outputs.shape[0]
        shapes: dict[str, tuple[int, ...]] = {"source_sigma": (self.n_sources,)}
        shapes["source_mean"] = (self.n_sources if self.per_source else 1,)
        shapes |= dict.fromkeys(["mean", "sigma", "noise", "disagreement", "quantile"], ())
        shapes |= dict.fromkeys(["means", "variances", "shares"], (self.n_members,))
        return {name: keras.KerasTensor((rows, *shape)) for name, shape in shapes.items()}


def _in_target_units(
    summary: Tensor, centre: float, scale: float, skew: float = 0.0
) -> dict[str, Tensor]:
    spreads = {name: summary[name] * abs(scale) for name in _SPREADS}
    mean = summary["mean"] * scale + centre
    # A graph of format 1 passes the quantile under another name.
    half = summary["reach" if "reach" in summary else "quantile"] * spreads["sigma"]
    return spreads | {
        "mean": mean,
        "lower": mean - half * (1 - skew),
        "upper": mean + half * (1 + skew),
    }


@register
class InTargetUnits(Layer):
    """A `Summary` to the outputs of an exported model. A row with no source is NaN."""

    centre: float
    scale: float
    low: float | None = None
    high: float | None = None
    skew: float = 0.0

    def call(self, summary: Tensor, present: Tensor) -> Tensor:
        unknown = ops.where(ops.max(present, axis=1) > 0, np.float32(0), _NAN)
        answers = _in_target_units(summary, self.centre, self.scale, self.skew)
        answers |= {name: self._bounded(answers[name]) for name in _PLACES}
        answers = {name: values + unknown for name, values in answers.items()}
        return answers | {"source_sigma": summary["source_sigma"] * abs(self.scale)}

    def _bounded(self, values: Tensor) -> Tensor:
        values = values if self.low is None else ops.maximum(values, self.low)
        return values if self.high is None else ops.minimum(values, self.high)

    def compute_output_spec(self, summary: Tensor, present: Tensor) -> Tensor:
        per_row = {name: keras.KerasTensor(present.shape[:1]) for name in _PLACES + _SPREADS}
        return per_row | {"source_sigma": keras.KerasTensor(present.shape)}


@register
class PoolNumbers(Layer):
    """A trunk's standardised (rows, members, 2) means and noises to the same outputs."""

    centre: float = 0.0
    scale: float = 1.0
    noise_factor: float = 1.0
    noise_offset: float = 0.0

    def calibrated(self, members: Tensor) -> tuple[Tensor, Tensor]:
        """Each member's mean and calibrated noise."""
        return members[..., 0], members[..., 1] * self.noise_factor + self.noise_offset

    def call(self, members: Tensor) -> dict[str, Tensor]:
        means, noises = self.calibrated(members)
        mean, within, between = map(_first, mixture_moments(means, ops.square(noises)))
        summary = {"mean": mean, "quantile": gaussian_quantile(LEVEL)}
        summary |= zip(_SPREADS, map(ops.sqrt, (within + between, within, between)), strict=True)
        return _in_target_units(summary, self.centre, self.scale)
