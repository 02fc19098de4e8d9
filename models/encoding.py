"""Raw features to the standardised ones a network sees, as a layer that travels with it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from features.layout import SourceLayout
from models.folds import deal_folds, sample_rows
from models.layers import Layer, register
from models.missing import blank, is_missing, zero_nan
from models.pca import principal_axes, reconstruct_held_out
from models.scaling import FARTHEST, standardisation

PCA_LIMIT = 10.0
"""`FARTHEST` before PCA, where one column that hardly varied in training would drag every score."""

_PERIODS = (1.0, 7.0, 365.2425)  # in days
_PCA_FOLDS = 10
_MOST_EXACT_ROWS, _MOST_PCA_ROWS = 600, 5_000
_MOST_CROSS_FITTED_ROWS = 2_000  # beyond this, components hardly favour their own rows


@register
class SourceEncoder(Layer):
    """Raw (rows, *shape) to standardised (rows, [steps,] width); made by `fit_encoder`.

    Features come in this order: a z-score for each number and date, a sine and a cosine for each
    cycle, a 0/1 for each category, and a 0/1 for each column that had gaps in training. An empty
    cell gives zeros. A row that is all NaN stays all NaN: its source is missing.

    Args:
        shape: Of one raw row: (columns,), or (steps, channels) for a sequence.
        categories: (column, number of categories) pairs.
        cycles: (column, period) pairs.
        gaps: Columns that get an indicator of being empty.
        components: If set, the features are reduced to this many principal components.
    """

    shape: Sequence[int]
    categories: Any = ()
    cycles: Any = ()
    gaps: Any = ()
    components: int | None = None

    def setup(self) -> None:
        self.shape = tuple(self.shape)
        # Arrays, because Keras inspects every element of a list that is set on a layer.
        self.categories = np.array(self.categories, "int32").reshape(-1, 2)
        self.cycles = np.array(self.cycles, "float64").reshape(-1, 2)
        self.gaps = np.array(self.gaps, "int32")
        self.numbers = np.setdiff1d(np.arange(self.shape[-1]), self.categories[:, 0]).astype(
            "int32"
        )
        self.full_width = (
            len(self.numbers)
            + 2 * len(self.cycles)
            + int(self.categories[:, 1].sum())
            + len(self.gaps)
        )
        self.centre = self.add_statistic("centre", len(self.numbers))
        self.inverse_scale = self.add_statistic("inverse_scale", len(self.numbers))
        if self.components:
            self.axes = self.add_statistic("axes", self.full_width, self.components)
            self.offset = self.add_statistic("offset", self.components)

    @property
    def feature_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], self.components or self.full_width)

    def call(self, raw: Any) -> Any:
        return blank(self.reduce(self.expand(raw)), is_missing(raw))

    def expand(self, raw: Any) -> Any:
        """The features before PCA, finite whatever the input."""
        parts = []
        if len(self.numbers):
            numbers = ops.take(raw, self.numbers, axis=-1) if len(self.categories) else raw
            z = (numbers - self.centre) * self.inverse_scale
            parts.append(ops.clip(zero_nan(z), -FARTHEST, FARTHEST))
        if len(self.cycles):
            dates = ops.take(raw, self.cycles[:, 0].astype("int32"), axis=-1)
            turns = dates * (1 / self.cycles[:, 1]).astype("float32")
            angle = (turns - ops.floor(turns)) * (2 * math.pi)
            parts += [zero_nan(ops.sin(angle)), zero_nan(ops.cos(angle))]
        if len(self.categories):
            columns, counts = self.categories.T
            codes = np.concatenate([np.arange(count, dtype="float32") for count in counts])
            repeated = ops.take(raw, np.repeat(columns, counts), axis=-1)
            parts.append(ops.cast(ops.equal(repeated, codes), "float32"))
        if len(self.gaps):
            parts.append(ops.cast(ops.isnan(ops.take(raw, self.gaps, axis=-1)), "float32"))
        return parts[0] if len(parts) == 1 else ops.concatenate(parts, axis=-1)

    def reduce(self, expanded: Any) -> Any:
        if not self.components:
            return expanded
        return ops.matmul(ops.clip(expanded, -PCA_LIMIT, PCA_LIMIT), self.axes) + self.offset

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
        inverse = np.asarray(self.inverse_scale)
        spread = np.divide(1, inverse, where=inverse > 0, out=np.zeros_like(inverse))
        values[..., self.numbers] = np.asarray(self.centre) + spread * values[..., self.numbers]
        for column, count in self.categories:
            values[..., column] = rng.integers(count, size=values.shape[:-1])
        return values

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], *self.feature_shape)


@register
class TableEncoder(SourceEncoder):
    """With one source there is none to fall back on, so an empty row is a row of empty cells."""

    def call(self, raw: Any) -> Any:
        return self.expand(raw)


def fit_encoder(
    source: SourceLayout,
    raw: np.ndarray,
    components: int | None = None,
    *,
    cross_fit: bool = False,
    groups: np.ndarray | None = None,
    seed: int = 0,
    kind: type[SourceEncoder] = SourceEncoder,
    name: str = "encoder",
) -> tuple[SourceEncoder, np.ndarray]:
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
    """
    raw = np.asarray(raw, "float32")
    present = ~is_missing(raw)[:, 0]
    cells = raw[present].reshape(-1, len(source.columns)).astype("float64")
    layout = _layout(source, cells)
    if components and source.steps is None:
        layout["components"] = max(1, min(components, len(cells) - 1, len(source.columns)))
    # A fixed name, since TensorFlow keeps a kernel for each variable name that it ever meets.
    encoder = kind(source.shape, **layout, name=name)
    centre, inverse_scale = standardisation(cells[:, encoder.numbers])
    encoder.centre.assign(centre)
    encoder.inverse_scale.assign(inverse_scale)

    expanded = np.array(encoder.expand(ops.convert_to_tensor(raw)))
    if encoder.components and present.any():
        sample = sample_rows(int(present.sum()), _MOST_PCA_ROWS, seed)
        values = expanded[np.flatnonzero(present)[sample]].clip(-PCA_LIMIT, PCA_LIMIT).astype(float)
        _fit_projection(encoder, values, encoder.components)
        if cross_fit and present.sum() <= _MOST_CROSS_FITTED_ROWS:
            kept_groups = None if groups is None else np.asarray(groups)[present]
            folds = deal_folds(len(values), _PCA_FOLDS, kept_groups, seed)
            expanded[present] = reconstruct_held_out(values, encoder.components, folds)
    features = np.array(encoder.reduce(expanded))
    features[~present] = np.nan
    return encoder, features


