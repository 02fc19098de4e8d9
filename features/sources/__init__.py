"""A module for each kind of table source. Any `Source` that one defines is found by its `kind`."""

from features.discovery import subclasses_in
from features.source import Source


def known_kinds() -> dict[str, type[Source]]:
    return {kind.kind: kind for kind in subclasses_in(__name__, Source) if kind.kind}
