"""Who spoke when in one recording, before anyone is known to be the participant."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from features.speech.transcripts.turns import Turn

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
ALL, SIDES = "all", ("left", "right")
LABELS = (*ORDINALS, *SIDES, "most", ALL)
"""What --speaker takes besides a name."""

_FRAME_MS = 10
_LONGEST_PAUSE = 100  # frames of silence that a turn goes on through
_MARGIN = 12  # frames of silence that a turn takes in at each end, for its softest sounds
_WORDS_PER_SECOND = 2.5


@dataclass(frozen=True)
class Voices:
    """No turns means that one voice or none was heard, and the whole recording is measured.

    Attributes:
        turns: In order of time. They overlap where two people are known to speak at once.
        prints: By speaker, a vector that stands for their voice, if it could be made.
        channels: By speaker, the channel that they are loudest on, if that tells people apart.
            Else `ALL` may have the channel with most of the sound.
        evidence: How sure it is that there is more than one voice. It is infinite where marks or
            channels say so.
    """

    turns: tuple[Turn, ...] = ()
    prints: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    channels: Mapping[str, int] = field(default_factory=dict)
    evidence: float = 0.0

    @classmethod
    def from_turns(cls, turns: Sequence[Turn]) -> Self:
        """From a transcript or a segmentation, with no audio."""
        return cls(tuple(turns), evidence=np.inf)

    @cached_property
    def seconds(self) -> dict[str, float]:
        """How much each speaker says, in order of first speaking. Untimed words are estimated."""
        totals: dict[str, float] = defaultdict(float)
        for turn in self.turns:
            span, words = turn.span, len(turn.words)
            totals[turn.speaker] += (
                (span[1] - span[0]) / 1000 if span else words / _WORDS_PER_SECOND
            )
        return dict(totals)

    @property
    def says_most(self) -> str:
        return max(self.seconds, key=self.seconds.__getitem__)

    def to_arrays(self) -> dict[str, np.ndarray]:
        timed = [turn for turn in self.turns if turn.span]
        return {
            "speakers": np.array([turn.speaker for turn in timed], str),
            "spans": np.array([turn.span for turn in timed], int),
            "printed": np.array(list(self.prints), str),
            "prints": np.array(list(self.prints.values()), np.float32),
            "placed": np.array(list(self.channels), str),
            "channels": np.array(list(self.channels.values()), int),
            "evidence": np.array(self.evidence),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        spans = map(tuple, arrays["spans"].tolist())
        return cls(
            tuple(map(Turn, arrays["speakers"].tolist(), spans)),
            dict(zip(arrays["printed"].tolist(), arrays["prints"], strict=True)),
            dict(zip(arrays["placed"].tolist(), arrays["channels"].tolist(), strict=True)),
            float(arrays["evidence"]),
        )


def turns_of(speaking: Mapping[str, np.ndarray], speech: np.ndarray) -> tuple[Turn, ...]:
    """From each speaker's frames. A turn takes in silence, but no `speech` that is not its own."""
    turns = []
    for speaker, own in speaking.items():
        taken = np.r_[-1, np.flatnonzero(speech & ~own), len(own)]
        starts, ends = np.flatnonzero(np.diff(own, prepend=False, append=False)).reshape(-1, 2).T
        after = np.searchsorted(taken, starts)  # the first frame of another's that follows each run
        is_break = (np.diff(after) > 0) | (starts[1:] - ends[:-1] > _LONGEST_PAUSE)
        opens, closes = np.r_[True, is_break], np.r_[is_break, True]
        # Half of the silence before another's speech is left to them.
        starts = starts - np.minimum(_MARGIN, (starts - taken[after - 1] - 1) // 2)
        ends = ends + np.minimum(_MARGIN, (taken[after] - ends) // 2)
        spans = _FRAME_MS * np.c_[starts[opens], ends[closes]]
        turns += [Turn(speaker, (start, end)) for start, end in spans.tolist()]
    return tuple(sorted(turns, key=lambda turn: turn.span or ()))
