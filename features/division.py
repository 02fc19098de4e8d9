"""Which of a table's columns make up which source."""

from collections.abc import Iterable, Mapping
from copy import copy
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, listing, warn
from features.clustering import MAX_AUTO_SOURCES, FeatureTree
from features.layout import Column
from features.names import Names, fold
from features.people import are_names, is_personal
from features.source import Source
from features.sources import find_kinds, source_of
from features.sources.columns import describe, encode, varies

Entry = list[str] | Source
"""What a source is given as: plain columns, or a `Source` that measures some."""


def columns_of(entry: Entry) -> list[str]:
    return list(entry.columns if isinstance(entry, Source) else entry)


def divide(
    frame: pd.DataFrame, sources: str | Mapping[Any, Any], people: np.ndarray, by_content: bool
) -> dict[str, list[Column] | Source]:
    """Each source's described columns, or what is to measure it.

    `by_content` looks for text, photos and signals among the columns that are not categorical.
    """
    candidates = frame.select_dtypes(exclude="category") if by_content else frame.iloc[:, :0]
    if isinstance(sources, Mapping):
        entries = with_kinds(resolve_sources(sources, frame.columns), candidates)
        used = [name for entry in entries.values() for name in columns_of(entry)]
        if used and len(unlisted := frame.columns.difference(used, sort=False)):
            message = f"Left out, because no source lists them: {listing(unlisted)}."
            warn(message)
        plain = [name for entry in entries.values() if isinstance(entry, list) for name in entry]
        columns = describe(frame[plain], people)
    else:
        personal = [name for name in frame if is_personal(name) and are_names(frame[name])]
        if personal := personal if by_content and len(personal) < frame.shape[1] else []:
            message = f"Left out, because they name people: {listing(personal)}."
            warn(message)
        measured = find_kinds(candidates.drop(columns=personal, errors="ignore"))
        frame = frame.drop(columns=[*personal, *measured])
        columns = describe(frame, people)
        raw = encode(frame, columns)
        if sources == "each":
            groups = {name: [name] for name in frame.columns[varies(raw)]}
        else:
            groups = FeatureTree.of_raw(raw, columns).clusters(at_most=MAX_AUTO_SOURCES)
        entries = {**groups, **measured} or {"constant": list(frame.columns)}
    by_name = {column.name: column for column in columns}
    return {
        source: entry if isinstance(entry, Source) else [by_name[name] for name in entry]
        for source, entry in entries.items()
    }


def with_kinds(
    sources: Mapping[str, Entry], frame: pd.DataFrame, folder: Path = Path()
) -> dict[str, Entry]:
    """A plain list of columns that all hold text, or all photos, becomes a source of that kind."""
    changed = dict(sources)
    for source, entry in sources.items():
        if isinstance(entry, list) and all(name in frame for name in entry):
            found = find_kinds(frame[entry], folder)
            if len(found) == len(entry) and len(kinds := set(map(type, found.values()))) == 1:
                changed[source] = kinds.pop()(entry)
            elif found:
                name, kind = next(iter(found.items()))
                warn(
                    f"Source {source!r} lists {name!r} among other columns, so it is read as "
                    f"categories. To have it read as {kind.kind}, give it a source of its own."
                )
    return changed


def as_source(entry: Any, name: str) -> Source | None:
    """The `Source` that an entry of `sources` is or describes; None for a list of columns."""
    if isinstance(entry, Mapping):
        return source_of(entry, name)
    return copy(entry) if isinstance(entry, Source) else None


def resolve_sources(
    sources: Mapping[Any, Any], names: Iterable[str], reserved: Iterable[str] = ()
) -> dict[str, Entry]:
    """A user's mapping with each column spelt as the table spells it, and patterns spelt out.

    A pattern such as `emb_*` matches no column that is `reserved`, or that a source lists by name.
    """
    names = list(names)
    known = Names(names)
    kinds = {str(key): kind for key, entry in sources.items() if (kind := as_source(entry, key))}
    lists = {str(key): entry for key, entry in sources.items()}
    lists |= {source: kind.columns for source, kind in kinds.items()}
    owners: dict[str, str] = {}
    resolved: dict[str, list[str]] = {}
    for source, entries in _without_patterns(lists, names, reserved).items():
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
    for source, kind in kinds.items():
        kind.columns = resolved[source]
    return {**resolved, **kinds}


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
