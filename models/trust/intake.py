"""The front of a model: raw sources in; standardised features, novelty and the suspect out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from features.sources import Source
from models.encoding import SourceEncoder, blank, fit_encoder, is_present
from models.folds import sample_rows
from models.layers import Shape, Tensor, register
from models.trust.detectors import Detector, fit_detector
from models.trust.packing import add_packed, pack, unpack
from models.trust.ranks import (
    alarm_share,
    calibration_rows,
    fit_ranks,
    rank_shapes,
    tail_share,
    warn_if_too_few,
)


class HeldOutNovelty(NamedTuple):
    """For the training rows, each judged by detectors that did not see it."""

    novelty: np.ndarray  # (rows, sources); NaN where the source is missing
    suspect: np.ndarray  # (rows,): a source's index, or -1


@register
class Intake(keras.layers.Layer):
    """A list of raw sources to (features, novelty, suspect); made by `fit_intake`.

    `features` is a list like the input, NaN where a source is missing. `novelty` is (rows,
    sources): the share of clean rows that are less strange, or NaN for a missing source.
    `suspect` is (rows,), int32: the most novel source if its novelty raises the alarm, else -1.
    Without `detectors`, novelty is NaN throughout.
    """

    def __init__(
        self,
        encoders: Sequence[SourceEncoder],
        detectors: Sequence[Detector] = (),
        alarm: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.encoders, self.detectors, self.alarm = list(encoders), list(detectors), alarm
        if detectors:
            self.ranks = add_packed(self, rank_shapes(len(detectors)))
        self.built = True

    def call(self, sources: list[Tensor]) -> tuple[list[Tensor], Tensor, Tensor]:
        features, scores, gone = [], [], []
        for index, (encoder, raw) in enumerate(zip(self.encoders, sources, strict=True)):
            expanded = encoder.expand(raw)
            reduced = encoder.reduce(expanded)
            gone.append(encoder.is_missing(raw))
            features.append(blank(reduced, gone[-1]))
            if self.detectors:
                scores.append(self.detectors[index].call(raw, expanded, reduced))
        missing = ops.concatenate(gone, axis=1)
        if not self.detectors:
            nothing = ops.zeros_like(missing, dtype="float32")
            return features, nothing + np.float32("nan"), ops.cast(nothing[:, 0] - 1, "int32")
        ranks = unpack(self.ranks, rank_shapes(len(scores)))
        novelty, suspect = _judge(ops, ops.concatenate(scores, axis=1), missing, ranks, self.alarm)
        return features, novelty, ops.cast(suspect, "int32")

    def compute_output_spec(self, sources: list[Tensor]) -> tuple[list[Tensor], Tensor, Tensor]:
        rows = sources[0].shape[0]
        shapes: list[Shape] = [(rows, *encoder.feature_shape) for encoder in self.encoders]
        return (
            [keras.KerasTensor(shape) for shape in shapes],
            keras.KerasTensor((rows, len(shapes))),
            keras.KerasTensor((rows,), "int32"),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "encoders": [encoder.get_config() for encoder in self.encoders],
            "detectors": [detector.get_config() for detector in self.detectors],
            "alarm": self.alarm,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "encoders": [SourceEncoder.from_config(part) for part in config["encoders"]],
            "detectors": [Detector.from_config(part) for part in config["detectors"]],
        }
        return cls(**config | parts)


def _judge(xp: Any, scores: Any, missing: Any, ranks: dict[str, Any], alarm: float) -> Any:
    shares = tail_share(xp, scores, ranks)
    rivals = xp.where(missing, -1.0, -shares)
    # Not `argmax`, which Keras builds from an op that TFLite lacks.
    leads = rivals >= xp.maximum(xp.max(rivals, axis=1, keepdims=True), -alarm)
    suspect = xp.max(xp.where(leads, np.arange(scores.shape[1], dtype="float32"), -1.0), axis=1)
    return xp.where(missing, float("nan"), 1 - shares), suspect


def fit_intake(
    sources: Sequence[Source],
    raw: Mapping[str, np.ndarray],
    *,
    components: Mapping[str, int] | None = None,
    cross_fit: bool = False,
    groups: np.ndarray | None = None,
    false_alarm_rate: float = 0.01,
    seed: int = 0,
    novelty: bool = True,
) -> tuple[Intake, dict[str, np.ndarray], HeldOutNovelty]:
    """An `Intake` learnt from training rows, their features by source, and their own novelty.

    Args:
        sources: What the columns are.
        raw: By source name, (rows, *source.shape) with NaN for what is missing.
        components: By source name, how many principal components to reduce it to.
        cross_fit: Give training rows the component scores that new rows would get.
        groups: Rows that must be held out together.
        false_alarm_rate: The share of clean rows that may get a suspect.
        seed: Decides the folds.
        novelty: False fits the encoders only.
    """
    groups = None if groups is None else np.asarray(groups)
    encoders, features = [], {}
    for source in sources:
        count = (components or {}).get(source.name)
        encoder, features[source.name] = fit_encoder(
            source, raw[source.name], count, cross_fit=cross_fit, groups=groups, seed=seed
        )
        encoders.append(encoder)
    rows = len(raw[sources[0].name])
    scores = np.full((rows, len(sources)), np.nan)
    if not novelty:
        return Intake(encoders, name="intake"), features, HeldOutNovelty(scores, np.full(rows, -1))

    most = calibration_rows(false_alarm_rate, len(sources))
    detectors, clean = [], np.full((min(rows, most), len(sources)), np.nan)
    for index, (source, encoder) in enumerate(zip(sources, encoders, strict=True)):
        present = is_present(raw[source.name])
        sample = sample_rows(int(present.sum()), most, seed)
        its_groups = None if groups is None else groups[present]
        detector, own = fit_detector(
            source, encoder, raw[source.name][present], sample, its_groups, seed
        )
        detectors.append(detector)
        scores[present, index], clean[: len(sample), index] = own, own[sample]

    counts = (~np.isnan(scores)).sum(axis=0).tolist()
    warn_if_too_few(dict(zip(features, counts, strict=True)), false_alarm_rate)
    ranks, alarm = fit_ranks(clean), alarm_share(false_alarm_rate, len(sources))
    intake = Intake(encoders, detectors, alarm, name="intake")
    intake.ranks.assign(pack(ranks))
    chunks = np.array_split(scores, 1 + scores.size // 50_000)
    judged = [_judge(np, chunk, np.isnan(chunk), ranks, alarm) for chunk in chunks]
    ranked, suspect = map(np.concatenate, zip(*judged, strict=True))
    return intake, features, HeldOutNovelty(ranked, suspect.astype(int))
