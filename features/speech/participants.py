"""Finds the participant in each recording: by its marks if it has any, and else in its sound.

Afterwards they are `PAR` in the transcript and in the segments, which is all that a source needs.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from configs.errors import InputError
from features.names import fold
from features.problems import Problems
from features.speech.marks import ALL, LABELS, Marks, marks_of
from features.speech.measuring import Measurer
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.speakers import diarization
from features.speech.speakers.interviewers import Interviewers
from features.speech.speakers.participant import Choice, choose_participants
from features.speech.speakers.voices import Voices
from features.speech.stored import Reading
from features.speech.transcripts.reading import with_speakers
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import PARTICIPANT, Turn

_CLEARLY_MORE = 2  # times the other speaker's words


class Diarization(SpeechSource):
    """Who speaks when. It is a source so that it is cached and shared out like any other."""

    name = "diarization"
    needs = ("audio",)
    version = 1

    def measure(self, recording: Recording) -> np.ndarray:
        assert recording.audio is not None
        voices = diarization.find_voices(recording.audio, recording.content, recording.segments)
        arrays: dict[str, Any] = voices.to_arrays()
        np.savez(packed := io.BytesIO(), **arrays)
        return np.frombuffer(packed.getvalue(), np.uint8)

    def made_with(self) -> Mapping[str, str]:
        return diarization.made_with()

    def cache_key(self, recording: Recording) -> list[Any]:
        return [recording.digest, [(turn.speaker, turn.span) for turn in recording.segments]]


def find_participants(
    recordings: Sequence[Recording],
    reading: Reading,
    known: Interviewers | None,
    measurer: Measurer,
    problems: Problems,
    *,
    uses_audio: bool = True,
    allow_unclear: bool = False,
) -> tuple[list[Recording], Interviewers]:
    """The recordings, and what they show of the interviewers. `known` is a trained model's.

    A recording loses the audio or the transcript in which its participant is unclear.
    """
    marks = [marks_of(each, reading, problems) for each in recordings]
    wanted = [
        reading.finds_voices and (uses_audio or each.words_need_sound) and each.needs_sound
        for each in marks
    ]
    found = _diarize(marks, wanted, measurer, problems)
    # A voice has no name. Where no file could have it, a name is a mistake that must be told.
    has_files = any(each.file("transcript") or each.file("segmentation") for each in recordings)
    questions = {
        f"{about} {row}": question
        for row, each in enumerate(marks)
        for about, question in _questions(each, found.get(row), bool(known or has_files)).items()
    }
    choices, interviewers = _choose(questions, known)
    settled = []
    for row, each in enumerate(marks):
        name, keys = each.recording.id, (f"text {row}", f"times {row}")
        for key in filter(choices.__contains__, keys):
            if doubt := choices[key].doubt:
                problems.note(name, doubt)
            if not (problem := choices[key].problem):
                continue
            if allow_unclear and not questions[key].named:
                problems.note(name, problem)
            else:
                problems.bad_file(name, f"{name}: {problem}", shared_by=problem)
        settled.append(_settled(each, *map(choices.get, keys)))
    return settled, interviewers


def _diarize(
    marks: Sequence[Marks], wanted: Sequence[bool], measurer: Measurer, problems: Problems
) -> dict[int, Voices]:
    """Where marks give the turns, only a print of each voice is made. No name is sent or cached."""
    rows = [row for row, is_wanted in enumerate(wanted) if is_wanted]
    asked = [
        replace(each.recording, segments=each.times.nameless if each.times else ())
        for each in (marks[row] for row in rows)
    ]
    found = {}
    for at, values in measurer.in_audio(asked, [Diarization()], "Telling voices apart"):
        if isinstance(values, InputError):  # the file was read before, so this is about them all
            problems.faults.append(str(values))
            problems.stop_on_faults()
        else:
            with np.load(io.BytesIO(values[Diarization.name].tobytes())) as arrays:
                found[rows[at]] = Voices.from_arrays(arrays)
    return found


@dataclass(frozen=True)
class _Question:
    """Which of these `voices` is the participant's."""

    marks: Marks
    voices: Voices
    named: str | None
    is_of_sound: bool = False

    def as_transcribed(self, by_order: bool) -> str | None:
        """The voice that says as much as an untimed dialogue's participant, or speaks as early."""
        text, seconds = self.marks.text, self.voices.seconds
        if self.named or not (self.is_of_sound and text and text.participant):
            return None
        words = text.voices.seconds
        if len(words) != 2 or len(seconds) != 2:
            return None
        if max(words.values()) > _CLEARLY_MORE * min(words.values()):
            pick = max if words[text.participant] == max(words.values()) else min
            return pick(seconds, key=seconds.__getitem__)
        return list(seconds)[list(words).index(text.participant)] if by_order else None


