"""Which voice in each recording is the participant's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.speech.speakers.clustering import FAIR, STRONG, WEAK
from features.speech.speakers.interviewers import (
    Interviewers,
    are_all_interviewers,
    recognise,
    recurring,
)
from features.speech.speakers.voices import ALL, ORDINALS, SIDES, Voices
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT, Turn

UNCLEAR = "It is unclear which speaker is the participant"

_CLEARLY_MORE = 1.7  # times as long as the next speaker
_MISLEADING_SHARE = 0.1  # of the participants who are known, and do not say most
_NEARLY_ALL = 0.85  # of the recordings
_ALIKE = (
    "The participant sounds much like an interviewer, so some turns may be mixed up. Listen to "
    "the recording, and correct its RTTM file if they are."
)
_COMPANION = (
    "A third person speaks, and the participant was taken to be the one who says more. If that is "
    "wrong, name them in a speaker column of the labels or the manifest."
)
_ONE_HEARD = (
    "One voice was heard, where most of this study's recordings have two, so all of it was "
    "measured. If an interviewer speaks in it, give it a segmentation."
)
_CURE = (
    "Name them in a speaker column of the labels or the manifest, or for all recordings with "
    "--speaker: first, second, left, right, most, or a name in the transcript."
)


@dataclass(frozen=True)
class Choice:
    """`speaker` is a label in `turns`, "all" for the whole recording, or empty if unclear."""

    speaker: str
    chosen_by: str = ""
    turns: tuple[Turn, ...] = ()
    problem: str = ""  # why it is unclear
    doubt: str = ""  # why a choice that was made should be checked

    @property
    def coded_turns(self) -> tuple[Turn, ...]:
        """With CHAT's codes for the participant and the others. Empty if all is measured."""
        if self.speaker in (ALL, ""):
            return ()
        others = dict.fromkeys(t.speaker for t in self.turns if t.speaker != self.speaker)
        codes = {other: f"IN{n}" if n > 1 else INTERVIEWER for n, other in enumerate(others, 1)}
        return tuple(replace(t, speaker=codes.get(t.speaker, PARTICIPANT)) for t in self.turns)


def choose_participants(
    found: Mapping[str, Voices],
    named: Mapping[str, str | None],
    people: Mapping[str, str],
    known: Interviewers | None = None,
) -> tuple[dict[str, Choice], Interviewers]:
    """A choice for each recording's id, and what the corpus has shown.

    `named` has the speakers that the user named, and `people` each recording's participant.
    `known` is what a model's training corpus showed, and is None in training.
    """
    are_several = [voices.evidence >= FAIR for voices in found.values()]
    least = (known and known.least_evidence) or _least_evidence(are_several)
    names = {id_: name.strip() for id_ in found if (name := named.get(id_))}
    found = {
        id_: _believed(voices, min(least, FAIR) if id_ in names else least)
        for id_, voices in found.items()
    }
    choices = {id_: _named(found[id_], name) for id_, name in names.items()}
    several = {id_: voices for id_, voices in found.items() if len(voices.seconds) > 1}
    sure = {id_ for id_ in several.keys() & names.keys() if choices[id_].chosen_by == "name"}

    old_prints = (known or Interviewers()).prints
    given = {id_: recognise(voices, old_prints) for id_, voices in several.items()}
    for id_ in sure:
        others = several[id_].seconds.keys() - {choices[id_].speaker}
        given[id_] = others if len(others) == 1 else set()  # of two, one may be a spouse
    new_prints, doubtful = recurring(several, people, given)
    prints = np.vstack([old_prints, new_prints])
    for id_ in several.keys() - names.keys():
        if interviewers := recognise(several[id_], prints):
            choices[id_] = _beside(several[id_], interviewers)
            sure.add(id_)
            if choices[id_].speaker and are_all_interviewers(several[id_], prints):
                choices[id_] = replace(choices[id_], doubt=_ALIKE)

    says_less = [several[i].says_most != choices[i].speaker for i in sure if choices[i].speaker]
    misleads = sum(says_less) > _MISLEADING_SHARE * len(says_less)
    is_reliable = not misleads and (known.amount_is_reliable if known else bool(several))
    are_interviews = least == WEAK and (known or np.mean(are_several) > _NEARLY_ALL)
    for id_ in found.keys() - choices.keys():
        # Nothing bears out a weak split in which no interviewer was recognised.
        choices[id_] = _by_amount(_believed(found[id_], FAIR), is_reliable, id_ in doubtful)
        if choices[id_].speaker == ALL and are_interviews:
            choices[id_] = replace(choices[id_], doubt=_ONE_HEARD)
    return {id_: choices[id_] for id_ in found}, Interviewers(prints, is_reliable, least)


