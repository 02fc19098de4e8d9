"""One score of strangeness for a source, from that source alone.

A source is reduced to a few numbers, and the score is their distance from the training rows'.
A narrow source is its own summary; a wide one and a sequence each have a summary of their own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from features.layout import FEWEST_PEOPLE, SourceLayout
from models.arrays import (
    Arrays,
    Tensor,
    as_float,
    as_float32,
    is_keras,
    namespace,
    prefixed,
    section,
)
from models.encoding import PCA_LIMIT, Encoder
from models.folds import chunks, deal_folds
from models.formulas import squared_norm
from models.missing import is_missing, zero_nan
from models.scaling import FARTHEST, principal_axes, standardisation
from models.trust.distance import Statistics, column_scales, fit_distance, squared_distance

_FOLDS = 8
_WIDEST = 64  # numeric columns that are measured one by one
_MOST_CHANNELS = 24  # of a sequence that are summarised one by one
_OWN_COMPONENTS, _MANY_ROWS = 16, 500  # with so many rows, none leaves its mark on the axes
_MOST_WIDE_CELLS = 5_000_000  # that principal axes are fitted on
_DATE_LIMIT = 10.0  # in s.d.: new rows are expected to be later than the training rows
_FAR_OUT, _OVER_THE_RANGE = 4.5, 1.25  # in s.d., and in the farthest training value's distance
_ROWS_A_COLUMN = 4  # at which those limits double
_LEAST_SCALE = 1e-3  # of a sequence's summary, lest rounding pass for its spread
_UNSEEN_COST = 1e4
_CHUNK_CELLS = 1_000_000


class Detector(NamedTuple):
    """Scores how strange one source looks; made by `fit_detector`.

    Attributes:
        columns: The positions of the raw columns of each kind, and the source's "numbers" among
            them if they are few enough to be measured directly.
    """

    columns: dict[str, list[int]]
    statistics: Arrays

    def __call__(self, raw: Tensor, expanded: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Two (rows, 1) scores: of the whole source, and of what could lead the members astray.

        The second leaves out a column that was constant in training, which no member reads, and a
        new category beside numbers, which counts as none of the known ones.
        """
        columns, statistics = self
        raw = as_float(raw) if "numbers" in columns else raw
        summary = _summarise(columns, statistics, raw, expanded, features)
        score = _score(columns, statistics, raw, summary)
        if "varies" in statistics:
            statistics = statistics | {
                "inverse_scale": statistics["inverse_scale"] * statistics["varies"]
            }
        elif not (summary.shape[1] and columns.get("categories")):
            return score, score
        return score, _score(columns | {"categories": []}, statistics, raw, summary)

    def reach(self, raw: Tensor) -> Tensor:
        """(rows, 1): above 1 where a number lies well outside its training range.

        The score cannot tell that: beyond the range it climbs at a rate that few rows decide.
        """
        xp = namespace(raw)
        if "reach" not in self.statistics:
            return xp.zeros_like(as_float(is_missing(raw)))
        offsets = _take(raw, self.columns["numbers"]) - self.statistics["centre"]
        return xp.max(zero_nan(xp.abs(offsets)) * self.statistics["reach"], axis=1, keepdims=True)

    def arrays(self) -> Arrays:
        columns = {kind: np.array(positions, int) for kind, positions in self.columns.items()}
        return prefixed("columns", columns) | prefixed("statistics", self.statistics)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        columns = {kind: places.tolist() for kind, places in section("columns", arrays).items()}
        return cls(columns, section("statistics", arrays))


def fit_detector(
    source: SourceLayout,
    encoder: Encoder,
    raw: np.ndarray,
    sample: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
) -> tuple[Detector, np.ndarray]:
    """A detector learnt from the rows `sample`, and each row's score from one that never saw it.

    The source must be present in all of `raw`.
    """
    columns = _columns(source)
    seen = raw[sample].astype("float64")
    folds = deal_folds(len(seen), _FOLDS, None if groups is None else groups[sample], seed)
    statistics = _fit_categories(source, seen, columns) | _fit_dates(seen, columns)

    def expand(rows: np.ndarray) -> Any:
        return None if "numbers" in columns else encoder.expand(rows.astype("float32"))

    def summarise(rows: np.ndarray) -> Any:
        expanded = expand(rows)
        features = encoder.reduce(expanded) if "gain" in statistics else None
        return _summarise(columns, statistics, rows, expanded, features)

    if "numbers" in columns or source.steps is not None:
        summary = summarise(seen)
    else:
        raw = _as_if_new(raw, groups)
        own, as_new = (expand(rows).astype("float32") for rows in (seen, raw[sample]))
        wide, summary = _fit_wide(encoder, own, as_new, folds)
        statistics |= wide

    scores = np.zeros(len(raw))
    scales = np.maximum(column_scales(summary), _LEAST_SCALE * (source.steps is not None))
    for fold in folds:
        others = statistics | fit_distance(np.delete(summary, fold, axis=0), scales)
        scores[sample[fold]] = _score(columns, others, seen[fold], summary[fold])[:, 0]
    statistics |= fit_distance(summary, scales) if summary.shape[1] else {}
    if "middle" in statistics and len(seen) < _MANY_ROWS:
        # Few rows fit their own axes far better than new rows do, and are no fault either.
        again = summarise(seen)
        statistics |= prefixed("seen", fit_distance(again, column_scales(again)))
    if columns.get("numbers") and len(seen):
        varies = standardisation(summary)[1] > 0
        statistics |= {} if varies.all() else {"varies": varies}
        farthest = np.nan_to_num(np.abs(summary - statistics["centre"])).max(axis=0, initial=0)
        limits = np.maximum(_FAR_OUT * scales, _OVER_THE_RANGE * farthest)
        # Among many columns of few rows, a sound row is often far out in one: a very ill patient.
        statistics["reach"] = varies / limits / (1 + _ROWS_A_COLUMN * varies.sum() / len(seen))
    for chunk in chunks(
        np.delete(np.arange(len(raw)), sample), _CHUNK_CELLS // math.prod(source.shape)
    ):
        scores[chunk] = _score(columns, statistics, raw[chunk], summarise(raw[chunk]))[:, 0]

    return Detector(columns, as_float32(statistics)), scores