def _layout(source: SourceLayout, cells: np.ndarray) -> dict[str, Any]:
    """Which columns need more than a z-score."""
    columns = list(enumerate(source.columns))
    return {
        "categories": [
            (index, max(1, len(column.categories)))
            for index, column in columns
            if column.kind == "category"
        ],
        "cycles": [
            (index, period)
            for index, column in columns
            if column.kind == "date"
            for period in _supported_periods(cells[:, index])
        ],
        "gaps": np.flatnonzero(np.isnan(cells).any(axis=0)),
    }


def _supported_periods(days: np.ndarray) -> list[float]:
    """The cycles that these dates go round at least one and a half times, in small steps."""
    days = np.unique(days[~np.isnan(days)])
    if len(days) < 2:
        return []
    span, step = days[-1] - days[0], np.quantile(np.diff(days), 0.1)
    return [period for period in _PERIODS if span >= 1.5 * period and step <= period / 3]


def _fit_projection(encoder: SourceEncoder, values: np.ndarray, components: int) -> None:
    axes = principal_axes(values, components, "full" if len(values) <= _MOST_EXACT_ROWS else "auto")
    axes /= np.std(values @ axes[:, 0]) or 1.0
    encoder.axes.assign(axes)
    encoder.offset.assign(-values.mean(axis=0) @ axes)
