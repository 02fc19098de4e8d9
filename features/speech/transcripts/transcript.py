"""What every transcript format is read into."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from configs.errors import InputError
from features.names import fold
from features.speech.transcripts.tokens import Token
from features.speech.transcripts.turns import Span, Turn

SENTENCE_ENDS = tuple(".?!。？！؟।۔॥։።။។")
PARTICIPANT_ROLES = {"participant", "subject", "patient", "interviewee", "respondent"}
PARTICIPANT_ROLES |= {"target_adult", "target_child"}
INTERVIEWER_ROLES = {"inv", "int", "i", "investigator", "interviewer", "examiner", "clinician"}
INTERVIEWER_ROLES |= {"researcher", "interviewerin", "entrevistador", "entrevistadora"}

NAME_THEM = "Export it as WebVTT with speakers' names, or start each turn with a name and a colon."

_AFTER_NAME = re.compile(r"[ _#]?\d*+ ?(?:\(.*)?$")


class LayoutError(InputError):
    """A transcript in which we cannot tell who says what. Its message follows the file's name."""


class Passage(NamedTuple):
    """A line, a cue or an interval. The speaker is empty where none is named."""

    speaker: str
    span: Span | None
    text: str


@dataclass(frozen=True)
class Utterance(Turn):
    tokens: tuple[Token, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Person:
    """An `@ID` header, as written. It holds labels, so no feature may be made from it."""

    age: str = ""
    sex: str = ""
    group: str = ""
    education: str = ""  # where DementiaBank keeps the MMSE


@dataclass(frozen=True)
class Transcript:
    utterances: tuple[Utterance, ...]
    body: tuple[str, ...] = field(repr=False)  # CHAT's main and dependent tiers: no headers
    language: str = "en"
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By speaker, their other names and their role."""
    people: Mapping[str, Person] = field(default_factory=dict)
    recogniser: str = ""  # empty if a person wrote it
    confidence: Mapping[str, float] = field(default_factory=dict)
    """The recogniser's own measures of how sure it was."""

    @property
    def speakers(self) -> list[str]:
        """In upper case, and in order of first speaking. "" stands for one who is not named."""
        return list(dict.fromkeys(utterance.speaker for utterance in self.utterances))

    @property
    def has_speakers(self) -> bool:
        """If not, its times say when something was said, and not who said it."""
        return any(self.speakers)


def bare_name(name: str) -> str:
    """In lower case, and without the number or the remark of "Interviewer 2 (she/her)"."""
    return _AFTER_NAME.sub("", fold(name))


def is_role(name: str) -> bool:
    """Whether it can only be a speaker's label, and never the start of a sentence."""
    return bare_name(name) in {"par", *PARTICIPANT_ROLES, *INTERVIEWER_ROLES} - {"i", "subject"}


def ends_sentence(text: str) -> bool:
    return text.rstrip("\"'”’»)] ").endswith((*SENTENCE_ENDS, "…"))
