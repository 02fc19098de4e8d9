"""The deep split paper's sequence of who speaks."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.transcripts.authors import Rules, authors_dialogue
from features.speech.transcripts.turns import CHANNELS, STEPS, dialogue, one_hot


class Interventions(SpeechSource):
    name = "interventions"
    description = "Who speaks, participant or interviewer, in each of the first 32 utterances."
    needs = ("turns",)
    rank = 0
    options = ("rules",)

    def __init__(self, rules: Rules = "participant") -> None:
        self.rules, self.shape_ = rules, [STEPS, len(CHANNELS)]

    def measure(self, recording: Recording) -> np.ndarray:
        if self.rules == "authors" and recording.transcript:
            return one_hot(authors_dialogue(recording.transcript))
        steps = dialogue(recording.turns)
        if _is_from_sound(recording):  # how often the interviewer pauses would tell who they are
            steps = [own for last, own in pairwise([True, *steps]) if own or last]
        return one_hot(steps)

    def suits(self, recordings: Sequence[Recording]) -> bool:
        """A monologue has no interventions."""
        marked = [each for each in recordings if each.has("turns") and not _is_from_sound(each)]
        return any(not all(dialogue(each.turns)) for each in marked)


def _is_from_sound(recording: Recording) -> bool:
    return bool(recording.voices) and not (recording.transcript and recording.transcript.utterances)
