"""Recordings to CHAT files. Each is written as it finishes, so a second run takes up the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.pretrained.hub import Checkpoint, require_language
from features.problems import Problems
from features.speech.measuring import Measurer
from features.speech.pretrained.audio_encoder import Pooling
from features.speech.pretrained.recogniser import (
    Heard,
    Version,
    recogniser,
    whisper_checkpoint,
    whisper_languages,
)
from features.speech.pretrained.windows import RATE
from features.speech.pretrained.writing import chat_text
from features.speech.reading import language_of, with_transcript
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.sources.audio_embedding import AudioEmbedding
from features.speech.stored import Reading
from features.speech.transcript_folder import TranscriptFolder, short_digest
from features.speech.transcripts.turns import PARTICIPANT, Turn

UNSEGMENTED = "Voices were not told apart, so any interviewer's words count as the participant's."

_SURE, _RULED_OUT = 0.9, 0.001  # a recording's chances of its own language, and of the corpus's


class LanguageChances(SpeechSource):
    name = "language chances"
    needs = ("audio",)
    version = 1

    def __init__(self, model: str) -> None:
        self.model = model

    def measure(self, recording: Recording) -> dict[str, float] | None:
        return (
            recogniser(self.model).language_chances(replace(recording, rate=RATE).samples) or None
        )

    def made_with(self) -> dict[str, str]:
        return {"recogniser": whisper_checkpoint(self.model).label}


class _Request(NamedTuple):
    model: str
    language: str | None
    version: Version


@dataclass
class Transcriber:
    folder: TranscriptFolder
    reading: Reading
    measurer: Measurer
    problems: Problems

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.reading.asr_model is not None
        return whisper_checkpoint(self.reading.asr_model)

    def take_corrections(self, recordings: Sequence[Recording]) -> list[Recording]:
        """A file that a person changed is the recording's transcript, whatever the settings are."""
        named = [language_of(each, self.reading).named for each in filter(_lacks_one, recordings)]
        self._require(named)
        found = list(recordings)
        for row, each in enumerate(recordings):
            if _lacks_one(each):
                found[row] = each.without_audio()
                with self.problems.collecting(each.id):
                    path, stamp = self.folder.find(each, self.checkpoint.revision)
                    found[row] = self._read(each, path) if stamp and stamp.is_corrected else each
        return found

    def transcribe(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Gives a transcript to each recording that has audio alone."""
        found, jobs, waiting = list(recordings), [], {}
        for row, language in self._languages(recordings).items():
            each = recordings[row]
            request = _Request(self.checkpoint.pinned, language, self.reading.revision)
            turns = [(turn.speaker, turn.span) for turn in each.segments]
            settings = short_digest([self.checkpoint.revision, *request[1:], turns])
            path, stamp = self.folder.claim(each, self.checkpoint.revision)
            if stamp and (stamp.is_corrected or stamp.settings == settings):
                found[row] = self._as_heard(each, path)
            else:
                jobs.append((each, request))
                waiting[id(request)] = row, path, settings
        for (each, request), result in self.measurer.workers.run(_listen, jobs, "Transcribing"):
            row, path, settings = waiting[id(request)]
            if isinstance(result, InputError):
                self.problems.bad_file(each.id, str(result), each.audio)
                found[row] = each.without_audio()
                continue
            assert each.audio is not None
            (heard, embedding), comments = result, [UNSEGMENTED] * self._is_undivided(each)
            label, media = self.checkpoint.label, each.audio.stem
            text = chat_text(heard, label, media, comments, each.segments, request.version)
            self.folder.write(path, text, each, settings)
            found[row] = self._as_heard(each, path)
            if not each.segments:  # the encoder heard just what `audio_embedding` would show it
                self.measurer.cache.write(AudioEmbedding(request.model), each, embedding)
        return found

    def _languages(self, recordings: Sequence[Recording]) -> dict[int, str | None]:
        """By the position of each recording to transcribe. None leaves it to the recogniser."""
        trained = self.reading.languages
        spoken = {
            row: language_of(each, self.reading).named
            for row, each in enumerate(recordings)
            if _lacks_one(each)
        }
        if self.reading.revision == 1:
            return spoken
        known = whisper_languages(self.checkpoint)
        choices = [code for code in trained if code in known] or list(known)
        rows = [row for row, language in spoken.items() if language is None]
        if len(choices) == 1 or not rows:
            return spoken | dict.fromkeys(rows, choices[0])
        source, asked = LanguageChances(self.checkpoint.pinned), [recordings[row] for row in rows]
        chances = {
            rows[at]: values[source.name][choices]
            for at, values in self.measurer.in_audio(asked, [source], "Finding the language")
            if not isinstance(values, InputError) and values[source.name] is not None
        }
        written = [each.transcript.language for each in recordings if each.transcript]
        usual, own = corpus_language(chances, [code for code in written if code in choices])
        return spoken | {row: own.get(row, usual) for row in rows}

    def _require(self, languages: Sequence[str | None]) -> None:
        known = whisper_languages(self.checkpoint)
        require_language(self.checkpoint.name, {code for code in languages if code}, known)

    def _is_undivided(self, each: Recording) -> bool:
        return not (self.reading.finds_voices or each.segments or each.chosen_by)

    def _read(self, each: Recording, path: Path) -> Recording:
        each = replace(each, facts={**each.facts, "transcript": path})
        return with_transcript(each, language_of(each, self.reading), self.problems)

    def _as_heard(self, each: Recording, path: Path) -> Recording:
        each = self._read(each, path)
        if self._is_undivided(each):
            self.problems.note(each.id, UNSEGMENTED)
        if not (transcript := each.transcript):
            return each
        if transcript.utterances and PARTICIPANT not in transcript.speakers:
            self.problems.note(each.id, "No word of the participant's was heard.")
            return replace(each, transcript=replace(transcript, utterances=(), body=()))
        if self.reading.revision == 1:
            turns = tuple(Turn(turn.speaker, turn.span) for turn in transcript.utterances)
            return replace(each, segments=turns or each.segments)
        return each


def corpus_language(
    chances: Mapping[int, pd.Series], written: Sequence[str] = ()
) -> tuple[str | None, dict[int, str]]:
    """The language of the corpus, and that of each recording which is clearly in another.

    The recogniser mistakes halting speech for a foreign tongue, so one recording's guess is not
    trusted. Each transcript that is `written` already is a vote for its language.
    """
    if not chances:
        return max(written, key=written.count, default=None), {}
    table = pd.DataFrame(chances).T
    votes = table.sum().add(pd.Series(written, dtype=object).value_counts(), fill_value=0)
    usual = str(votes.idxmax())
    differs = (table.max(axis="columns") > _SURE) & (table[usual] < _RULED_OUT)
    return usual, table[differs].idxmax(axis="columns").to_dict()


def _lacks_one(recording: Recording) -> bool:
    return bool(recording.audio) and "transcript" not in recording.facts


def _listen(recording: Recording, request: _Request) -> tuple[dict[str, Heard], np.ndarray | None]:
    sound, pooling = replace(recording, rate=RATE).sound, Pooling()
    if "silent" in sound.flaws:
        return {PARTICIPANT: Heard(request.language)}, None
    heard = recogniser(request.model).transcribe(
        sound.samples, recording.segments, request.language, pooling, request.version
    )
    return heard, pooling.result()