def _columns(source: SourceLayout) -> dict[str, list[int]]:
    if source.steps is not None:
        return {}
    kinds = np.array([column.kind for column in source.columns])
    names = {"number": "numbers", "category": "categories", "date": "dates"}
    columns = {name: np.flatnonzero(kinds == kind).tolist() for kind, name in names.items()}
    if len(columns["numbers"]) > _WIDEST:
        del columns["numbers"]
    return columns


def _summarise(columns: Any, statistics: Statistics, raw: Any, expanded: Any, features: Any) -> Any:
    if "numbers" in columns:
        return _take(raw, columns["numbers"])
    if len(raw.shape) == 3:
        return _summarise_sequence(expanded)
    return _summarise_wide(statistics, expanded, features)


def _take(raw: Any, positions: Sequence[int]) -> Any:
    if list(positions) == list(range(raw.shape[1])):
        return raw
    return namespace(raw).take(raw, np.array(list(positions), "int32"), axis=1)


def _score(columns: Any, statistics: Statistics, raw: Any, summary: Any) -> Any:
    """Half the log of 1 + the squared distance + what rare categories and far dates cost."""
    xp = namespace(raw)
    total: Any = 1.0
    if summary.shape[1]:
        squares = squared_distance(summary, statistics, gaps="numbers" in columns)
        if "seen.centre" in statistics:
            seen = section("seen", statistics)
            squares = xp.minimum(squares, squared_distance(summary, seen, gaps=False))
        total = total + squares
    if columns.get("categories"):
        codes = _take(raw, columns["categories"])
        known = xp.where(xp.isnan(codes), 0.0, statistics["unseen_costs"])
        matches = xp.equal(_take(raw, columns["levels"]), statistics["codes"])
        rebates = xp.where(matches, statistics["rebates"], 0.0)
        total = total + (xp.sum(known, 1, keepdims=True) - xp.sum(rebates, 1, keepdims=True))
    if columns.get("dates"):
        dates = _take(raw, columns["dates"])
        z = (dates - statistics["date_centre"]) * statistics["date_inverse_scale"]
        excess = xp.clip(xp.abs(zero_nan(z)) - _DATE_LIMIT, 0.0, FARTHEST)
        total = total + squared_norm(excess)
    return 0.5 * xp.log(total)


def _fit_dates(raw: np.ndarray, columns: dict[str, list[int]]) -> Statistics:
    if not columns.get("dates"):
        return {}
    centre, inverse_scale = standardisation(raw[:, columns["dates"]])
    return {"date_centre": centre, "date_inverse_scale": inverse_scale}


def _fit_categories(
    source: SourceLayout, raw: np.ndarray, columns: dict[str, list[int]]
) -> Statistics:
    """A category costs twice its log odds against the commonest. Adds "levels" to `columns`."""
    if not columns.get("categories"):
        return {}
    unseen_costs, rebates, codes = [], [], []
    columns["levels"] = []
    for position in columns["categories"]:
        values, levels = raw[:, position], max(1, len(source.columns[position].categories))
        counts = np.maximum(np.bincount(values[values >= 0].astype(int), minlength=levels), 1)
        # Where training met categories only once, new ones are to be expected, and cost the same.
        costs = 2 * np.log(counts.max() / counts)
        unseen = costs.max() if (counts == 1).sum() > 1 else _UNSEEN_COST
        unseen_costs.append(unseen)
        rebates.append(unseen - costs)
        codes.append(np.arange(len(counts)))
        columns["levels"] += [position] * len(counts)
    # Sixteenths add up exactly in float32, so rows of one category stay tied.
    return {
        "unseen_costs": np.round(16 * np.array(unseen_costs)) / 16,
        "rebates": np.round(16 * np.concatenate(rebates)) / 16,
        "codes": np.concatenate(codes).astype(float),
    }


