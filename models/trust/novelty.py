"""Novelty: how unlike the training rows each source looks, and which is the row's suspect."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from features.layout import SourceLayout
from models.arrays import (
    Arrays,
    Tensor,
    as_float32,
    as_int,
    in_chunks,
    namespace,
    prefixed,
    section,
)
from models.encoding import Encoder
from models.folds import sample_rows
from models.missing import is_missing
from models.trust.detectors import Detector, fit_detector
from models.trust.ranks import alarm_share, calibration_rows, fit_ranks, tail_share, warn_if_too_few


class Novelty(NamedTuple):
    detectors: list[Detector]
    ranks: Arrays  # for `tail_share`
    alarm: float  # the tail share below which a source is named

    def judge(self, scores: Tensor, missing: Tensor) -> dict[str, Tensor]:
        """From the detectors' (rows, sources) scores: `novelty`, and `suspect` or -1."""
        xp, shares = namespace(scores), tail_share(scores, self.ranks)
        extremity = xp.where(missing, -1.0, -shares)
        # Not `argmax`, which Keras builds from an op that TFLite lacks.
        leads = extremity >= xp.maximum(xp.max(extremity, axis=1, keepdims=True), -self.alarm)
        suspect = xp.max(xp.where(leads, np.arange(scores.shape[1], dtype="float32"), -1.0), axis=1)
        return {"novelty": xp.where(missing, float("nan"), 1 - shares), "suspect": as_int(suspect)}

    def arrays(self) -> Arrays:
        arrays = prefixed("ranks", self.ranks) | {"alarm": np.array(self.alarm)}
        for position, detector in enumerate(self.detectors):
            arrays |= prefixed(str(position), detector.arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        ranks = section("ranks", arrays)
        parts = (section(str(position), arrays) for position in range(len(ranks["knots"])))
        return cls([Detector.from_arrays(part) for part in parts], ranks, float(arrays["alarm"]))


def unjudged(present: Tensor) -> dict[str, Tensor]:
    """What a model without detectors gives in place of `Novelty.judge`."""
    zeros = namespace(present).zeros_like(present)
    return {"novelty": zeros + np.float32("nan"), "suspect": as_int(zeros[:, 0] - 1)}


def fit_novelty(
    sources: Sequence[SourceLayout],
    encoders: Sequence[Encoder],
    raw: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    false_alarm_rate: float = 0.01,
    seed: int = 0,
) -> tuple[Novelty, Arrays]:
    """Detectors for these training rows, and the rows' `novelty` and `suspect`.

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
    alarm = alarm_share(false_alarm_rate, len(sources))
    novelty = Novelty(detectors, as_float32(fit_ranks(clean)), alarm)
    return novelty, in_chunks(
        lambda x: novelty.judge(x[0], np.isnan(x[0])), [scores], 100 * len(sources)
    )
