"""A module for each speech source. Any `SpeechSource` that one defines is found by its name."""

from functools import cache

from features.speech.discovery import modules_of
from features.speech.source import SpeechSource

__all__: list[str] = []


@cache
def known_sources() -> dict[str, type[SpeechSource]]:
    found = [
        kind
        for module in modules_of(__name__)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, SpeechSource) and kind.name
        if kind.__module__ == module.__name__
    ]
    return {kind.name: kind for kind in sorted(found, key=lambda kind: (kind.rank, kind.name))}
