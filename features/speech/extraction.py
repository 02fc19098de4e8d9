"""From a corpus's files to its measurements: read, find the participant, transcribe, measure."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from configs.errors import InputError, suggestion
from configs.settings import PRESETS
from features.layout import FEWEST_PEOPLE
from features.names import fold
from features.problems import Problems
from features.speech import caveats
from features.speech.choosing import DEFAULT, PAPER, asked_for, choose_sources
from features.speech.language import checked_language
from features.speech.measuring import Measurer, Values
from features.speech.participants import find_participants
from features.speech.pretrained.recogniser import whisper_checkpoint
from features.speech.reading import at_commonest_rate, in_their_languages, read_recordings
from features.speech.recording import Recording, Voice
from features.speech.sound_check import check_sounds
from features.speech.source import SpeechSource
from features.speech.sources.lexical import Lexical
from features.speech.sources.vocabulary import Vocabulary
from features.speech.speakers.interviewers import Interviewers
from features.speech.speakers.voices import LABELS
from features.speech.stored import Reading
from features.speech.transcribing import Transcriber
from features.speech.transcript_folder import TranscriptFolder
from features.speech.transcripts.turns import last_time_mark


@dataclass
class Extraction:
    """One pass over a corpus, for the commands and `SpeechFeatures` alike. No step is repeated.

    Attributes:
        table: A row for each recording, with its files and facts.
        reading: The user's settings, or a trained model's.
        transcripts: Where the recogniser's texts are kept, if `reading` names one.
        interviewers: A trained model's; None in training, until `listen` has found them.
        is_survey: A silent recording or an unclear speaker is a finding, and stops nothing.
    """

    table: pd.DataFrame
    reading: Reading
    measurer: Measurer
    problems: Problems
    transcripts: Path | None = None
    interviewers: Interviewers | None = None
    is_survey: bool = False

    def __post_init__(self) -> None:
        self.values: list[Values] = [{} for _ in range(len(self.table))]
        self.from_cache = 0
        self._is_trained, self._is_heard = self.interviewers is not None, False
        self._measured = set[str]()
        self._transcriber = None
        if self.reading.asr_model and self.transcripts:
            folder = TranscriptFolder(self.transcripts)
            self._transcriber = Transcriber(folder, self.reading, self.measurer, self.problems)

    @cached_property
    def recordings(self) -> list[Recording]:
        """With every file checked, which is quick. `listen` then gives each its participant."""
        recordings = read_recordings(self.table, self.reading, self.problems)
        if self.reading.sample_rate is None:
            recordings = at_commonest_rate(recordings)
        if self._transcriber:
            recordings = self._transcriber.take_corrections(recordings)
        if self.reading.revision > 1:
            recordings = in_their_languages(recordings, self.reading, self.problems)
        allow_silent = self.is_survey or bool(self._transcriber)
        allow_silent |= "machine" in caveats.transcribers(recordings)
        return check_sounds(recordings, self.measurer, self.problems, allow_silent)

    def choose(
        self,
        given: Sequence[Any],
        preset: str,
        text_model: str | None,
        audio_model: str | None,
        training: Sequence[int] | None = None,
    ) -> list[SpeechSource]:
        """The `given` sources, with the default ones that suit the `training` recordings."""
        options = preset, model_name(text_model), model_name(audio_model)
        # Which sources are the default depends on who speaks.
        self.listen(choose_sources(given, [], *options), bool({DEFAULT, PAPER} & asked_for(given)))
        return choose_sources(given, self._among(training), *options)

    def listen(self, sources: Sequence[SpeechSource] = (), uses_audio: bool = False) -> None:
        """Finds each recording's participant, and writes the transcripts that are lacking."""
        if self._is_heard:
            return
        self._prepare(sources)
        found, interviewers = find_participants(
            self.recordings,
            self.reading,
            self.interviewers,
            self.measurer,
            self.problems,
            uses_audio=uses_audio or bool(self._transcriber) or any(s.uses_audio for s in sources),
            allow_unclear=self.is_survey,
        )
        self.interviewers, self._is_heard = self.interviewers or interviewers, True
        if self._transcriber:
            self.problems.stop_on_faults()  # they would wait on hours of work
            found = self._transcriber.transcribe(found)
        self.recordings = [
            replace(each, seconds=last_time_mark(each.turns))
            if not each.audio and each.has("turns")
            else each
            for each in found
        ]

    def measure(self, sources: Sequence[SpeechSource]) -> list[Values]:
        """Measures every good recording, and only then stops on the faults found so far."""
        self.listen(sources)
        self._prepare(sources := [each for each in sources if each.name not in self._measured])
        recordings = self.recordings
        if self._is_trained:
            caveats.warn_of_changes(self.reading, sources, recordings)
            if any(isinstance(source, Lexical | Vocabulary) for source in sources):
                languages = self.reading.languages
                recordings = caveats.in_trained_languages(recordings, languages, self.problems)
        if any({"words", "turns"} & {*source.needs} for source in sources):
            caveats.note_words(recordings, self.reading.transcribers, self.problems)
        found = self.measurer.measure(recordings, sources, self.problems)
        self.problems.stop_on_faults()
        self.values = [old | new for old, new in zip(self.values, found, strict=True)]
        self.from_cache = self.from_cache or self.measurer.from_cache
        self._measured |= {source.name for source in sources}
        return self.values

    def learnt(
        self, sources: Sequence[SpeechSource], training: Sequence[int] | None = None
    ) -> Reading:
        """`reading`, with what the `training` recordings were like."""
        recordings = self._among(training)
        languages = Counter(each.language for each in recordings if each.has("words"))
        speaker, model = self.reading.speaker, self.reading.asr_model
        # A name that few share is a person's, and no model may hold one.
        called = {
            each.participant
            for each in recordings
            if each.chosen_by == "name" and "speaker" not in each.facts
        }
        is_impersonal = fold(speaker) in LABELS or len(called) >= FEWEST_PEOPLE
        return self.reading.model_copy(
            update={
                "sample_rate": recordings[0].rate,
                "speaker": speaker if is_impersonal else None,
                "asr_model": model and whisper_checkpoint(model).pinned,
                "languages": tuple(language for language, _ in languages.most_common()),
                "transcribers": tuple(caveats.transcribers(recordings)),
                "audio_kinds": tuple(caveats.audio_kinds(recordings)),
                "made_with": caveats.made_with(sources, model),
                "interviewers": self.interviewers.summary if self.interviewers else {},
            }
        )

    def _among(self, positions: Sequence[int] | None) -> list[Recording]:
        return self.recordings if positions is None else [self.recordings[at] for at in positions]

    def _prepare(self, sources: Sequence[SpeechSource]) -> None:
        """Refuses a source that cannot work, such as one with a wrong model."""
        recordings = self.recordings
        for source in sources:
            with self.problems.collecting():
                source.prepare(recordings)
        if self.problems.faults:
            self.problems.stop_on_faults()


def new_reading(
    asr_model: str | os.PathLike[str] | None,
    language: str | None,
    speaker: str | None,
    preset: str = "default",
    voice: Voice | None = None,
    sample_rate: int | None = None,
) -> Reading:
    """A user's options, checked, with the preset's choice for those left open."""
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. {suggestion(preset, PRESETS)}")
    if voice not in (None, "all", "participant"):
        raise InputError(f"voice is 'all' or 'participant', not {voice!r}.")
    options: dict[str, Any] = {"voice": "all", "sample_rate": None} if preset == "paper" else {}
    given = {"voice": voice, "sample_rate": sample_rate, "speaker": speaker and str(speaker)}
    options |= {name: value for name, value in given.items() if value}
    return Reading(language=checked_language(language), asr_model=model_name(asr_model), **options)


def model_name(name: str | os.PathLike[str] | None) -> str | None:
    """A folder by its whole path, so that a saved model finds it from anywhere."""
    if name is None:
        return None
    folder = Path(name).expanduser()
    return str(folder.absolute() if folder.is_dir() else name)
