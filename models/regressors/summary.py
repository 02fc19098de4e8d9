"""The layers that turn members' outputs into one calibrated answer, in Python and in TFLite."""

from typing import Any

import keras
import numpy as np
from keras import ops

from models.encoding import add_statistic, blank
from models.layers import Tensor, register
from models.split.layers import presence

LEAST_KEPT = 0.3
"""The share of a member's variance that stays noise, however much the members disagree."""

_NAN = np.float32("nan")


def pattern_of(present: np.ndarray) -> np.ndarray:
    """Rows calibrated alike: 0 if whole, 1 + i with source i missing, then with several."""
    absent = ~present
    count = absent.sum(axis=1)
    return np.select([count == 0, count == 1], [0, 1 + absent.argmax(axis=1)], 1 + absent.shape[1])


def _first(values: Tensor) -> Tensor:
    """Each row's first entry. XNNPACK runs a slice and a reshape, but not plain indexing."""
    return ops.reshape(values if values.shape[-1] == 1 else values[..., :1], (-1,))


@register
class Summary(keras.layers.Layer):
    """Equations 6 and 7 over a network's output, after rescaling each member's variances.

    `calibration` has a row for each `pattern_of`: a slope, then an offset, for the noise variance
    and each source's; the share of one member's squared error that differs between members; and
    how many sigmas a 90% interval reaches. All is in the target's standard units.

    Args:
        per_source: Member i speaks for source i modulo `n_sources` alone.
        sample_variance: Divide the disagreement by one less than the number of members.
        floor: The least sigma of a member.
    """

    def __init__(
        self,
        n_sources: int,
        n_members: int,
        per_source: bool = False,
        sample_variance: bool = False,
        floor: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.n_sources, self.n_members, self.per_source = n_sources, n_members, per_source
        self.sample_variance, self.floor = sample_variance, floor
        self.calibration = add_statistic(self, "calibration", n_sources + 2, 2 * n_sources + 4)
        self.built = True

    def speaks_for(self) -> np.ndarray:
        """(members, sources): 1 where a member has a say in a source's sigma."""
        if not self.per_source:
            return np.ones((self.n_members, self.n_sources), "float32")
        return np.eye(self.n_sources, dtype="float32")[np.arange(self.n_members) % self.n_sources]

    def call(self, outputs: Tensor, present: Tensor, voters: Tensor | None = None) -> Tensor:
        """`voters`, (rows, members), limits each row to some of the members."""
        slopes, offsets, overlap, reach = self._calibration_of(present)
        means, sigmas = ops.split(outputs, [1], axis=-1)
        shares, count = self._shares(present, voters)

        def average(values: Tensor) -> Tensor:
            if shares is None:
                return ops.mean(values, axis=1, keepdims=True)
            return ops.sum(shares * values, axis=1, keepdims=True)

        # One member's error holds its own quirks. Averaging removes them, and `disagreement`
        # then adds them back; so they leave the noise twice.
        kept = ops.maximum(1 - overlap * (2 - 2 / count), LEAST_KEPT)
        if self.per_source:  # `overlap` is then mostly between sources, so it spares their own
            kept = ops.concatenate([kept, ops.ones_like(slopes[..., 1:])], axis=-1)
        variances = (slopes * ops.square(sigmas) + offsets) * kept
        if self.floor:
            variances = ops.maximum(variances, self.floor**2)
        centre = average(means)
        spread = average(ops.square(means - centre))
        if self.sample_variance:
            spread = spread * (count / ops.maximum(count - 1, 1.0))
        noise = average(variances)
        total = ops.squeeze(ops.sqrt(noise + spread), 1)
        return {
            "mean": _first(centre),
            "sigma": _first(total),
            "noise": ops.sqrt(_first(noise)),
            "disagreement": ops.sqrt(_first(spread)),
            "reach": _first(reach),
            "source_sigma": total[:, 1:] + ops.where(present > 0, np.float32(0), _NAN),
            "source_mean": centre[:, 0, 1:] if self.per_source else centre[:, 0, :1],
            "means": means[..., 0],
            "variances": variances[..., 0],
            "shares": ops.ones_like(means[..., 0]) / count if shares is None else shares[..., 0],
        }

    def _calibration_of(self, present: Tensor) -> list[Tensor]:
        absent = 1 - present
        count = ops.sum(absent, axis=1, keepdims=True)
        whole, several = ops.relu(1 - count), ops.clip(count - 1, 0.0, 1.0)
        pattern = ops.concatenate([whole, absent * (1 - several), several], axis=1)
        width = self.n_sources + 1
        chosen = ops.expand_dims(ops.matmul(pattern, self.calibration), 1)
        return ops.split(chosen, [width, 2 * width, 2 * width + 1], axis=-1)

    def _shares(self, present: Tensor, voters: Tensor | None) -> tuple[Tensor | None, Tensor]:
        """Each member's share of the whole and of each source, and how many make the whole."""
        if voters is None and not self.per_source:
            return None, float(self.n_members)
        say = 1.0 if voters is None else voters[..., None]
        if self.per_source:
            own = self.speaks_for()
            heard = ops.matmul(present, own.T)[..., None]
            say = say * ops.concatenate([heard, ops.zeros_like(heard) + own], axis=-1)
        totals = ops.maximum(ops.sum(say, axis=1, keepdims=True), 1.0)
        return say / totals, totals[..., :1]

    def compute_output_spec(self, outputs: Tensor, present: Tensor) -> Tensor:
        rows = outputs.shape[0]
        shapes: dict[str, tuple[int, ...]] = {"source_sigma": (self.n_sources,)}
        shapes["source_mean"] = (self.n_sources if self.per_source else 1,)
        shapes |= dict.fromkeys(["mean", "sigma", "noise", "disagreement", "reach"], ())
        shapes |= dict.fromkeys(["means", "variances", "shares"], (self.n_members,))
        return {name: keras.KerasTensor((rows, *shape)) for name, shape in shapes.items()}

    def get_config(self) -> dict[str, Any]:
        names = ("n_sources", "n_members", "per_source", "sample_variance", "floor")
        return super().get_config() | {name: getattr(self, name) for name in names}


@register
class UsableSources(keras.layers.Layer):
    """Features and the suspect to the features to use, and their `presence`.

    With `set_aside` the suspect source is blanked, unless it is the only one present.
    """

    def __init__(self, set_aside: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.set_aside = set_aside
        self.built = True

    def call(self, features: list[Tensor], suspect: Tensor) -> tuple[list[Tensor], Tensor]:
        present = presence(features)
        if not self.set_aside:
            return features, present
        named = ops.equal(suspect[:, None], np.arange(len(features), dtype="int32"))
        aside = ops.logical_and(named, ops.sum(present, axis=1, keepdims=True) > 1)
        kept = [blank(values, aside[:, i : i + 1]) for i, values in enumerate(features)]
        return kept, present - ops.cast(aside, "float32")

    def compute_output_spec(self, features: list[Tensor], suspect: Tensor) -> Tensor:
        same = [keras.KerasTensor(values.shape) for values in features]
        return same, keras.KerasTensor((features[0].shape[0], len(features)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"set_aside": self.set_aside}


@register
class InTargetUnits(keras.layers.Layer):
    """A `Summary` to the outputs of an exported model. A row with no source is NaN."""

    _PER_ROW = ("mean", "lower", "upper", "sigma", "noise", "disagreement")

    def __init__(
        self,
        centre: float,
        scale: float,
        low: float | None = None,
        high: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.centre, self.scale, self.low, self.high = centre, scale, low, high
        self.built = True

    def call(self, summary: Tensor, present: Tensor) -> Tensor:
        size = abs(self.scale)
        unknown = ops.where(ops.max(present, axis=1) > 0, np.float32(0), _NAN)
        mean = summary["mean"] * self.scale + self.centre
        half = summary["reach"] * summary["sigma"] * size
        places = [self._bounded(place) for place in (mean, mean - half, mean + half)]
        spreads = [summary[name] * size for name in self._PER_ROW[3:]]
        answers = {
            name: values + unknown
            for name, values in zip(self._PER_ROW, places + spreads, strict=True)
        }
        return answers | {"source_sigma": summary["source_sigma"] * size}

    def _bounded(self, values: Tensor) -> Tensor:
        values = values if self.low is None else ops.maximum(values, self.low)
        return values if self.high is None else ops.minimum(values, self.high)

    def compute_output_spec(self, summary: Tensor, present: Tensor) -> Tensor:
        per_row = {name: keras.KerasTensor(present.shape[:1]) for name in self._PER_ROW}
        return per_row | {"source_sigma": keras.KerasTensor(present.shape)}

    def get_config(self) -> dict[str, Any]:
        names = ("centre", "scale", "low", "high")
        return super().get_config() | {name: getattr(self, name) for name in names}
