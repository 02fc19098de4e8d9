"""Novelty: how unlike the training rows each source looks, the suspect, and whether it is alone.

A suspect is often right: one clean row in a hundred has one, and in an extreme row every source is
strange. So by default it is set aside only if it leads the next strangest source. Unless it is well
outside its training range, it must lead by far more than it did in clean rows.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from features.layout import SourceLayout
from models.arrays import (
    Arrays,
    Tensor,
    as_float,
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

_MOST_LEADS = 5_000
_RARE = 0.998  # the quantile of the clean rows' leads that a tolerance is a multiple of
_WITH_A_RANGE, _WITHOUT_A_RANGE = 5.0, 2.0  # those multiples, by whether a source has a `reach`


class Novelty(NamedTuple):
    detectors: list[Detector]
    ranks: Arrays  # for `tail_share`
    alarm: float  # the tail share below which a source is named
    leads: Arrays  # each source's `bar`, the score that raises the alarm, and `tolerance`
    trusted: np.ndarray  # whether each source is one that is never named

    def judge(self, scores: Tensor, missing: Tensor) -> dict[str, Tensor]:
        """From the detectors' (rows, sources) scores: `novelty`, and `suspect` or -1."""
        xp, shares = namespace(scores), tail_share(scores, self.ranks)
        extremity = xp.where(xp.logical_or(missing, self.trusted), -1.0, -shares)
        # Not `argmax`, which Keras builds from an op that TFLite lacks.
        leads = extremity >= xp.maximum(xp.max(extremity, axis=1, keepdims=True), -self.alarm)
        suspect = xp.max(xp.where(leads, np.arange(scores.shape[1], dtype="float32"), -1.0), axis=1)
        return {"novelty": xp.where(missing, float("nan"), 1 - shares), "suspect": as_int(suspect)}

    def stands_alone(
        self, raw: Sequence[Tensor], scores: Tensor, named: Tensor, used: Tensor
    ) -> Tensor:
        """(rows, sources): 1 where the source that is `named` leads the others that are `used`."""
        if not self.leads:  # a model of format 1 or 2 measured none
            return named
        lead = _lead(scores - self.leads["bar"], named, used)
        reaches = [detector.reach(x) for detector, x in zip(self.detectors, raw, strict=True)]
        in_range = as_float(namespace(scores).concatenate(reaches, axis=1) <= 1)
        return named * as_float(lead > in_range * self.leads["tolerance"])

    def tolerating_drift(self) -> Self:
        """With which a source of numbers `stands_alone` only well outside its training range."""
        if not self.leads:
            return self
        has_range = ["reach" in detector.statistics for detector in self.detectors]
        tolerance = np.where(has_range, np.float32(1e30), self.leads["tolerance"])
        return self._replace(leads=self.leads | {"tolerance": tolerance})

    def arrays(self) -> Arrays:
        arrays = prefixed("ranks", self.ranks) | prefixed("leads", self.leads)
        arrays |= {"alarm": np.array(self.alarm), "trusted": self.trusted}
        for position, detector in enumerate(self.detectors):
            arrays |= prefixed(str(position), detector.arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        ranks = section("ranks", arrays)
        parts = (section(str(position), arrays) for position in range(len(ranks["knots"])))
        detectors = [Detector.from_arrays(part) for part in parts]
        return cls(
            detectors, ranks, float(arrays["alarm"]), section("leads", arrays), arrays["trusted"]
        )


def _lead(excess: Tensor, named: Tensor, used: Tensor) -> Tensor:
    """Each source's distance, in units of its bar, less what the strangest one not `named` excuses.

    That one excuses much more once it nears its own bar, since the row itself is then extreme.
    """
    xp = namespace(excess)
    distances = xp.exp(excess)
    other = xp.max(distances * used * (1 - named), axis=1, keepdims=True)
    return distances - xp.maximum(1.5 * other, 4.5 * other - 2.4)


def _fit_leads(scores: np.ndarray, alarm: float, detectors: Sequence[Detector]) -> Arrays:
    """From clean rows' (rows, sources) scores, with NaN where a source is missing."""
    present, bars, tolerances = ~np.isnan(scores), [], []
    for column, has in zip(scores.T, present.T, strict=True):
        bars.append(np.quantile(column[has], 1 - alarm, method="weibull") if has.any() else 30.0)
    excess = np.nan_to_num(scores - bars)
    for source, named in enumerate(np.eye(scores.shape[1])):
        leads = np.r_[0, _lead(excess, named, present)[present[:, source], source].clip(0)]
        multiple = _WITH_A_RANGE if "reach" in detectors[source].statistics else _WITHOUT_A_RANGE
        tolerances.append(multiple * np.quantile(leads, _RARE, method="higher"))
    return as_float32({"bar": bars, "tolerance": tolerances})


def unjudged(present: Tensor) -> dict[str, Tensor]:
    """What a model without detectors gives in place of `Novelty.judge`."""
    zeros = namespace(present).zeros_like(present)
    nobody = as_int(zeros[:, 0] - 1)
    return {"novelty": zeros + np.float32("nan"), "suspect": nobody, "set_aside": nobody}


def fit_novelty(
    sources: Sequence[SourceLayout],
    encoders: Sequence[Encoder],
    raw: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    false_alarm_rate: float = 0.01,
    seed: int = 0,
    trusted: Collection[str] = (),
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
    leads = _fit_leads(scores[sample_rows(rows, _MOST_LEADS, seed)], alarm, detectors)
    novelty = Novelty(
        detectors, as_float32(fit_ranks(clean)), alarm, leads, np.isin(list(raw), list(trusted))
    )
    return novelty, in_chunks(
        lambda x: novelty.judge(x[0], np.isnan(x[0])), [scores], 100 * len(sources)
    )
