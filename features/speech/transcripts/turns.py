"""Who speaks when: the interventions sequence, and the stretches that are the participant's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

PARTICIPANT, INTERVIEWER = "PAR", "INV"
STEPS = 32
CHANNELS = ("padding", "participant", "interviewer")

Span = tuple[int, int]
"""Start and end, in milliseconds."""


@dataclass(frozen=True)
class Turn:
    """One utterance. Every speaker but `PAR` counts as the interviewer."""

    speaker: str
    span: Span | None
    words: tuple[str, ...] = field(default=(), repr=False)

    @property
    def by_participant(self) -> bool:
        return self.speaker == PARTICIPANT


def dialogue(turns: Sequence[Turn]) -> list[bool]:
    """Whether each step is the participant's, from their first utterance to their last."""
    steps = [turn.by_participant for turn in turns]
    return steps[steps.index(True) : len(steps) - steps[::-1].index(True)]


def one_hot(steps: Sequence[bool]) -> np.ndarray:
    """The first 32 steps as (32, 3), padded at the end. Padding is a class of its own."""
    classes = np.zeros(STEPS, dtype=int)
    classes[: len(steps)] = [1 if by_participant else 2 for by_participant in steps[:STEPS]]
    return np.eye(len(CHANNELS), dtype=np.float32)[classes]


def last_time_mark(turns: Sequence[Turn]) -> float:
    """Seconds from the start of the recording to the end of its last timed utterance, or NaN."""
    return max((turn.span[1] for turn in turns if turn.span), default=np.nan) / 1000


def participant_spans(turns: Sequence[Turn], speaker: str = PARTICIPANT) -> tuple[Span, ...]:
    """When the participant, or this speaker, talks and nobody else does. The spans are in order."""
    changes = sorted(
        (time, turn.speaker == speaker, change)
        for turn in turns
        if turn.span
        for time, change in zip(turn.span, (1, -1), strict=True)
    )
    spans: list[Span] = []
    speaking = {True: 0, False: 0}
    since = 0
    for time, is_theirs, change in changes:
        if time > since and speaking[True] and not speaking[False]:
            start = spans.pop()[0] if spans and spans[-1][1] == since else since
            spans.append((start, time))
        speaking[is_theirs] += change
        since = time
    return tuple(spans)


def floor_spans(turns: Sequence[Turn], speaker: str = PARTICIPANT) -> tuple[Span, ...]:
    """As `participant_spans`, with the silences between two of their utterances in a row."""
    silences = [
        Turn(speaker, (first.span[1], second.span[0]))
        for first, second in pairwise(turns)
        if first.speaker == second.speaker == speaker and first.span and second.span
        if first.span[1] < second.span[0]
    ]
    return participant_spans([*turns, *silences], speaker)
