"""A module for each speech source. Any `SpeechSource` that one defines is found by its name."""

from functools import cache

from features.discovery import subclasses_in
from features.speech.source import SpeechSource

__all__: list[str] = []


@cache
def known_sources() -> dict[str, type[SpeechSource]]:
    found = [kind for kind in subclasses_in(__name__, SpeechSource) if kind.name]
    return {kind.name: kind for kind in sorted(found, key=lambda kind: (kind.rank, kind.name))}