def _believed(voices: Voices, least: float) -> Voices:
    return voices if voices.evidence >= least else Voices(channels=voices.channels)


def _least_evidence(are_several: Sequence[bool]) -> float:
    """Most studies are all interviews or all monologues, which settles the doubtful recordings."""
    if not are_several:
        return FAIR
    return WEAK if np.mean(are_several) >= 0.5 else FAIR if np.mean(are_several) > 0.2 else STRONG


def _named(voices: Voices, name: str) -> Choice:
    speakers, word = list(voices.seconds), name.casefold()
    labels = dict(zip(ORDINALS, speakers, strict=False)) | {s.casefold(): s for s in speakers}
    side = SIDES.index(word) if word in SIDES else None
    on_that_side = {each for each, channel in voices.channels.items() if channel == side}
    if word == ALL or (not speakers and (word in ("first", "most") or on_that_side)):
        return Choice(ALL, "name")
    if word == "most":
        return Choice(voices.says_most, "amount", voices.turns)
    if word in labels:
        return Choice(labels[word], "name", voices.turns)
    if on_that_side.intersection(speakers):
        choice = _beside(voices, {*speakers} - on_that_side)
        return replace(choice, chosen_by="name") if choice.speaker else choice
    if word in SIDES:
        reason = "that channel has no voice of its own"
    elif word in ORDINALS:
        reason = f"only {len(speakers)} voices were heard" if speakers else "one voice was heard"
    else:
        reason = "no speaker in it has that name"
    problem = (
        f"The speaker {name!r} is not in the recording: {reason}. Give --speaker all if only the "
        "participant speaks, or else first, second or most."
    )
    return Choice("", turns=voices.turns, problem=problem)


def _beside(voices: Voices, others: set[str]) -> Choice:
    """The speaker who is left, or of a patient and a companion, the one who says clearly more."""
    seconds = {each: said for each, said in voices.seconds.items() if each not in others}
    if len(seconds) == 1:
        return Choice(next(iter(seconds)), "interviewer", voices.turns)
    if speaker := says_clearly_more(seconds):
        return Choice(speaker, "amount", voices.turns, doubt=_COMPANION)
    return _unclear(voices, "two people besides the interviewer say about as much")


def _by_amount(voices: Voices, is_reliable: bool, may_return: bool) -> Choice:
    if len(voices.seconds) < 2:
        return Choice(next(iter(voices.seconds), ALL), "only voice", voices.turns)
    if may_return:
        return _unclear(voices, "a voice that recurs may be an interviewer's or a patient's")
    if not (speaker := says_clearly_more(voices.seconds)):
        return _unclear(voices, "no interviewer was recognised, and nobody says clearly more")
    if not is_reliable:
        reason = "no interviewer was recognised, and participants here may not say most"
        return _unclear(voices, reason)
    return Choice(speaker, "amount", voices.turns)


def says_clearly_more(seconds: Mapping[str, float]) -> str:
    first, *rest = sorted(seconds, key=lambda each: -seconds[each])
    return first if not rest or seconds[first] > _CLEARLY_MORE * seconds[rest[0]] else ""


def _unclear(voices: Voices, reason: str) -> Choice:
    problem = f"{UNCLEAR}: {reason}. {_CURE}"
    return Choice("", turns=voices.turns, problem=problem)
