"""Which columns make up which source, learnt once and then applied to any new rows."""

import warnings
from collections.abc import Iterable, Mapping, Sized
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from configs.errors import InputError, InputWarning, listing
from features.clustering import MAX_AUTO_SOURCES, FeatureTree
from features.columns import as_frame, describe, encode, to_pandas, varies
from features.layout import Column, SourceLayout
from features.names import Names, fold

MAX_SOURCES = 200

_FEW_ROWS = 100
_WIDEST_SCREENED = 200  # columns; among thousands of acoustic measures, far values are the rule

Sources = str | Mapping[Any, Any]


class Schema(BaseModel):
    """The sources of a model, and how to find them in a table or a dict of arrays."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sources: tuple[SourceLayout, ...]
    table_columns: tuple[str, ...] = ()  # of the training table, used or not; none for a dict
    named: bool = True  # False after training on an array, when columns go by position

    @classmethod
    def infer(cls, X: Any, sources: Sources = "auto") -> Self:
        """Learn from training rows: a DataFrame, a 2-D array, or a dict of either by source.

        `sources` divides a table: "auto" clusters its columns, "each" gives each its own source,
        and a mapping lists each source's columns by name or position. A dict is already divided.
        """
        if not isinstance(sources, Mapping) and not (
            isinstance(sources, str) and sources in ("auto", "each")
        ):
            raise InputError(
                f"sources must be 'auto', 'each' or a dict of column lists, but is {sources!r}."
            )
        if isinstance(X := to_pandas(X), Mapping):
            return cls(sources=_checked(_sources_of_parts(X, sources)))
        frame = as_frame(X)
        if frame.empty:
            raise InputError(f"The table has the shape {frame.shape}: it needs rows and columns.")
        return cls(
            sources=_checked(_sources_of_table(frame, sources)),
            table_columns=tuple(frame.columns),
            named=isinstance(X, pd.DataFrame),
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns of all sources, in order."""
        return tuple(column for source in self.sources for column in source.columns)

    def encode(self, X: Any) -> dict[str, np.ndarray]:
        """Raw float32 features by source, each of shape (rows, *source.shape)."""
        if isinstance(X := to_pandas(X), Mapping):
            return self._encode_parts(X)
        if any(source.steps is not None for source in self.sources):
            raise InputError(f"Pass a dict of arrays by source: {self._source_names()}.")
        frame = as_frame(X)
        by_name = isinstance(X, pd.DataFrame) and (
            self.named or all(column.name in frame for column in self.columns)
        )
        if not by_name:
            names = self.table_columns or [column.name for column in self.columns]
            frame = _by_position(frame, names, "X")
        if len(frame) > _FEW_ROWS:  # a source at a time needs less memory
            return {s.name: encode(_select(frame, [s]), s.columns) for s in self.sources}
        values = encode(_select(frame, self.sources), self.columns)
        ends = np.cumsum([len(source.columns) for source in self.sources[:-1]], dtype=int)
        return {s.name: part for s, part in zip(self.sources, np.hsplit(values, ends), strict=True)}

    def _encode_parts(self, X: Mapping[Any, Any]) -> dict[str, np.ndarray]:
        known = Names(source.name for source in self.sources)
        raw = {}
        for name, part in X.items():
            source = self.sources[known.require(name, f"The model has no source {name!r}.")]
            if part is not None:
                raw[source.name] = _encode_part(part, source)
        if not raw:
            raise InputError(f"X is empty. Give at least one of {self._source_names()}.")
        rows = _common_length(raw)
        return {
            source.name: raw[source.name]
            if source.name in raw
            else np.full((rows, *source.shape), np.nan, dtype=np.float32)
            for source in self.sources
        }

    def _source_names(self) -> str:
        return listing(source.name for source in self.sources)