def _summarise_sequence(steps: Any) -> Any:
    """Each channel's level, trend, spread, peak and roughness, pooled if the channels are many."""
    xp, count = namespace(steps), steps.shape[1]
    if not is_keras(steps):  # a model of format 1 or 2 may have taken this rounding for a spread
        steps = steps.astype("float32")
    level = xp.mean(steps, axis=1, keepdims=True)
    ramp = np.linspace(-1, 1, count, dtype="float32")[:, None]
    parts = [
        xp.squeeze(level, 1),
        xp.mean(steps * ramp, axis=1),
        xp.mean(xp.abs(steps - level), axis=1),
        xp.max(xp.abs(steps), axis=1),
    ]
    if count > 1:
        parts.append(xp.mean(xp.abs(steps[:, 1:] - steps[:, :-1]), axis=1))
    if steps.shape[2] > _MOST_CHANNELS:
        pools: tuple[Callable[..., Any], ...] = (xp.mean, xp.max)
        parts = [pool(xp.abs(part), axis=1, keepdims=True) for part in parts for pool in pools]
    return as_float(xp.concatenate(parts, axis=1))


def _summarise_wide(statistics: Statistics, expanded: Any, features: Any) -> Any:
    """Logs of the mean and largest deviation, of Hotelling's T^2, and of what the axes miss."""
    xp = namespace(expanded)
    centred = xp.clip(expanded, -PCA_LIMIT, PCA_LIMIT) - statistics["middle"]
    if "axes" in statistics:
        scores = xp.matmul(centred, statistics["axes"])
    else:
        scores = (features - statistics["middle_features"]) * statistics["gain"]
    parts = [
        xp.mean(xp.abs(centred), axis=1, keepdims=True),
        xp.max(xp.abs(expanded), axis=1, keepdims=True),
        xp.sum(scores * scores * statistics["precisions"], axis=1, keepdims=True),
        # The added thousandth is far above float32's rounding of this difference.
        1.001 * squared_norm(centred) - squared_norm(scores),
    ]
    return xp.log(xp.maximum(xp.concatenate(parts, axis=1), 1e-6))


def _as_if_new(raw: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """With zeros in a vocabulary's rarest words, which it would lack without any one speaker.

    A new text has no column for the words that it would have brought up to the threshold.
    """
    is_used = np.nan_to_num(raw) != 0
    users = is_used if groups is None else pd.DataFrame(is_used).groupby(groups).any().to_numpy()
    counts = users.sum(axis=0)
    is_rarest = counts == (fewest := counts.min())
    if not FEWEST_PEOPLE <= fewest <= len(users) / 2 or is_rarest.mean() > 0.5:
        return raw
    return np.where(is_rarest & is_used, 0, raw)


def _fit_wide(
    encoder: Encoder, expanded: np.ndarray, as_new: np.ndarray, folds: list[np.ndarray]
) -> tuple[Statistics, np.ndarray]:
    """Statistics for `_summarise_wide`, and each row's summary under others' scales and axes."""
    count = encoder.components or min(_OWN_COMPONENTS, max(1, len(expanded) // 4))
    stride = 1 + expanded.size // _MOST_WIDE_CELLS

    def fit(rows: np.ndarray, axes: np.ndarray | None = None) -> Statistics:
        rows = rows.clip(-PCA_LIMIT, PCA_LIMIT)
        middle = standardisation(rows)[0].astype("float32")
        axes = principal_axes(rows, count) if axes is None else axes
        variances = np.square((rows - middle) @ axes).sum(axis=0) / max(len(rows), 1)
        precisions = 1 / (variances + 1e-3 * variances.max() + 1e-12)
        return {"middle": middle, "axes": axes, "precisions": precisions}

    summary = np.zeros((len(expanded), 4))
    for fold in folds:
        others = np.delete(expanded, fold, axis=0)[::stride]
        rescale = np.ones(expanded.shape[1], "float32")
        numbers = slice(len(encoder.numbers))
        rescale[numbers] = np.minimum(standardisation(others[:, numbers])[1], FARTHEST)
        summary[fold] = _summarise_wide(fit(others * rescale), as_new[fold] * rescale, None)
    if not encoder.components:
        return fit(expanded[::stride]), summary
    # Sharing the encoder's projection halves the size and the time of an exported speech model.
    axes = encoder.axes
    gain = 1 / (np.linalg.norm(axes[:, 0]) or 1.0)
    statistics = fit(expanded[::stride], axes * gain) | {"gain": np.array([gain])}
    statistics["middle_features"] = encoder.reduce(statistics["middle"][None])[0]
    del statistics["axes"]
    return statistics, summary
