"""The parts of a dict of sources: what each one is, and its raw features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, listing
from features.division import as_source, with_kinds
from features.frames import as_frame, by_position, is_labelled, select
from features.layout import SourceLayout
from features.source import Source
from features.sources.columns import describe, encode
from features.sources.window import WindowSource

_WIDEST_SCREENED = 200  # columns; among thousands of acoustic measures, far values are the rule


def plan_parts(
    parts: Mapping[str, Any],
    sources: str | Mapping[Any, Any],
    people: np.ndarray,
    by_content: bool,
    sequences: bool,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Each part's layout or its `Source`; and the cells of those that have one."""
    listed = sources if isinstance(sources, Mapping) else {}
    given = {str(n): as_source(e, n) for n, e in listed.items()}
    if given.keys() - parts.keys() or (None in given.values() and given.keys() != parts.keys()):
        raise InputError(
            f"X is a dict of the sources {listing(parts)}, but `sources` names "
            f"{listing(sources)}. Leave `sources` out: a dict is already divided."
        )
    plan: dict[str, Any] = {}
    cells = {}
    taken: set[str] = set()
    for name, part in parts.items():
        source = given.get(name) or (_kind_of(part, name, sequences) if by_content else None)
        if source:
            cells[name] = part_as_cells(part, name)
            if is_labelled(part) and set(source.columns) <= set(part) and source.columns:
                cells[name] = cells[name][list(source.columns)]
            plan[name], source.columns = source, list(cells[name].columns)
            continue
        frame, steps = part_as_frame(part, name)
        if frame.empty:
            raise InputError(f"Source {name!r} is empty. Give it rows and columns, or remove it.")
        if taken.intersection(frame.columns):  # two sensors may each have an x, a y and a z
            frame = frame.add_prefix(f"{name}.")
        taken.update(frame.columns)
        screen = steps is None and frame.shape[1] <= _WIDEST_SCREENED
        columns = describe(frame, np.repeat(people, steps or 1), screen)
        plan[name] = SourceLayout(name=name, columns=tuple(columns), steps=steps)
    return plan, cells


def _kind_of(part: Any, name: str, sequences: bool) -> Source | None:
    """The source that a dict's part calls for, unless it holds plain columns."""
    if not isinstance(part, pd.DataFrame):
        rows = part if np.iterable(part) else ()
        first: Any = next((row for row in rows if row is not None), None)
        if np.ndim(first) == 2:
            # An interview's turns, or a run of categories, are no signal, and keep their LSTM.
            is_signal = np.asarray(first).dtype.kind in "biuf"
            is_signal &= name.partition("_")[0] != "interventions"
            return WindowSource() if is_signal and not sequences else None
        if np.ndim(first) or first is None:
            return None
    frame = part_as_cells(part, name)
    found = with_kinds({name: list(frame.columns)}, frame.select_dtypes(exclude="category"))[name]
    return found if isinstance(found, Source) else None


def encode_part(part: Any, source: SourceLayout) -> np.ndarray:
    frame, steps = part_as_frame(part, source.name)
    if steps != source.steps:
        raise InputError(
            f"Each row of source {source.name!r} had the shape {source.shape} in training, "
            f"but has {np.shape(part)[1:]} now."
        )
    names = [column.name for column in source.columns]
    was_array = names in ([source.name], [f"{source.name}_{i}" for i in range(len(names))])
    if is_labelled(part) and (not was_array or names[0] in frame):
        prefix = f"{source.name}."
        if all(name.startswith(prefix) and name not in frame for name in names):
            frame = frame.add_prefix(prefix)
        frame = select(frame, [source])
    else:
        frame = by_position(frame, names, f"Source {source.name!r}")
    return encode(frame, source.columns).reshape(-1, *source.shape)


def part_as_frame(part: Any, name: str) -> tuple[pd.DataFrame, int | None]:
    """One source's values as a table, and its steps if it is a sequence (then a row a step)."""
    if is_labelled(part):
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
        "Give (rows,), (rows, columns) or, for a window of a signal, (rows, steps, channels)."
    )


def part_as_cells(part: Any, name: str) -> pd.DataFrame:
    """One source's values as a table, in which a whole window is one cell."""
    if isinstance(part, pd.DataFrame | pd.Series):
        return as_frame(part) if part.ndim == 2 else part.to_frame(name)
    return pd.Series(list(part), dtype=object).to_frame(name)