def resolve_sources(
    sources: Mapping[Any, Any], names: Iterable[str], reserved: Iterable[str] = ()
) -> dict[str, list[str]]:
    """A user's mapping with each column spelt as the table spells it, and patterns spelt out.

    A pattern such as `emb_*` matches no column that is `reserved`, or that a source lists by name.
    """
    names = list(names)
    known = Names(names)
    sources = _without_patterns(sources, names, reserved)
    owners: dict[str, str] = {}
    resolved: dict[str, list[str]] = {}
    for source, entries in sources.items():
        for entry in entries:
            is_position = isinstance(entry, int | np.integer) and -len(names) <= entry < len(names)
            if is_position and known.find(entry) is None:
                name = names[int(entry)]
            else:
                complaint = f"Source {source!r} lists {str(entry)!r}, which is not a column."
                name = names[known.require(entry, complaint)]
            if name not in owners:
                owners[name] = source
                resolved.setdefault(source, []).append(name)
            elif owners[name] != source:
                raise InputError(
                    f"Column {name!r} is in two sources, {owners[name]!r} and {source!r}. "
                    "Keep it in one."
                )
    return resolved


def _without_patterns(
    sources: Mapping[Any, Any], names: list[str], reserved: Iterable[str]
) -> dict[str, list[Any]]:
    known, lists = Names(names), {}
    for key, listed in sources.items():
        entries = [listed] if isinstance(listed, str) or not np.iterable(listed) else list(listed)
        if listed is None or not entries:
            raise InputError(f"Source {str(key)!r} lists no columns. Give it some, or remove it.")
        lists[str(key)] = entries
    named = {known.find(entry) for entries in lists.values() for entry in entries}
    taken = {*reserved, *(names[position] for position in named if position is not None)}
    free = {name: fold(name) for name in names if name not in taken}

    def matches(source: str, entry: Any) -> list[Any]:
        if (
            not (isinstance(entry, str) and {"*", "?"} & set(entry))
            or known.find(entry) is not None
        ):
            return [entry]
        pattern = fold(entry).replace("[", "[[]")  # brackets are common in names, as in "T [K]"
        if found := [name for name, folded in free.items() if fnmatchcase(folded, pattern)]:
            return found
        raise InputError(
            f"Source {source!r} lists the pattern {entry!r}, which matches no column that is still "
            f"free. Those are {listing(free) or 'none'}."
        )

    return {
        source: [name for entry in entries for name in matches(source, entry)]
        for source, entries in lists.items()
    }


def _sources_of_table(frame: pd.DataFrame, sources: Sources) -> list[SourceLayout]:
    if isinstance(sources, Mapping):
        groups = resolve_sources(sources, frame.columns)
        used = [name for names in groups.values() for name in names]
        unlisted = frame.columns.difference(used, sort=False)
        if used and len(unlisted):
            message = f"Left out, because no source lists them: {listing(unlisted)}."
            warnings.warn(message, InputWarning, stacklevel=2)
        columns = describe(frame[used])
    else:
        columns = describe(frame)
        raw = encode(frame, columns)
        if sources == "each":
            groups = {name: [name] for name in frame.columns[varies(raw)]}
        else:
            groups = FeatureTree.of_raw(raw, columns).clusters(at_most=MAX_AUTO_SOURCES)
        groups = groups or {"constant": list(frame.columns)}
    by_name = {column.name: column for column in columns}
    return [
        SourceLayout(name=source, columns=tuple(by_name[name] for name in names))
        for source, names in groups.items()
    ]


def _sources_of_parts(X: Mapping[Any, Any], sources: Sources) -> list[SourceLayout]:
    parts = {str(name): part for name, part in X.items() if part is not None}
    if isinstance(sources, Mapping) and set(map(str, sources)) != set(parts):
        raise InputError(
            f"X is a dict of the sources {listing(parts)}, but `sources` names "
            f"{listing(sources)}. Leave `sources` out: a dict is already divided."
        )
    _common_length(parts)
    found: list[SourceLayout] = []
    taken: set[str] = set()
    for name, part in parts.items():
        frame, steps = _part_as_frame(part, name)
        if frame.empty:
            raise InputError(f"Source {name!r} is empty. Give it rows and columns, or remove it.")
        if taken.intersection(frame.columns):  # two sensors may each have an x, a y and a z
            frame = frame.add_prefix(f"{name}.")
        taken.update(frame.columns)
        columns = describe(frame, screen=steps is None and frame.shape[1] <= _WIDEST_SCREENED)
        found.append(SourceLayout(name=name, columns=tuple(columns), steps=steps))
    return found


