"""From the names and objects that a user gives, or from none, to a list of sources."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from configs.errors import InputError, listing
from features.names import Names
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.sources import known_sources

DEFAULT = "default"
"""Stands for the default sources in a list that adds others to them."""


def spelt(names: Iterable[str]) -> list[str]:
    """As we spell them and in our order, whatever the user's."""
    known = [DEFAULT, *known_sources()]
    places = {Names(known).require(name, f"There is no source {name!r}.") for name in names}
    return [known[place] for place in sorted(places)]


def make_source(name: str, options: Mapping[str, Any]) -> SpeechSource:
    """One of ours, given those of the `options` that it takes."""
    kind = known_sources()[name]
    taken = inspect.signature(kind).parameters
    return kind(**{key: v for key, v in options.items() if key in taken and v is not None})


def named_sources(given: Iterable[Any], options: Mapping[str, Any]) -> list[SpeechSource]:
    """Copies, so that fitting leaves the user's own objects as they were."""
    sources = []
    for entry in given:
        if isinstance(entry, str):
            sources += [make_source(name, options) for name in spelt([entry]) if name != DEFAULT]
        elif isinstance(entry, SpeechSource) and entry.name:
            sources.append(deepcopy(entry))
        else:
            raise InputError(
                f"{entry!r} is no source. Give a name, or an instance of a SpeechSource with one."
            )
    names = [source.name for source in sources]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two sources share the name {listing(twice)}. Rename or remove one.")
    return sources


def usual_sources(recordings: Sequence[Recording]) -> list[str]:
    """All that the material allows, but for covariates and pretrained models."""
    return [name for name, kind in known_sources().items() if kind().suits(recordings)]


def paper_sources(recordings: Sequence[Recording]) -> list[str]:
    """The paper's three where there are transcripts; timing stands in where most have none."""
    transcripts = sum(each.transcript is not None for each in recordings)
    has_audio = any(each.audio for each in recordings)
    wanted = {
        "interventions": any(each.has("turns") for each in recordings),
        "disfluency": transcripts > 0,
        "acoustic": has_audio,
        "timing": has_audio and 2 * transcripts < len(recordings),
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]
