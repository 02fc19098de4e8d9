"""What every transcript format is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from features.speech.transcripts.tokens import Token
from features.speech.transcripts.turns import Turn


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
