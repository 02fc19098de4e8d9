"""One recording, as a source sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from features.speech.audio.reading import Decoder, Sound, read_sound
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import (
    INTERVIEWER,
    PARTICIPANT,
    Span,
    Turn,
    floor_spans,
    participant_spans,
)

Voice = Literal["all", "participant"]
Need = Literal["words", "turns", "audio"]


class AbsentError(LookupError):
    """The recording lacks what a source asked for, so that source is missing from it."""


@dataclass(frozen=True)
class Recording:
    """Asking for words, turns or samples that it lacks ends `measure`, with no value.

    Attributes:
        words: The participant's words, in lower case, without fillers and fragments.
        turns: Every utterance: its `speaker`, `by_participant`, `words`, and `span` in ms.
        samples: One channel of floats at `rate`: the participant's alone, unless `voice` is "all".
        seconds: The audio's length, else the last time mark, else NaN.
        facts: The recording's row in the corpus, such as its age and sex.
    """

    id: str
    participant: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict, repr=False)
    transcript: Transcript | None = field(default=None, repr=False)
    segments: tuple[Turn, ...] = field(default=(), repr=False)  # who speaks when, if that is known
    audio: Path | None = None
    digest: str = ""  # of the audio, or else the transcript
    kind: tuple[str, int] | None = None  # the audio's own format and rate
    rate: int = 16_000
    voice: Voice = "participant"
    decoder: Decoder = "all_tracks"
    seconds: float = np.nan
    checks: Mapping[str, float] = field(default_factory=dict, repr=False)  # of `SoundCheck`
    speaker: str = ""  # the participant's label
    chosen_by: str = ""
    voices: tuple[Turn, ...] = field(default=(), repr=False)  # by label, if found in the sound
    hears_pauses: bool = False  # as the source that sees it does
    content: bytes | None = field(default=None, repr=False)  # the audio, for another machine
    decoded: Sound | None = field(default=None, repr=False)  # so that sources share one decoding

    def has(self, need: Need) -> bool:
        if need == "words":
            return any(turn.words for turn in self._turns if turn.by_participant)
        return bool(self.audio if need == "audio" else self._turns)

    @property
    def turns(self) -> tuple[Turn, ...]:
        self._require("turns")
        return self._turns

    @property
    def words(self) -> list[str]:
        return [word for sentence in self.sentences for word in sentence]

    @property
    def sentences(self) -> list[tuple[str, ...]]:
        """The participant's words, by utterance."""
        self._require("words")
        return [turn.words for turn in self._turns if turn.by_participant and turn.words]

    @property
    def language(self) -> str:
        self._require("words")
        assert self.transcript is not None
        return self.transcript.language

    @property
    def samples(self) -> np.ndarray:
        if "silent" in self.sound.flaws:
            raise AbsentError("sound")
        return self.sound.during(self.heard)

    @property
    def stretches(self) -> list[np.ndarray]:
        """The pieces that `samples` joins: one, where the whole recording is heard."""
        samples, length = self.samples, len(self.sound.samples)
        edges = (np.array(self.heard, int).reshape(-1, 2) * self.rate // 1000).clip(0, length)
        pieces = np.split(samples, np.diff(edges).cumsum()[:-1])
        return [piece for piece in pieces if len(piece)]

    @cached_property
    def sound(self) -> Sound:
        """The whole audio, whoever speaks."""
        self._require("audio")
        assert self.audio is not None
        if self.decoded and self.decoded.rate == self.rate:
            return self.decoded
        return read_sound(self.audio, self.rate, self.content, self.decoder)

    @property
    def heard(self) -> tuple[Span, ...]:
        """The spans that `samples` holds; none stands for the whole recording."""
        if self.voice == "all":
            return ()
        return (floor_spans if self.hears_pauses else participant_spans)(self.segments)

    @property
    def own_seconds(self) -> float:
        """`seconds`, less the time for which someone else has the floor."""
        others = [
            Turn(INTERVIEWER if turn.by_participant else PARTICIPANT, turn.span)
            for turn in (self.segments if self.voice == "participant" else ())
        ]
        return self.seconds - sum(end - start for start, end in floor_spans(others)) / 1000

    def file(self, part: Literal["audio", "transcript", "segmentation"]) -> Path | None:
        """As the corpus lists it, whether or not it could be used."""
        return Path(self.facts[part]) if self.facts.get(part) else None

    def without_audio(self) -> Self:
        return replace(self, audio=None, kind=None)

    @property
    def files(self) -> dict[Path, str]:
        return {self.audio: self.digest} if self.audio else {}

    def for_worker(self, remote: bool) -> Self:
        """All that a worker is told: the audio and some times, and no word, name or fact."""
        content = self.audio.read_bytes() if remote and self.audio else None
        return replace(
            self, id="", participant="", speaker="", facts={}, transcript=None, content=content
        )

    @property
    def _turns(self) -> tuple[Turn, ...]:
        return (self.transcript and self.transcript.utterances) or self.segments

    def _require(self, need: Need) -> None:
        if not self.has(need):
            raise AbsentError(need)
