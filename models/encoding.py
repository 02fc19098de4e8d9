"""Raw features to the standardised ones that a network sees."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from features.layout import SourceLayout
from models.arrays import Arrays, Tensor, as_float, in_chunks, namespace
from models.folds import deal_folds, sample_rows
from models.missing import is_missing, zero_nan
from models.scaling import (
    FARTHEST,
    compressed,
    principal_axes,
    reconstruct_held_out,
    standardisation,
    tail_knees,
)

PCA_LIMIT = 10.0
"""`FARTHEST` before PCA, where one column that hardly varied in training would drag every score."""

_PERIODS = (1.0, 7.0, 365.2425)  # in days
_PCA_FOLDS = 10
_MOST_EXACT_ROWS, _MOST_PCA_ROWS = 600, 5_000
_MOST_CROSS_FITTED_ROWS = 2_000  # beyond this, components hardly favour their own rows


@dataclass(frozen=True, eq=False)
class Encoder:
    """Raw (rows, *shape) to standardised (rows, [steps,] width); made by `fit_encoder`.

    Features come in this order: a z-score for each number and date, a sine and a cosine for each
    cycle, a 0/1 for each category, and a 0/1 for each column that had gaps in training. An empty
    cell gives zeros.
    """

    shape: np.ndarray  # of one raw row: (columns,), or (steps, channels) for a sequence
    categories: np.ndarray  # (column, number of categories) pairs
    cycles: np.ndarray  # (column, period) pairs
    gaps: np.ndarray  # the columns that get an indicator of being empty
    centre: np.ndarray
    inverse_scale: np.ndarray
    axes: Any = None  # (features, components), to reduce the features to principal components
    offset: Any = None
    knees: Any = None  # for each of `numbers`, if any has a long tail: see `compressed`

    @cached_property
    def numbers(self) -> np.ndarray:
        """The columns that get a z-score."""
        return np.setdiff1d(np.arange(self.shape[-1]), self.categories[:, 0]).astype("int32")

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray]:
        """The column and the code of each category."""
        codes = [np.arange(count, dtype="float32") for count in self.categories[:, 1]]
        return np.repeat(*self.categories.T), np.concatenate(codes)

    @property
    def components(self) -> int:
        return 0 if self.axes is None else self.axes.shape[1]

    @property
    def spreads(self) -> np.ndarray:
        """The standard deviation of each of `numbers` in training."""
        inverse = self.inverse_scale
        return np.divide(1, inverse, where=inverse > 0, out=np.zeros_like(inverse))

    def arrays(self) -> Arrays:
        """What is saved: the arguments that make it again."""
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in found.items() if values is not None}

    def expand(self, raw: Tensor) -> Tensor:
        """The features before PCA, finite whatever the input."""
        xp, parts = namespace(raw), []
        if len(self.numbers):
            numbers = xp.take(raw, self.numbers, axis=-1) if len(self.categories) else raw
            with np.errstate(over="ignore", invalid="ignore"):
                numbers = numbers if self.knees is None else compressed(numbers, self.knees)
                z = (numbers - self.centre) * self.inverse_scale
            parts.append(as_float(xp.clip(zero_nan(z), -FARTHEST, FARTHEST)))
        if len(self.cycles):
            dates = xp.take(raw, self.cycles[:, 0].astype("int32"), axis=-1)
            turns = dates * (1 / self.cycles[:, 1]).astype("float32")
            angle = as_float(turns - xp.floor(turns)) * (2 * math.pi)
            parts += [zero_nan(xp.sin(angle)), zero_nan(xp.cos(angle))]
        if len(self.categories):
            columns, codes = self._levels
            parts.append(as_float(xp.equal(xp.take(raw, columns, axis=-1), codes)))
        if len(self.gaps):
            parts.append(as_float(xp.isnan(xp.take(raw, self.gaps, axis=-1))))
        return parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=-1)

    def reduce(self, expanded: Tensor) -> Tensor:
        if self.axes is None:
            return expanded
        xp = namespace(expanded)
        return xp.matmul(xp.clip(expanded, -PCA_LIMIT, PCA_LIMIT), self.axes) + self.offset

    def feature_columns(self) -> np.ndarray:
        """The raw column behind each of `expand`'s features."""
        dates = self.cycles[:, 0].astype(int)
        return np.r_[self.numbers, dates, dates, np.repeat(*self.categories.T), self.gaps]

    def average_features(self) -> np.ndarray:
        """What `expand` gives a row of mean numbers that is equally of every category."""
        counts, dense = self.categories[:, 1], len(self.numbers) + 2 * len(self.cycles)
        return np.r_[np.zeros(dense), np.repeat(1 / counts, counts), 0 * self.gaps].astype(
            "float32"
        )

    def invent(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Raw rows whose columns have the training rows' mean and spread, and nothing else."""
        values = rng.standard_normal((rows, *self.shape), np.float32)
        values[..., self.numbers] = self.centre + self.spreads * values[..., self.numbers]
        if self.knees is not None:
            tails, knees = self.numbers[self.knees > 0], self.knees[self.knees > 0]
            values[..., tails] = knees * np.expm1(np.maximum(values[..., tails], 0) / knees)
        for column, count in self.categories:
            values[..., column] = rng.integers(count, size=values.shape[:-1])
        return values


def fit_encoder(
    source: SourceLayout,
    raw: np.ndarray,
    components: int | None = None,
    *,
    cross_fit: bool = False,
    groups: np.ndarray | None = None,
    seed: int = 0,
    targets: np.ndarray | None = None,
) -> tuple[Encoder, np.ndarray]:
    """An encoder learnt from these training rows, and their features.

    Args:
        source: What the columns are.
        raw: (rows, *source.shape), with NaN for what is missing.
        components: Reduce to at most this many principal components (not for a sequence). All are
            divided by the spread of the first, so they keep their relative sizes.
        cross_fit: Return, for each row, the scores that components fitted without it (and without
            its group) would give. They have the spread that new rows will have.
        groups: Rows that must share a fold when cross-fitting.
        seed: Decides those folds.
        targets: (rows, outputs). Given them, plain columns' long tails are compressed.
    """
    raw = np.asarray(raw, "float32")
    present = ~is_missing(raw)[:, 0]
    cells = raw[present].reshape(-1, len(source.columns)).astype("float64")
    is_plain = targets is not None and source.steps is None and not components
    encoder = _standardiser(source, cells, np.asarray(targets)[present] if is_plain else None)
    expanded = in_chunks(lambda parts: encoder.expand(*parts).astype("float32"), [raw])
    if components and source.steps is None and present.any():
        count = max(1, min(components, len(cells) - 1, len(source.columns)))
        sample = sample_rows(int(present.sum()), _MOST_PCA_ROWS, seed)
        values = expanded[np.flatnonzero(present)[sample]].clip(-PCA_LIMIT, PCA_LIMIT).astype(float)
        encoder = _with_projection(encoder, values, count)
        if cross_fit and present.sum() <= _MOST_CROSS_FITTED_ROWS:
            kept_groups = None if groups is None else np.asarray(groups)[present]
            folds = deal_folds(len(values), _PCA_FOLDS, kept_groups, seed)
            expanded[present] = reconstruct_held_out(values, count, folds)
    features = encoder.reduce(expanded)
    features[~present] = np.nan
    return encoder, features


def _standardiser(source: SourceLayout, cells: np.ndarray, targets: np.ndarray | None) -> Encoder:
    columns = list(enumerate(source.columns))
    categories = [(i, max(1, len(c.categories))) for i, c in columns if c.kind == "category"]
    dates = [i for i, column in columns if column.kind == "date"]
    cycles = [(i, period) for i in dates for period in _supported_periods(cells[:, i])]
    numbers = [i for i, column in columns if column.kind != "category"]
    knees = np.zeros(len(numbers)) if targets is None else tail_knees(cells[:, numbers], targets)
    knees *= [source.columns[i].kind == "number" for i in numbers]
    values = compressed(cells[:, numbers], knees) if knees.any() else cells[:, numbers]
    centre, inverse_scale = standardisation(values)
    inverse_scale *= [source.columns[i].is_input for i in numbers]
    return Encoder(
        np.array(source.shape),
        np.array(categories, "int32").reshape(-1, 2),
        np.array(cycles, float).reshape(-1, 2),
        np.flatnonzero(np.isnan(cells).any(axis=0)).astype("int32"),
        centre.astype("float32"),
        inverse_scale.astype("float32"),
        knees=knees if knees.any() else None,
    )


def _supported_periods(days: np.ndarray) -> list[float]:
    """The cycles that these dates go round at least one and a half times, in small steps."""
    days = np.unique(days[~np.isnan(days)])
    if len(days) < 2:
        return []
    span, step = days[-1] - days[0], np.quantile(np.diff(days), 0.1)
    return [period for period in _PERIODS if span >= 1.5 * period and step <= period / 3]


def _with_projection(encoder: Encoder, values: np.ndarray, components: int) -> Encoder:
    axes = principal_axes(values, components, "full" if len(values) <= _MOST_EXACT_ROWS else "auto")
    axes /= np.std(values @ axes[:, 0]) or 1.0
    offset = -values.mean(axis=0) @ axes
    return replace(encoder, axes=axes.astype("float32"), offset=offset.astype("float32"))
