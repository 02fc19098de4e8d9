"""Calibrates a predictor on rows it did not learn from, whole and with each source taken away."""

from collections.abc import Sequence

import numpy as np

from models.encoding import is_present
from models.folds import sample_rows
from models.regressors.calibration import Probe, Rescaling, fit_rescaling
from models.regressors.holdout import Holdout
from models.regressors.predictor import Predictor
from models.regressors.summary import pattern_of

_MOST_WHOLE, _MOST_BLANKED = 20_000, 1_000
_FEWEST = 10  # with fewer rows of its own, a pattern also takes rows that lack more


def presence_of(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.column_stack([is_present(part) for part in parts])


def blanked(parts: Sequence[np.ndarray], gone: np.ndarray) -> list[np.ndarray]:
    """NaN for the sources that `gone`, (rows, sources), marks."""
    return [
        np.where(flags.reshape(-1, *[1] * (part.ndim - 1)), np.float32("nan"), part)
        for part, flags in zip(parts, gone.T, strict=True)
    ]


def probe_patterns(
    predictor: Predictor,
    features: Sequence[np.ndarray],
    targets: np.ndarray,
    voters: np.ndarray,
    seed: int,
) -> list[Probe]:
    """One for each `pattern_of`, on the rows that have a voter."""
    rng, count = np.random.default_rng(seed), len(features)
    held = np.flatnonzero(voters.any(axis=1))
    held = rng.permutation(held[sample_rows(len(held), _MOST_WHOLE, seed)])
    few = held[:_MOST_BLANKED]
    several = rng.random((len(few), count)).argsort(axis=1) < rng.integers(
        2, max(count, 3), (len(few), 1)
    )
    removals = [np.zeros((len(held), count), bool)]
    removals += [np.tile(one, (len(few), 1)) for one in np.eye(count, dtype=bool)] + [several]

    rows = np.concatenate([held[: len(removal)] for removal in removals])
    meant = np.repeat(np.arange(len(removals)), [len(removal) for removal in removals])
    present = presence_of(features)[rows] & ~np.concatenate(removals)
    answerable = present.any(axis=1)
    rows, meant, present = rows[answerable], meant[answerable], present[answerable]
    outputs = [
        predictor.members(blanked([part[rows[piece]] for part in features], ~present[piece]))
        for piece in np.array_split(np.arange(len(rows)), 1 + len(rows) // _MOST_WHOLE)
    ]
    everything = Probe(np.concatenate(outputs), present, voters[rows], targets[rows])

    found, probes = pattern_of(present), []
    for pattern in range(len(removals)):
        own = (meant == pattern) & (found == pattern)
        if own.sum() < min(_FEWEST, len(held)):
            own = meant == (pattern if (meant == pattern).any() else 0)
        probes.append(everything.take(own))
    return probes


def calibrate_in_fit(
    predictor: Predictor,
    features: Sequence[np.ndarray],
    targets: np.ndarray,
    holdout: Holdout,
    rescale_whole: bool,
    seed: int,
) -> None:
    """With nothing held out, training rows still show what losing a source costs."""
    fresh = holdout.holds.any()
    voters = holdout.holds if fresh else holdout.trains
    probes = probe_patterns(predictor, features, targets, voters, seed)
    if not fresh:
        probes[0] = probes[0].take(np.arange(0))
    _rescale(predictor, probes, rescale_whole)
    conform(predictor, probes)


def _rescale(predictor: Predictor, probes: Sequence[Probe], whole_too: bool) -> None:
    """Fit the summary's variances. Without `whole_too`, only those of rows that lack a source."""
    speaks_for = predictor.summary.speaks_for()
    untouched = Rescaling.none(speaks_for.shape[1])
    fits: list[Rescaling] = []
    for probe in probes:
        usable = (probe.voters & (probe.present @ speaks_for.T > 0)).any()
        if usable and (fits or whole_too):
            fits.append(fit_rescaling(probe, speaks_for, fits[0].tails if fits else None))
        else:
            fits.append(untouched)
    predictor.tails = fits[0].tails
    table = [[*fit.slopes, *fit.offsets, fit.overlap, 0.0] for fit in fits]
    predictor.summary.calibration.assign(np.array(table, "float32"))


def conform(predictor: Predictor, probes: Sequence[Probe]) -> None:
    """Keep each pattern's |error| / sigma, from which intervals of any level are read."""
    joined = Probe(*map(np.concatenate, zip(*probes, strict=True)))
    summary = predictor.summarise(joined.outputs, joined.present, joined.voters)
    scores = np.abs(joined.targets - summary["mean"]) / summary["sigma"]
    predictor.set_scores(np.split(scores, np.cumsum([len(p.targets) for p in probes])[:-1]))
