"""A `Source` as a model holds it: from a table's cells to the raw features of its layout."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.layout import Column, SourceLayout
from features.measuring import measure_rows, opened_rows
from features.parts import part_as_frame
from features.reduction import DISTANCES, fit_reduction, reduce, ridge_targets
from features.source import Source
from features.sources import known_kinds
from features.sources.columns import describe, encode
from features.sources.window import WindowSource, measure_samples, padded

_AT_ONCE = 10_000  # rows, which bounds the memory of a wide source's transform
_REDUCTION = "reduction."


class FittedSource:
    """`reduction` is empty unless the source is wide."""

    training_values: np.ndarray  # the training rows' raw features, which are never saved

    def __init__(self, source: Source, layout: SourceLayout, reduction: dict[str, np.ndarray]):
        self.source, self.layout, self.reduction = source, layout, reduction

    @classmethod
    def fit(
        cls,
        source: Source,
        cells: pd.DataFrame,
        y: pd.Series | None,
        groups: np.ndarray,
        people: np.ndarray,
        seed: int,
    ) -> Self:
        name, measured = source.name, measure_rows(source, cells)
        rows, steps = _present(measured), None
        reduction: dict[str, np.ndarray] = {}
        labels = None if y is None else np.asarray(y)[rows]
        training = ([measured[row] for row in rows], labels, people[rows])
        if not len(rows):  # as in a fold that lacks a rare source; it is then always missing
            columns, values = [Column(name=name, empty=True)], np.empty(0)
        elif source.is_wide and y is not None:
            wide, targets = _matrix(source.fit_transform(*training)), ridge_targets(y)
            reduction, values = fit_reduction(wide, targets.to_numpy()[rows], groups[rows], seed)
            columns = [Column(name=f"{name} estimate {label}".rstrip()) for label in targets]
            columns += [Column(name=f"{name} {part}", is_input=False) for part in DISTANCES]
        else:
            frame, steps = _as_frame(source.fit_transform(*training), name)
            columns = describe(frame, np.repeat(people[rows], steps or 1), screen=steps is None)
            values = encode(frame, columns)
        kind = source.kind if known_kinds().get(source.kind) is type(source) else ""
        layout = SourceLayout(
            name=name, columns=tuple(columns), steps=steps, reads=tuple(source.columns), kind=kind
        )
        fitted = cls(source, layout, reduction)
        fitted.training_values = np.full((len(cells), *layout.shape), np.nan, np.float32)
        fitted.training_values[rows] = values.reshape(-1, *layout.shape)
        return fitted

    def transform(self, cells: pd.DataFrame) -> np.ndarray:
        raw = np.full((len(cells), *self.layout.shape), np.nan, np.float32)
        if all(column.empty for column in self.layout.columns):
            return raw
        rows = _present(measured := measure_rows(self.source, cells))
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            table = self.source.transform([measured[row] for row in some])
            if self.reduction:
                raw[some] = reduce(self.reduction, _matrix(table))
            else:
                frame, columns = _as_frame(table, self.layout.name)[0], self.layout.columns
                frame = frame.reindex(columns=[column.name for column in columns])
                raw[some] = encode(frame, columns).reshape(-1, *self.layout.shape)
        return raw

    def save(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {_REDUCTION + name: array for name, array in self.reduction.items()}
        return self.source.save(arrays), arrays

    @classmethod
    def restore(
        cls, layout: SourceLayout, state: Mapping[str, Any], arrays: Mapping[str, Any], own: Any
    ) -> Self:
        if kind := known_kinds().get(layout.kind):
            source = kind(layout.reads)
        elif isinstance(own, Source):
            source = deepcopy(own)
        else:
            raise InputError(
                f"The source {layout.name!r} is not one of deepsplit's, and no code is ever "
                f"stored. Pass it again in Python: deepsplit.load(folder, sources={{{layout.name!r}"
                ": ...})."
            )
        source.name, source.columns = layout.name, list(layout.reads)
        reduction = {n.removeprefix(_REDUCTION): a for n, a in arrays.items() if _REDUCTION in n}
        return cls(source.restore({**state, **arrays}), layout, reduction)

    @property
    def estimate_labels(self) -> list[str]:
        """The class of each of a wide source's estimates; "" for a number."""
        start = len(f"{self.layout.name} estimate ")
        return [column.name[start:] for column in self.layout.columns if column.is_input]

    @property
    def entry(self) -> dict[str, Any]:
        """The source as a sources file gives it."""
        options = {name: getattr(self.source, name) for name in self.source.options}
        return {self.layout.kind: list(self.layout.reads)} | {n: v for n, v in options.items() if v}

    @property
    def sample_shape(self) -> tuple[int, int] | None:
        """That of the windows, where an exported file can measure them itself."""
        return self.source.sample_shape if type(self.source) is WindowSource else None

    def samples(self, cells: pd.DataFrame) -> np.ndarray:
        """The rows' windows, as such a file takes them."""
        assert isinstance(self.source, WindowSource) and self.sample_shape
        windows, steps = self.source.windows(opened_rows(self.source, cells)), self.sample_shape[0]
        if (longest := max(map(len, windows))) > steps:
            raise InputError(
                f"Source {self.layout.name!r} has a window of {longest} steps, but the exported "
                f"file takes {steps}, as in training. Cut it to that length."
            )
        return padded(windows, steps)

    def from_samples(self, samples: Any, xp: Any) -> Any:
        values = reduce(self.reduction, measure_samples(samples, xp), xp)
        known = xp.max(xp.where(xp.isnan(samples), 0.0, 1.0), axis=(1, 2))
        return xp.where(xp.expand_dims(known, 1) > 0, values, np.float32("nan"))

    def device_description(self) -> dict[str, Any]:
        if isinstance(self.source, WindowSource) and self.source.channels_ and self.sample_shape:
            channels = [Column(name=name) for name in self.source.channels_[0]]
            return {"columns": [channel.model_dump(mode="json") for channel in channels]}
        note = (
            f"The file does not read {self.layout.kind or 'this source'} itself. It takes the "
            "source's measures, as the saved model's `raw_inputs` gives them in Python."
        )
        return self.layout.model_dump(mode="json", include={"columns"}) | {"note": note}


def _present(measured: Sequence[Any]) -> np.ndarray:
    return np.flatnonzero([value is not None for value in measured])


def _matrix(table: Any) -> Any:
    return table.tocsr() if hasattr(table, "tocsr") else np.asarray(table, np.float32)


def _as_frame(table: Any, name: str) -> tuple[pd.DataFrame, int | None]:
    """Its columns carry the source's name, since two sources may each measure a "length"."""
    frame, steps = part_as_frame(table, name)
    return frame.rename(columns=lambda c: c if c.startswith(name) else f"{name}.{c}"), steps
