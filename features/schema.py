"""The sources of a model, learnt once from training rows and then applied to any new ones."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from configs.errors import InputError, listing
from features.division import divide
from features.fitted import FittedSource
from features.frames import (
    as_frame,
    by_position,
    is_labelled,
    lined_up,
    positions_in,
    row_index,
    select,
    to_pandas,
)
from features.layout import Column, SourceLayout
from features.names import Names
from features.parts import encode_part, part_as_cells, plan_parts
from features.source import Source
from features.sources.columns import encode, encode_numbers

MAX_SOURCES = 200

_FEW_ROWS = 100

Sources = str | Mapping[Any, Any]
Arrays = dict[str, np.ndarray]


class Schema(BaseModel):
    """How a table, or a dict of arrays, becomes the float32 values of each source."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    sources: tuple[SourceLayout, ...]
    table_columns: tuple[str, ...] = ()  # of the training table, used or not; none for a dict
    named: bool = True  # False after training on an array, when columns go by position
    measured: dict[str, FittedSource] = Field(default={}, exclude=True, repr=False)

    @classmethod
    def learn(
        cls,
        X: Any,
        sources: Sources = "auto",
        *,
        y: pd.Series | None = None,
        groups: np.ndarray | None = None,
        people: np.ndarray | None = None,
        sequences: bool = False,
        seed: int = 0,
    ) -> tuple[Self, Arrays]:
        """The schema of these training rows, and their values, out of fold where y was learnt from.

        Args:
            X: A DataFrame, a 2-D array, or a dict of either by source.
            sources: "auto" clusters a table's columns, and "each" gives each its own source. A
                mapping gives each source's columns by name or position, or its `Source`.
            y: Numbers or a categorical, with NaN where a row is not to be learnt from. Without it,
                no column is taken for text, a photo or a signal.
            groups: Rows that share one stay in one fold.
            people: Whose each row is, if not its group's. What few people share is not kept.
            sequences: Leave (rows, steps, channels) as it is, for a recurrent network.
        """
        if not isinstance(sources, Mapping) and not (
            isinstance(sources, str) and sources in ("auto", "each")
        ):
            raise InputError(
                f"sources must be 'auto', 'each' or a dict of column lists, but is {sources!r}."
            )
        X = lined_up(X) if isinstance(X := to_pandas(X), Mapping) else X
        groups = np.arange(len(row_index(X))) if groups is None else np.asarray(groups)
        people = groups if people is None else np.asarray(people)
        table: dict[str, Any] = {}
        if isinstance(X, Mapping):
            plan, cells = plan_parts(X, sources, people, y is not None, sequences)
        else:
            if (frame := as_frame(X)).empty:
                raise InputError(
                    f"The table has the shape {frame.shape}: it needs rows and columns."
                )
            table = {"table_columns": tuple(frame.columns), "named": isinstance(X, pd.DataFrame)}
            plan, cells = {}, {}
            for name, entry in divide(frame, sources, people, y is not None).items():
                if isinstance(entry, Source):
                    plan[name], cells[name] = entry, frame[list(entry.columns)]
                else:
                    plan[name] = SourceLayout(name=name, columns=tuple(entry))
        _check_names(plan)
        measured = {}
        for name, source in plan.items():
            if isinstance(source, Source):
                unfitted = deepcopy(source)
                unfitted.name = name
                measured[name] = FittedSource.fit(unfitted, cells[name], y, groups, people, seed)
        layouts = [measured[name].layout if name in measured else plan[name] for name in plan]
        schema = cls(sources=tuple(layouts), measured=measured, **table)
        return schema, schema.encode(X, training=True)

    @classmethod
    def infer(cls, X: Any, sources: Sources = "auto") -> Self:
        """The schema of rows that have no target."""
        return cls.learn(X, sources)[0]

    def save(self) -> tuple[dict[str, Any], Arrays]:
        """A description for JSON, and the arrays that go with it."""
        description = self.model_dump(mode="json")
        arrays: Arrays = {}
        for position, entry in enumerate(description["sources"]):
            if fitted := self.measured.get(entry["name"]):
                entry["state"], own = fitted.save()
                arrays |= {f"{position}.{name}": array for name, array in own.items()}
        return description, arrays

    @classmethod
    def restore(
        cls, description: Mapping[str, Any], arrays: Arrays, own: Mapping[str, Any] | None = None
    ) -> Self:
        """Takes back what `save` gave. No code is stored, so a user's `own` sources come again."""
        layouts, measured = [], {}
        for position, entry in enumerate(map(dict, description["sources"])):
            state, prefix = entry.pop("state", None), f"{position}."
            layouts.append(layout := SourceLayout.model_validate(entry))
            if state is not None:
                its = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
                given = (own or {}).get(layout.name)
                measured[layout.name] = FittedSource.restore(layout, state, its, given)
        return cls(**{**description, "sources": layouts}, measured=measured)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns of all sources, in order."""
        return tuple(column for source in self.sources for column in source.columns)

    @property
    def fitted(self) -> dict[str, Source]:
        """By name, the sources that are more than plain columns."""
        return {name: each.source for name, each in self.measured.items()}

    @property
    def given(self) -> dict[str, Any]:
        """The sources as JSON can hold them, and as `learn` takes them."""
        return {
            s.name: self.measured[s.name].entry if s.kind else list(s.input_names)
            for s in self.sources
        }

    def encode(self, X: Any, training: bool = False) -> Arrays:
        """Raw float32 features by source, each of shape (rows, *source.shape).

        `training` says that X is what `learn` was given, and asks for its values out of fold.
        """
        known = {name: each.training_values for name, each in self.measured.items() if training}
        return self._encode(X, known)

    def cells(self, X: Any, names: Iterable[str]) -> dict[str, pd.DataFrame]:
        """The cells that each of these measured sources reads."""
        layouts = {name: self.measured[name].layout for name in names}
        if not isinstance(X := to_pandas(X), Mapping):
            frame = self._frame(X)
            return {name: select(frame, [layout]) for name, layout in layouts.items()}
        parts, cells = self._parts(X), {}
        for name, layout in layouts.items():
            if name not in parts:
                cells[name] = pd.DataFrame(None, row_index(parts), list(layout.reads))
            elif is_labelled(parts[name]) and layout.reads != (name,):
                cells[name] = select(as_frame(parts[name]), [layout])
            else:
                found = part_as_cells(parts[name], name)
                cells[name] = by_position(found, list(layout.reads), f"Source {name!r}")
        return cells

    @property
    def device_shapes(self) -> dict[str, tuple[int, ...]]:
        """The inputs of an exported file: each source's features, or a window's own samples."""
        return {source.name: source.shape for source in self.sources} | self._sample_shapes

    def device_inputs(self, X: Any) -> Arrays:
        """`X` as an exported file takes it."""
        cells = self.cells(X, self._sample_shapes) if self._sample_shapes else {}
        return self._encode(X, {n: self.measured[n].samples(part) for n, part in cells.items()})

    def from_device(self, inputs: Mapping[str, Any], xp: Any = np) -> dict[str, Any]:
        """What `encode` gives, from that or from `device_inputs`. `xp` is NumPy or `keras.ops`."""
        windows = [name for name in self._sample_shapes if len(inputs[name].shape) == 3]
        return {**inputs, **{n: self.measured[n].from_samples(inputs[n], xp) for n in windows}}

    def device_description(self) -> dict[str, Any]:
        """What the user of an exported file must know of each input."""
        return {
            s.name: self.measured[s.name].device_description()
            if s.reads
            else s.model_dump(mode="json", include={"columns"})
            for s in self.sources
        }

    @property
    def _sample_shapes(self) -> dict[str, tuple[int, ...]]:
        return {n: s.sample_shape for n, s in self.measured.items() if s.sample_shape}

    def _encode(self, X: Any, known: Arrays) -> Arrays:
        """`known` holds the values of sources that need no measuring."""
        raw = dict(known)
        if unknown := [name for name in self.measured if name not in known]:
            for name, cells in self.cells(X, unknown).items():
                raw[name] = self.measured[name].transform(cells)
        plain = [source for source in self.sources if not source.reads]
        if isinstance(X := to_pandas(X), Mapping):
            parts = self._parts(X)
            raw |= {s.name: encode_part(parts[s.name], s) for s in plain if s.name in parts}
            for name, shape in ((s.name, s.shape) for s in plain if s.name not in parts):
                raw[name] = np.full((len(row_index(parts)), *shape), np.nan, np.float32)
        elif len(frame := self._frame(X)) > _FEW_ROWS:  # a source at a time needs less memory
            raw |= {s.name: encode(select(frame, [s]), s.columns) for s in plain}
        else:
            columns = [column for source in plain for column in source.columns]
            positions, cells = positions_in(frame, plain), frame.to_numpy()
            if cells.dtype.kind in "fiub" and all(c.kind == "number" for c in columns):
                values = encode_numbers(cells[:, positions], columns, frame.index)  # spares pandas
            else:
                values = encode(frame.take(positions, axis=1), columns)
            start = 0
            for source in plain:
                raw[source.name] = values[:, start : (start := start + len(source.columns))]
        return {source.name: raw[source.name] for source in self.sources}

    def _frame(self, X: Any) -> pd.DataFrame:
        """A table whose columns have the names that they had in training."""
        if any(source.steps is not None and not source.reads for source in self.sources):
            raise InputError(f"Pass a dict of arrays by source: {self._source_names()}.")
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame) and self.named:
            return frame
        needed = [name for source in self.sources for name in source.input_names]
        if isinstance(X, pd.DataFrame) and all(name in frame for name in needed):
            return frame
        return by_position(frame, list(self.table_columns or needed), "X")

    def _parts(self, X: Mapping[Any, Any]) -> dict[str, Any]:
        """A dict's parts, under the sources' own names."""
        known = Names(source.name for source in self.sources)
        parts = {
            self.sources[known.require(name, f"The model has no source {name!r}.")].name: part
            for name, part in X.items()
        }
        if not (parts := lined_up(parts)):
            raise InputError(f"X is empty. Give at least one of {self._source_names()}.")
        return parts

    def _source_names(self) -> str:
        return listing(source.name for source in self.sources)


def _check_names(names: Iterable[str]) -> None:
    if not (names := list(names)) or not all(name.strip() for name in names):
        raise InputError("There must be at least one source, and each needs a name.")
    if len(names) > MAX_SOURCES:
        raise InputError(
            f"There are {len(names):,} sources, and the limit is {MAX_SOURCES}. "
            "Group the columns into fewer, or use the sources 'auto'."
        )
