"""The base of every speech source, ours and a user's own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from features.source import Source, library_versions
from features.speech.recording import AbsentError, Need, Recording

AUDIO_LIBRARIES = ("av", "soundfile", "librosa", "soxr")


class SpeechSource(Source):
    """One way of measuring a recording. Give it a `name` and a `measure`; the rest is optional.

    `measure` gets one `Recording` and learns nothing, so it runs once, outside any
    cross-validation. To learn from the training recordings, override `fit` and `transform`, and
    keep what is learnt in attributes that end in "_".

    Attributes:
        name: What forecasts call it.
        description: A sentence for the report.
        needs: Some of "words", "turns" and "audio". A source that needs audio alone is measured
            on the workers, where a recording has times but no words.
        version: Set it to have such a source's numbers cached, and change it when they would.
        is_usual: It is among the default sources wherever the recordings allow.
        is_readable: A clinician can read its columns.
        hears_pauses: `samples` keeps the silences between the participant's own utterances.
        is_per_person: It is one source, however many tasks a participant did.
        rank: Its place in the order of sources.
        options: The attributes that are saved with it, besides those ending in "_".
    """

    needs: tuple[Need, ...] = ()
    is_usual = is_readable = hears_pauses = is_per_person = False
    rank = 100

    @property
    def uses_audio(self) -> bool:
        """Whether its values may depend on the audio, so that voices must be told apart."""
        return self.needs != ("words",)

    def suits(self, recordings: Sequence[Recording]) -> bool:
        """Whether it is a default source for these recordings."""
        return self.is_usual and any(all(map(each.has, self.needs)) for each in recordings)

    def cache_key(self, recording: Recording) -> list[Any] | None:
        if self.needs != ("audio",):
            return None
        heard = replace(recording, hears_pauses=self.hears_pauses).heard
        options = [repr(getattr(self, name, None)) for name in self.options]
        libraries = library_versions(*AUDIO_LIBRARIES)
        return [recording.digest, recording.decoder, recording.rate, heard, options, libraries]

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class TaskSource(NamedTuple):
    """A source as fitted to one task's recordings. The task is "" where there are none."""

    task: str
    source: SpeechSource

    @property
    def name(self) -> str:
        return f"{self.source.name}_{self.task}" if self.task else self.source.name


def measurement(source: SpeechSource, recording: Recording) -> Any:
    """What `source` makes of a recording, or None if that lacks what it needs."""
    if not all(map(recording.has, source.needs)):
        return None
    try:
        found = source.measure(replace(recording, hears_pauses=source.hears_pauses))
    except AbsentError:
        return None
    return pd.Series(found).rename(str) if type(found) is dict else found
