"""Recordings to CHAT files. Each is written as it finishes, so a second run takes up the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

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
from features.speech.sources.audio_embedding import AudioEmbedding
from features.speech.spoken_language import spoken_languages
from features.speech.stored import Reading
from features.speech.transcript_folder import TranscriptFolder, short_digest
from features.speech.transcripts.turns import PARTICIPANT, Turn

UNSEGMENTED = "Voices were not told apart, so any interviewer's words count as the participant's."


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
                    is_corrected = stamp and stamp.is_corrected
                    found[row] = _by_its_codes(self._read(each, path)) if is_corrected else each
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
        written = [each.transcript.language for each in recordings if each.transcript]
        asked, model = [recordings[row] for row in rows], self.checkpoint.pinned
        found = spoken_languages(asked, choices, written, model, self.measurer)
        return spoken | dict(zip(rows, found, strict=True))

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


def _by_its_codes(each: Recording) -> Recording:
    """In a corrected dialogue `PAR` is the participant, whichever voice --speaker names."""
    speakers = each.transcript.speakers if each.transcript else []
    is_dialogue = len(speakers) > 1 and PARTICIPANT in speakers
    return replace(each, facts={**each.facts, "speaker": PARTICIPANT}) if is_dialogue else each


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
