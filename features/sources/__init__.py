"""A module for each kind of table source. Any `Source` that one defines is found by its `kind`."""

from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd

from configs.errors import InputError, suggestion
from features.discovery import subclasses_in
from features.source import Source

_SAMPLE = 2_000


def known_kinds() -> dict[str, type[Source]]:
    return {kind.kind: kind for kind in subclasses_in(__name__, Source) if kind.kind}


def source_of(entry: Mapping[str, Any], name: str) -> Source:
    """The source that an entry such as {"text": ["Title"], "model": ...} stands for."""
    kinds = known_kinds()
    if (word := next((key for key in entry if key in kinds), None)) is None:
        word = next(iter(entry), "")
        raise InputError(
            f"Source {name!r} has the unknown kind {word!r}. {suggestion(word, kinds)}"
        )
    options = {key: value for key, value in entry.items() if key != word}
    for option in options.keys() - set(kinds[word].options):
        raise InputError(
            f"Source {name!r} is of the kind {word!r}, which has no option {option!r}. Remove it, "
            "or make it a source of its own."
        )
    return kinds[word](entry[word]).restore(options)


def find_kinds(frame: pd.DataFrame, folder: Path = Path()) -> dict[str, Source]:
    """A source for each column whose content is of a known kind, such as free text or photos."""
    texts = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU"]
    # A path may read like a few words, so files have the first say.
    kinds = sorted(known_kinds().values() if texts else (), key=lambda kind: not kind.reads_files)
    found = {}
    for name in texts:
        cells = frame[name].dropna()
        cells = cells.iloc[:: 1 + len(cells) // _SAMPLE].astype(object).map(str).astype(object)
        cells = cells[[bool(cell.strip()) for cell in cells]] if len(cells) else cells
        if len(cells) and (kind := next((k for k in kinds if k.recognises(cells, folder)), None)):
            found[name] = kind([name])
    return found


def with_models(
    sources: Mapping[str, Any], text_model: str | None = None, image_model: str | None = None
) -> dict[str, Any]:
    """The sources, with these encoders for the text and image sources that name none."""
    changed = dict(sources)
    for kind, model in {"text": text_model, "image": image_model}.items():
        names = [name for name, entry in sources.items() if getattr(entry, "kind", "") == kind]
        if model and not names:
            raise InputError(
                f"--{kind}-model is given, but no column is read as {kind}. Drop it, or name the "
                f"columns in a sources file, like: notes: {{{kind}: [column]}}"
            )
        for name in names:
            changed[name] = copy(sources[name]).restore({"model": sources[name].model or model})
    return changed
