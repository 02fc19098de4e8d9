"""The front of a model: raw sources in; standardised features, novelty and the suspect out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from features.layout import SourceLayout
from models.encoding import SourceEncoder
from models.folds import sample_rows
from models.formulas import Tensor, namespace
from models.layers import Layer, Shape, register
from models.missing import blank, is_missing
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


class Received(NamedTuple):
    features: list[Tensor]  # like the raw sources, NaN where one is missing
    novelty: Tensor  # (rows, sources): the share of clean rows that are less strange, or NaN
    suspect: Tensor  # (rows,) int32: the most novel source if it raises the alarm, else -1


@register
class Intake(Layer):
    """A list of raw sources to `Received`. Without `detectors`, novelty is NaN throughout."""

    encoders: Sequence[SourceEncoder]
    detectors: Sequence[Detector] = ()
    alarm: float = 0.0

    def setup(self) -> None:
        if self.detectors:
            self.ranks = add_packed(self, rank_shapes(len(self.detectors)))

    def call(self, sources: list[Tensor]) -> Received:
        features, scores, gone = [], [], []
        for index, (encoder, raw) in enumerate(zip(self.encoders, sources, strict=True)):
            expanded = encoder.expand(raw)
            reduced = encoder.reduce(expanded)
            gone.append(is_missing(raw))
            features.append(blank(reduced, gone[-1]))
            if self.detectors:
                scores.append(self.detectors[index].call(raw, expanded, reduced))
        missing = ops.concatenate(gone, axis=1)
        if not self.detectors:
            nothing = ops.zeros_like(missing, dtype="float32")
            return Received(
                features, nothing + np.float32("nan"), ops.cast(nothing[:, 0] - 1, "int32")
            )
        ranks = unpack(self.ranks, rank_shapes(len(scores)))
        novelty, suspect = _judge(ops.concatenate(scores, axis=1), missing, ranks, self.alarm)
        return Received(features, novelty, ops.cast(suspect, "int32"))

    def compute_output_spec(self, sources: list[Tensor]) -> Received:
        rows = sources[0].shape[0]
        shapes: list[Shape] = [(rows, *encoder.feature_shape) for encoder in self.encoders]
        return Received(
            [keras.KerasTensor(shape) for shape in shapes],
            keras.KerasTensor((rows, len(shapes))),
            keras.KerasTensor((rows,), "int32"),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "encoders": [encoder.get_config() for encoder in self.encoders],
            "detectors": [detector.get_config() for detector in self.detectors],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "encoders": [SourceEncoder.from_config(part) for part in config["encoders"]],
            "detectors": [Detector.from_config(part) for part in config["detectors"]],
        }
        return cls(**config | parts)


def _judge(scores: Any, missing: Any, ranks: dict[str, Any], alarm: float) -> Any:
    xp, shares = namespace(scores), tail_share(scores, ranks)
    extremity = xp.where(missing, -1.0, -shares)
    # Not `argmax`, which Keras builds from an op that TFLite lacks.
    leads = extremity >= xp.maximum(xp.max(extremity, axis=1, keepdims=True), -alarm)
    suspect = xp.max(xp.where(leads, np.arange(scores.shape[1], dtype="float32"), -1.0), axis=1)
    return xp.where(missing, float("nan"), 1 - shares), suspect


def fit_intake(
    sources: Sequence[SourceLayout],
    encoders: Sequence[SourceEncoder],
    raw: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    false_alarm_rate: float = 0.01,
    seed: int = 0,
) -> tuple[Intake, dict[str, np.ndarray]]:
    """An `Intake` for these training rows, and their `novelty` and `suspect`.

    Each row is judged by detectors that saw neither it nor its one of `groups`.
    """
    rows = len(raw[sources[0].name])
    scores = np.full((rows, len(sources)), np.nan)
    most = calibration_rows(false_alarm_rate, len(sources))
    detectors, clean = [], np.full((min(rows, most), len(sources)), np.nan)
    for index, (source, encoder) in enumerate(zip(sources, encoders, strict=True)):
        present = ~is_missing(raw[source.name])[:, 0]
        sample = sample_rows(int(present.sum()), most, seed)
        its_groups = None if groups is None else groups[present]
        detector, own = fit_detector(
            source, encoder, raw[source.name][present], sample, its_groups, seed
        )
        detectors.append(detector)
        scores[present, index], clean[: len(sample), index] = own, own[sample]

    counts = (~np.isnan(scores)).sum(axis=0).tolist()
    warn_if_too_few(dict(zip(raw, counts, strict=True)), false_alarm_rate)
    ranks, alarm = fit_ranks(clean), alarm_share(false_alarm_rate, len(sources))
    intake = Intake(list(encoders), detectors, alarm, name="intake")
    intake.ranks.assign(pack(ranks))
    chunks = np.array_split(scores, 1 + scores.size // 50_000)
    judged = [_judge(chunk, np.isnan(chunk), ranks, alarm) for chunk in chunks]
    ranked, suspect = map(np.concatenate, zip(*judged, strict=True))
    return intake, {"novelty": ranked, "suspect": suspect.astype(int)}
