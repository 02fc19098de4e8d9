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
from features.speech.marks import Marks, marks_of
from features.speech.measuring import Measurer
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.speakers import diarization
from features.speech.speakers.interviewers import Interviewers
from features.speech.speakers.participant import Choice, choose_participants, says_clearly_more
from features.speech.speakers.voices import ALL, LABELS, Voices
from features.speech.stored import Reading
from features.speech.transcripts.reading import with_speakers
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import PARTICIPANT, Turn, participant_spans

_WHERE_TO_LOOK = "\n`deepsplit features` shows who spoke when."
_NEVER_ALONE = (
    "Its time marks give the participant no turn in which nobody else speaks. Correct them, or "
    "give --speaker all if only the participant speaks."
)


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
    marks = _checked_names(
        [marks_of(each, reading, problems) for each in recordings], reading, problems
    )
    wanted = [
        row
        for row, each in enumerate(marks)
        if reading.finds_voices and (uses_audio or each.words_need_sound) and each.needs_sound
    ]
    found = _diarize(marks, wanted, measurer, problems)
    if any(len(voices.seconds) > 1 for voices in found.values()):
        # The recordings whose marks name the participant show how the interviewers sound.
        marked = [
            row for row, m in enumerate(marks) if m.times and m.is_audible and row not in found
        ]
        found |= _diarize(marks, marked, measurer, problems)
    questions = {
        f"{about} {row}": question
        for row, each in enumerate(marks)
        for about, question in _questions(each, found.get(row)).items()
    }
    choices, interviewers = _choose(questions, known)
    settled = []
    for row, each in enumerate(marks):
        in_text, in_time = choices.get(f"text {row}"), choices.get(f"times {row}")
        recording, made = _settled(each, in_text, in_time), list(filter(None, (in_text, in_time)))
        name, faults = recording.id, [choice.problem for choice in made if choice.problem]
        if uses_audio and reading.finds_voices and _is_never_alone(recording):
            recording, faults = recording.without_audio(), [_NEVER_ALONE]
        for doubt in (choice.doubt for choice in made if choice.doubt):
            problems.note(name, doubt)
        for fault in faults:
            if allow_unclear and not each.named:
                problems.note(name, fault)
            else:
                problems.bad_file(name, f"{name}: {fault}{_WHERE_TO_LOOK}", shared_by=fault)
        settled.append(recording)
    return settled, interviewers


def _checked_names(marks: list[Marks], reading: Reading, problems: Problems) -> list[Marks]:
    """Refuses a --speaker whom no file names. A name that some file has is not asked of a voice."""
    names = {fold(m.named) for m in marks for file in (m.text, m.times) if file and file.is_named}
    names |= {fold(reading.trained_speaker)} if reading.trained_speaker else set()
    asked = reading.speaker
    if asked and fold(asked) not in {*names, *LABELS} and any(m.named == asked for m in marks):
        problems.stop_on_faults()  # a file that lacks the name has listed its own speakers
        raise InputError(
            f"No transcript or segmentation has a speaker {asked!r}. Correct --speaker: give a "
            "name from those files, or first, second, left, right, most or all."
        )
    return [
        replace(m, named=None)
        if fold(m.named) not in LABELS and (fold(m.named) in names or m.text)
        else m
        for m in marks
    ]


def _is_never_alone(each: Recording) -> bool:
    is_timed = any(turn.span for turn in each.segments)
    return bool(each.audio) and is_timed and not participant_spans(each.segments)


def _diarize(
    marks: Sequence[Marks], rows: Sequence[int], measurer: Measurer, problems: Problems
) -> dict[int, Voices]:
    """Where marks give the turns, only a print of each voice is made. No name is sent or cached."""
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

    def as_transcribed(self, choice: Choice) -> str | None:
        """The voice that says as much as an untimed dialogue's participant, or speaks as early."""
        text, seconds = self.marks.text, self.voices.seconds
        if self.named or not (self.is_of_sound and text and text.participant):
            return None
        words = text.voices.seconds
        if len(words) != 2 or len(seconds) != 2:
            return None
        # Both amounts must be clear, since a patient may take long over few words.
        if (wordier := says_clearly_more(words)) and (longer := says_clearly_more(seconds)):
            return next(v for v in seconds if (v == longer) == (text.participant == wordier))
        if choice.chosen_by == "interviewer":
            return None
        return list(seconds)[list(words).index(text.participant)]


def _questions(marks: Marks, found: Voices | None) -> dict[str, _Question]:
    """Who the participant is in the "text", and in the "times" or the sound, where that is open."""
    text, times, questions = marks.text, marks.times, {}
    if text and text is not times and not text.participant:
        questions["text"] = _Question(marks, text.voices, marks.named)
    if times:
        voices = replace(times.voices, prints=times.by_name(found.prints if found else {}))
        if not times.participant:
            questions["times"] = _Question(marks, voices, marks.named)
        elif len(voices.seconds) > 1:  # it shows whether participants say most, and who interviews
            questions["known"] = _Question(marks, voices, times.participant)
    elif found:
        questions["times"] = _Question(marks, found, marks.named, is_of_sound=True)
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
        if (hint := each.as_transcribed(choices[key]))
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
