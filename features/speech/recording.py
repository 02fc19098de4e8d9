"""One recording, as a source sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from features.speech.audio.reading import Decoder, Sound, read_sound
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import Span, Turn, floor_spans, participant_spans

Voice = Literal["all", "participant"]
Need = Literal["words", "turns", "audio"]


class AbsentError(LookupError):
    """The recording lacks what a source asked for, so that source is missing from it."""


@dataclass
class Recording:
    """Asking for words, turns or samples that it lacks ends `measure`, with no value.

    Attributes:
        words: The participant's words, in lower case, without fillers and fragments.
        turns: Every utterance: its `speaker`, `by_participant`, `words`, and `span` in ms.
        samples: One channel of floats at `rate`; with `voice="participant"`, theirs alone.
        seconds: The audio's length, else the last time mark, else NaN.
        facts: The recording's row in the corpus, such as its age and sex.
    """

    id: str
    participant: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict, repr=False)
    transcript: Transcript | None = field(default=None, repr=False)
    segments: tuple[Turn, ...] = field(default=(), repr=False)  # turns, where there are no words
    audio: Path | None = None
    digest: str = ""  # of the audio, or else the transcript
    kind: tuple[str, int] | None = None  # the audio's own format and rate
    rate: int = 16_000
    voice: Voice = "all"
    decoder: Decoder = "ffmpeg"
    seconds: float = np.nan
    hears_pauses: bool = False  # set for each source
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
        self._require("audio")
        assert self.audio is not None
        if self.decoded and self.decoded.rate == self.rate:
            return self.decoded
        return read_sound(self.audio, self.rate, self.content, self.decoder)

    @property
    def heard(self) -> tuple[Span, ...]:
        """The stretches that `samples` holds; none stands for the whole recording."""
        if self.voice == "all":
            return ()
        return (floor_spans if self.hears_pauses else participant_spans)(self._turns)

    @property
    def floor(self) -> tuple[Span, ...]:
        """When the participant has the floor, if time marks say so."""
        return floor_spans(self._turns)

    @property
    def files(self) -> dict[Path, str]:
        return {self.audio: self.digest} if self.audio else {}

    def for_worker(self, remote: bool) -> Self:
        """All that a worker is told: the audio and some times, and no word or fact."""
        times = tuple(Turn(turn.speaker, turn.span) for turn in self._turns)
        content = self.audio.read_bytes() if remote and self.audio else None
        return replace(
            self, id="", participant="", facts={}, transcript=None, segments=times, content=content
        )

    @property
    def _turns(self) -> tuple[Turn, ...]:
        return (self.transcript and self.transcript.utterances) or self.segments

    def _require(self, need: Need) -> None:
        if not self.has(need):
            raise AbsentError(need)
