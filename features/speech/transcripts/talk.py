"""A transcript or a segmentation, reduced to turns and counts. No word of it is kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from configs.errors import InputError
from features.speech.transcripts.authors import authors_counts, authors_dialogue
from features.speech.transcripts.chat import Person, read_chat
from features.speech.transcripts.disfluency import COUNTS, participant_counts
from features.speech.transcripts.segmentation import read_segmentation
from features.speech.transcripts.turns import PARTICIPANT, Turn, dialogue

Rules = Literal["participant", "authors"]


@dataclass(frozen=True)
class Talk:
    turns: tuple[Turn, ...]
    steps: list[bool]  # of the interventions sequence
    counts: np.ndarray  # in the order of `COUNTS`; NaN for those that need words, if there are none
    person: Person = Person()  # noqa: RUF009 (it is frozen)
    latin1: bool = False


def transcript_talk(path: Path, rules: Rules) -> Talk:
    transcript = read_chat(path)
    turns = tuple(Turn(utterance.speaker, utterance.span) for utterance in transcript.utterances)
    if not any(turn.by_participant for turn in turns):
        raise InputError(
            f"{path} has no participant: no line starts with '*{PARTICIPANT}:'. Give the "
            "participant's utterances that code, or remove the file."
        )
    if rules == "authors":
        steps, counts = authors_dialogue(transcript), authors_counts(transcript)
    else:
        steps, counts = dialogue(turns), participant_counts(transcript)
    return Talk(turns, steps, np.array(counts, float), transcript.participant, transcript.latin1)


def segmentation_talk(path: Path) -> Talk | None:
    """None where the participant never speaks, as in some of ADReSSo's own files."""
    turns = read_segmentation(path)
    if not any(turn.by_participant for turn in turns):
        return None
    steps = dialogue(turns)
    counts = [steps.count(False) if name == "interventions" else np.nan for name in COUNTS]
    return Talk(turns, steps, np.array(counts))
