"""What a recording's transcript and segmentation say of who speaks when."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeVar

from configs.errors import InputError
from features.names import fold, label
from features.problems import Problems
from features.speech.recording import Recording
from features.speech.sound_check import runs_past
from features.speech.speakers.voices import ALL, LABELS, SIDES, Voices
from features.speech.stored import Reading
from features.speech.transcripts.reading import (
    marked_participant,
    of_participant,
    participant_of,
    possible_participants,
    with_speakers,
)
from features.speech.transcripts.segmentation import read_segmentation
from features.speech.transcripts.transcript import Transcript, Utterance, bare_name
from features.speech.transcripts.turns import PARTICIPANT, Turn

_UNNAMED = "UNNAMED"
_T = TypeVar("_T")


@dataclass(frozen=True)
class Speakers:
    """One file's turns under its own names. A segmentation is a transcript with no words."""

    origin: Literal["transcript", "segmentation"]
    path: Path
    transcript: Transcript
    participant: str | None
    """None where that is left to the choice among voices."""
    is_named: bool = False

    @property
    def chosen_by(self) -> str:
        return "name" if self.is_named else self.origin

    @property
    def voices(self) -> Voices:
        return Voices.from_turns(self.transcript.utterances)

    @property
    def is_timed(self) -> bool:
        turns = [u for u in self.transcript.utterances if self.participant in (None, u.speaker)]
        return 2 * sum(turn.span is not None for turn in turns) >= len(turns)

    @property
    def nameless(self) -> tuple[Turn, ...]:
        numbers = {name: str(number) for number, name in enumerate(self.transcript.speakers)}
        return tuple(Turn(numbers[u.speaker], u.span) for u in self.transcript.utterances if u.span)

    def by_name(self, by_number: Mapping[str, _T]) -> dict[str, _T]:
        return {self.transcript.speakers[int(number)]: each for number, each in by_number.items()}

    def coded(self, chosen: str | None) -> Transcript | None:
        """With the participant as `PAR`; None if nobody is known to be."""
        who = self.participant or chosen
        return of_participant(self.transcript, self.path, who) if who else None


@dataclass(frozen=True)
class Marks:
    recording: Recording
    named: str | None = None
    """By --speaker, or the manifest's column."""
    text: Speakers | None = None
    """The transcript, if it says who said what."""
    times: Speakers | None = None
    """That or the segmentation, whichever says who spoke when."""

    @property
    def is_audible(self) -> bool:
        return bool(self.recording.audio) and not self.recording.checks.get("silent")

    @property
    def needs_sound(self) -> bool:
        is_known = self.times and self.times.participant
        return self.is_audible and fold(self.named) != ALL and not is_known

    @property
    def words_need_sound(self) -> bool:
        """As for captions, which have times and no speakers."""
        transcript = self.recording.transcript
        return bool(transcript and not self.text and any(u.span for u in transcript.utterances))


def marks_of(each: Recording, reading: Reading, problems: Problems) -> Marks:
    """A file that is bad is reported, and the recording goes on without it."""
    cell = label(each.facts.get("speaker", ""))
    named = cell or reading.speaker
    if fold(named) == ALL:
        return Marks(replace(each, speaker=ALL, chosen_by="name"), named)
    text = times = None
    if (transcript := each.transcript) and (path := each.file("transcript")):
        each = replace(each, transcript=None)
        with problems.collecting(each.id, path):
            text = _in_transcript(transcript, path, named, reading)
            each = replace(each, transcript=transcript)
    if cell and cell == each.participant and not text:  # the column says whose recording it is
        named = reading.speaker
    if fold(named) in SIDES and each.audio and reading.finds_voices:
        return Marks(
            each, named, text if text and (text.participant or not text.is_timed) else None
        )
    if text and (text.is_timed or reading.revision == 1):
        times = text
    elif (path := each.file("segmentation")) and not (each.transcript and reading.revision == 1):
        with problems.collecting(each.id, path):
            times = _in_segmentation(each, path, named, reading, problems)
    return Marks(each, named, text, times)


def _in_transcript(
    transcript: Transcript, path: Path, named: str | None, reading: Reading
) -> Speakers | None:
    is_unlabelled = bool(transcript.utterances) and not transcript.has_speakers
    # A recogniser that was told of no turns gives everything to one speaker.
    is_undivided = bool(transcript.recogniser) and len(transcript.speakers) == 1
    if transcript.recogniser and not transcript.utterances:  # it heard no speech
        return None
    unnamed = PARTICIPANT if is_unlabelled else _UNNAMED
    transcript = with_speakers(transcript, [u.speaker or unnamed for u in transcript.utterances])
    found = _speakers("transcript", transcript, path, named)
    return None if (is_unlabelled or is_undivided) and reading.revision > 1 else found


def _in_segmentation(
    each: Recording, path: Path, named: str | None, reading: Reading, problems: Problems
) -> Speakers | None:
    turns = [Utterance(turn.speaker, turn.span) for turn in read_segmentation(path, None, each.id)]
    if fault := runs_past(turns, each):
        raise InputError(f"{path} {fault}")
    if not any(turn.span for turn in turns):
        problems.note(each.id, "The segmentation has no turns, and was not used.")
        return None
    wordless = Transcript(tuple(turns), ())
    if not reading.finds_voices and not possible_participants(wordless):
        problems.note(each.id, "The segmentation has no PAR row, and was not used.")
        return None
    return _speakers("segmentation", wordless, path, named)


def _speakers(
    origin: Literal["transcript", "segmentation"], turns: Transcript, path: Path, named: str | None
) -> Speakers:
    names = {fold(name) for code in turns.speakers for name in (code, *turns.aliases.get(code, ()))}
    names |= set(map(bare_name, names)) - {""}
    is_label = named is not None and fold(named) in LABELS and fold(named) not in names
    if is_label and fold(named) not in SIDES and len(turns.speakers) > 1:
        return Speakers(origin, path, turns, None)
    name = None if is_label else named
    if not name and possible_participants(turns) and marked_participant(turns) is None:
        return Speakers(origin, path, turns, None)
    return Speakers(origin, path, turns, participant_of(turns, path, name), fold(name) in names)