def _checked(sources: list[SourceLayout]) -> tuple[SourceLayout, ...]:
    if not sources or not all(source.name.strip() for source in sources):
        raise InputError("There must be at least one source, and each needs a name.")
    if len(sources) > MAX_SOURCES:
        raise InputError(
            f"There are {len(sources):,} sources, and the limit is {MAX_SOURCES}. "
            "Group the columns into fewer, or use the sources 'auto'."
        )
    return tuple(sources)


def _is_labelled(part: Any) -> bool:
    return isinstance(part, pd.DataFrame) and not isinstance(part.columns, pd.RangeIndex)


def _part_as_frame(part: Any, name: str) -> tuple[pd.DataFrame, int | None]:
    """One source's values as a table, and its steps if it is a sequence (then a row a step)."""
    if _is_labelled(part):
        return as_frame(part), None
    if isinstance(part, pd.Series):
        return part.to_frame(name), None
    array = np.asarray(part, dtype=object if isinstance(part, list | tuple) else None)
    if array.ndim == 1:
        if len(array) and np.ndim(array[0]):
            raise InputError(f"The rows of source {name!r} differ in length. Pad them with NaN.")
        return as_frame(array[:, None]).set_axis([name], axis="columns"), None
    if array.ndim == 2:
        return as_frame(array, f"{name}_"), None
    if array.ndim == 3:
        rows, steps, channels = array.shape
        frame = as_frame(array.reshape(rows * steps, channels), f"{name}_")
        return frame.set_axis(np.repeat(np.arange(rows), steps)), steps
    raise InputError(
        f"Source {name!r} has the shape {array.shape}. "
        "Give (rows,), (rows, columns) or, for a sequence, (rows, steps, channels)."
    )


def _encode_part(part: Any, source: SourceLayout) -> np.ndarray:
    frame, steps = _part_as_frame(part, source.name)
    if steps != source.steps:
        raise InputError(
            f"Each row of source {source.name!r} had the shape {source.shape} in training, "
            f"but has {np.shape(part)[1:]} now."
        )
    names = [column.name for column in source.columns]
    was_array = names in ([source.name], [f"{source.name}_{i}" for i in range(len(names))])
    if _is_labelled(part) and (not was_array or names[0] in frame):
        prefix = f"{source.name}."
        if all(name.startswith(prefix) and name not in frame for name in names):
            frame = frame.add_prefix(prefix)
        frame = _select(frame, [source])
    else:
        frame = _by_position(frame, names, f"Source {source.name!r}")
    return encode(frame, source.columns).reshape(-1, *source.shape)


def _by_position(frame: pd.DataFrame, names: Iterable[str], subject: str) -> pd.DataFrame:
    names = list(names)
    if frame.shape[1] != len(names):
        raise InputError(
            f"{subject} has {frame.shape[1]} features, but the model is expecting "
            f"{len(names)} features as input."
        )
    return frame.set_axis(names, axis="columns")


def _select(frame: pd.DataFrame, sources: Iterable[SourceLayout]) -> pd.DataFrame:
    """The sources' columns, in their order."""
    present = Names(frame.columns.tolist())
    positions = [
        present.require(
            column.name,
            f"Column {column.name!r} of source {source.name!r} is absent. "
            "Add it, with empty cells if its values are unknown.",
        )
        for source in sources
        for column in source.columns
    ]
    return frame.take(positions, axis=1)


def _length(part: Any) -> int:
    return len(part) if isinstance(part, Sized) and getattr(part, "ndim", None) != 0 else 0


def _common_length(parts: Mapping[str, Any]) -> int:
    lengths = {name: _length(part) for name, part in parts.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name!r} has {rows}" for name, rows in lengths.items())
        raise InputError(f"Every source needs the same number of rows, but {found}.")
    return next(iter(lengths.values()), 0)