def _questions(marks: Marks, found: Voices | None, ignore_name: bool) -> dict[str, _Question]:
    """Who the participant is in the "text", and in the "times" or the sound, where that is open."""
    text, times, questions = marks.text, marks.times, {}
    if text and text is not times and not text.participant:
        questions["text"] = _Question(marks, text.voices, marks.named)
    if times and not times.participant:
        voices = replace(times.voices, prints=times.by_name(found.prints if found else {}))
        questions["times"] = _Question(marks, voices, marks.named)
    elif found:
        named = None if ignore_name and fold(marks.named) not in LABELS else marks.named
        questions["times"] = _Question(marks, found, named, is_of_sound=True)
    elif times and len(times.transcript.speakers) > 1:
        # It shows whether participants say most, which a model needs for unmarked recordings.
        questions["known"] = _Question(marks, times.voices, times.participant)
    return questions


def _choose(
    questions: Mapping[str, _Question], known: Interviewers | None
) -> tuple[dict[str, Choice], Interviewers]:
    voices = {key: each.voices for key, each in questions.items()}
    people = {key: each.marks.recording.participant for key, each in questions.items()}
    named = {key: each.named for key, each in questions.items()}
    choices, interviewers = choose_participants(voices, named, people, known)
    hints = {
        key: hint
        for key, each in questions.items()
        if (hint := each.as_transcribed(by_order=not choices[key].speaker))
        if hint != choices[key].speaker != ALL
    }
    if hints:
        choices, interviewers = choose_participants(voices, named | hints, people, known)
        choices |= {key: replace(choices[key], chosen_by="transcript") for key in hints}
    return choices, interviewers


def _settled(marks: Marks, in_text: Choice | None, in_time: Choice | None) -> Recording:
    each, text, times = marks.recording, marks.text, marks.times
    if choice := in_time or (None if times else in_text):
        each = replace(each, speaker=choice.speaker, chosen_by=choice.chosen_by)
    elif given := times or text:
        each = replace(each, speaker=given.participant or "", chosen_by=given.chosen_by)
    elif each.audio or each.transcript:
        each = replace(each, speaker=ALL)
    if text:
        chosen = in_time if text is times else in_text
        each = replace(each, transcript=text.coded(chosen.speaker if chosen else None))
    if times:
        coded = times.coded(in_time.speaker if in_time else None)
        turns = [Turn(turn.speaker, turn.span) for turn in coded.utterances] if coded else ()
        each = replace(each, segments=tuple(turns))
    elif in_time:
        each = replace(each, segments=in_time.coded_turns, voices=in_time.turns)
    if not text and (unlabelled := each.transcript):
        is_lost = marks.words_need_sound and in_time and not in_time.speaker
        each = replace(each, transcript=None if is_lost else _by_overlap(unlabelled, each.segments))
    return each.without_audio() if in_time and not in_time.speaker else each


def _by_overlap(transcript: Transcript, segments: Sequence[Turn]) -> Transcript:
    """Gives each timed utterance to whoever speaks for most of it."""
    timed = [(turn.speaker, turn.span) for turn in segments if turn.span]

    def speaker(utterance: Turn) -> str:
        shared = Counter({PARTICIPANT: 0})
        for who, (start, end) in timed if utterance.span else ():
            assert utterance.span is not None
            shared[who] += max(0, min(end, utterance.span[1]) - max(start, utterance.span[0]))
        return shared.most_common(1)[0][0]

    codes = list(map(speaker, transcript.utterances))
    if PARTICIPANT not in codes:
        return replace(transcript, utterances=(), body=())
    return with_speakers(transcript, codes)
