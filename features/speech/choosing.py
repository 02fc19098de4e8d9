"""From the names and objects that a user gives, or from none, to a list of sources."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from configs.errors import InputError, listing
from features.names import Names
from features.speech.added import AddedTable, Given
from features.speech.recording import Recording
from features.speech.source import SpeechSource, TaskSource
from features.speech.sources import known_sources

DEFAULT, PAPER = "default", "paper"
"""In a list of sources, these stand for the preset's own and for the paper's."""

_AS_PUBLISHED = {"by_word": False, "own_time": False, "revision": 1}


def choose_sources(
    given: Sequence[Any],
    recordings: Sequence[Recording],
    preset: str = "default",
    text_model: str | None = None,
    audio_model: str | None = None,
) -> list[SpeechSource]:
    """Copies, so that fitting leaves the user's own objects as they were."""
    asked, models = asked_for(given), {"text_embedding": text_model, "audio_embedding": audio_model}
    options: dict[str, Any] = {"text_model": text_model, "audio_model": audio_model}
    names = [name for name, model in models.items() if model]
    if preset == "paper":
        options |= _AS_PUBLISHED | {"rules": "authors"}
    elif PAPER in asked:
        options |= _AS_PUBLISHED
    if PAPER in asked or (DEFAULT in asked and preset == "paper"):
        names += _paper_sources(recordings)
    if DEFAULT in asked and preset != "paper":
        names += [name for name, kind in known_sources().items() if kind().suits(recordings)]
    sources = []
    for entry in [*spelt(set(names) - asked), *given]:
        if isinstance(entry, SpeechSource) and entry.name:
            sources.append(deepcopy(entry))
        elif not isinstance(entry, str):
            raise InputError(
                f"{entry!r} is no source. Give a name, or an instance of a SpeechSource with one."
            )
        elif (name := spelt([entry])[0]) in known_sources():
            sources.append(make_source(name, options))
    names = [source.name for source in sources]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two sources share the name {listing(twice)}. Rename or remove one.")
    return sources


def fitted_sources(
    fitted: Mapping[str, TaskSource], tables: Mapping[str, Given] | None = None
) -> list[SpeechSource]:
    """What to measure for a fitted model: each source once, an added one on its new table."""
    return [
        source.reading((tables or {}).get(name)) if isinstance(source, AddedTable) else source
        for name, source in {each.source.name: each.source for each in fitted.values()}.items()
    ]


def asked_for(given: Sequence[Any]) -> set[str]:
    """The names that were given, as against those of the sources that are there by default."""
    names = spelt(entry for entry in given if isinstance(entry, str))
    return {*names, *(entry.name for entry in given if isinstance(entry, SpeechSource))}


def spelt(names: Iterable[str]) -> list[str]:
    """As we spell them and in our order, whatever the user's."""
    known = [DEFAULT, PAPER, *known_sources()]
    places = {Names(known).require(name, f"There is no source {name!r}.") for name in names}
    return [known[place] for place in sorted(places)]


def make_source(name: str, options: Mapping[str, Any]) -> SpeechSource:
    """One of ours, given those of the `options` that it takes."""
    kind = known_sources()[name]
    taken = inspect.signature(kind).parameters
    return kind(**{key: v for key, v in options.items() if key in taken and v is not None})


def _paper_sources(recordings: Sequence[Recording]) -> list[str]:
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
