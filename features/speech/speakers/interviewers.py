"""Interviewers: the voices that recur across a corpus, beside different others."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count
from pathlib import Path
from typing import Any, Self

import numpy as np

from features.cache import CacheEntry
from features.speech.speakers.encoder import WIDTH
from features.speech.speakers.voices import Voices

FILE = "interviewers.npz"

_SAME_VOICE = 0.92  # the product of two prints
_SAME_IF_FEW = {2: 0.97, 3: 0.95}  # a few strangers in a corpus sound alike by chance
_SIMILAR_VOICE = 0.86
_LEAD = 0.03  # by which an interviewer must be more like themselves than the other voice is
_MOST_VISITS = 3  # with more different partners than this, a voice is no returning patient
_FULL_NAME = re.compile(r"(?!.*speaker)\D+\s\D\D+", re.IGNORECASE)

_Appearance = tuple[str, str]  # a recording's id and a speaker in it


@dataclass(frozen=True)
class Interviewers:
    """What a training corpus showed about who speaks.

    Attributes:
        prints: (interviewers, 256). They identify people, so they never go into model/.
        amount_is_reliable: The participant is the one who says clearly more.
        least_evidence: What it takes to hear two voices: more in a corpus of monologues.
    """

    prints: np.ndarray = field(default_factory=lambda: np.empty((0, WIDTH)), repr=False)
    amount_is_reliable: bool = False
    least_evidence: float | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """All but the prints, for the model's own files."""
        return {
            "amount_is_reliable": self.amount_is_reliable,
            "least_evidence": self.least_evidence,
        }

    def write(self, folder: Path) -> None:
        if len(self.prints):
            CacheEntry(folder / FILE).write({"prints": self.prints})

    @classmethod
    def read(cls, folder: Path | None, summary: Mapping[str, Any]) -> Self:
        """A run's folder has the prints. A model that was handed on alone has none."""
        arrays = CacheEntry(folder / FILE).read() if folder else {}
        prints = arrays.get("prints", np.empty(0)).reshape(-1, WIDTH)
        return cls(prints, bool(summary.get("amount_is_reliable")), summary.get("least_evidence"))


def are_all_interviewers(voices: Voices, prints: np.ndarray) -> bool:
    return min(_likeness(voices, prints).values()) >= _SAME_VOICE


def recognise(voices: Voices, prints: np.ndarray) -> set[str]:
    """The speakers of one recording who have these prints. It is never all of them."""
    seconds, likeness = voices.seconds, _likeness(voices, prints)
    ahead = [each for each in seconds if likeness[each] >= min(likeness.values()) + _LEAD]
    if found := {each for each in ahead if likeness[each] >= _SAME_VOICE}:
        return found
    # Another room changes a voice, so a lesser likeness will do where the amount agrees with it.
    least = min(seconds, key=seconds.__getitem__)
    is_likeliest = least in ahead and likeness[least] == max(likeness.values())
    return {least} if is_likeliest and likeness[least] >= _SIMILAR_VOICE else set()


def recurring(
    found: Mapping[str, Voices], people: Mapping[str, str], given: Mapping[str, Collection[str]]
) -> tuple[np.ndarray, set[str]]:
    """The interviewers' prints, and the recordings whose recurring voice may be a patient's.

    By recording, `people` has its participant and `given` its speakers known to be interviewers.
    """
    prints = {(id_, s): p for id_, voices in found.items() for s, p in _prints_of(voices).items()}
    persons = _identities(prints)
    fresh = count(len(persons))  # a speaker with no print is a person of their own
    who = defaultdict(fresh.__next__, {each: n for n, own in enumerate(persons) for each in own})
    company = [
        [{who[id_, s] for s in found[id_].seconds if s != speaker} for id_, speaker in own]
        for own in persons
    ]
    partners = Counter[int]()
    for person, own in enumerate(persons):
        participants = {people.get(id_, id_) for id_, _ in own}
        partners[person] = min(_new_company(company[person]), len(participants))

    interviewers = {who[id_, s] for id_, speakers in given.items() for s in speakers}
    are_people_named = len({people.get(id_, id_) for id_ in found}) < len(found)
    doubtful = set[str]()
    for person, met in partners.most_common():
        own, others = persons[person], company[person]
        if met < 2 or not _are_alike([prints[each] for each in own]):
            continue
        if np.mean([bool(interviewers & each) for each in others]) >= 0.5:
            continue  # someone who meets an interviewer is a patient, however often they return
        says_most = all(found[id_].says_most == speaker for id_, speaker in own)
        if says_most and met <= _MOST_VISITS and not are_people_named:
            doubtful |= {id_ for id_, _ in own}
        elif met > np.median([max(partners[other] for other in each) for each in others]):
            interviewers.add(person)
    kept = [own for person, own in enumerate(persons) if person in interviewers]
    means = [np.mean([prints[each] for each in own], axis=0) for own in kept]
    return np.reshape(means, (-1, WIDTH)), doubtful


def _likeness(voices: Voices, prints: np.ndarray) -> dict[str, float]:
    """Of each speaker to the most similar of these prints."""
    found = {each: float((prints @ own).max(initial=0)) for each, own in _prints_of(voices).items()}
    return dict.fromkeys(voices.seconds, 0.0) | found


def _new_company(company: Sequence[set[int]]) -> int:
    """In how many of their recordings a person has met none of the others before."""
    met, times = set[int](), 0
    for others in company:
        times += met.isdisjoint(others)
        met |= others
    return times


def _are_alike(prints: Sequence[np.ndarray]) -> bool:
    least = _SAME_IF_FEW.get(len(prints))
    return least is None or bool(np.mean([a @ b for a, b in combinations(prints, 2)]) >= least)


def _identities(prints: Mapping[_Appearance, np.ndarray]) -> list[list[_Appearance]]:
    """The appearances of each person. Two speakers in one recording are never one person."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(prints) < 2:
        return [[each] for each in prints]
    vectors = np.array(list(prints.values()))
    recordings = np.unique([id_ for id_, _ in prints], return_inverse=True)[1]
    distances = np.where(recordings[:, None] == recordings, 1e6, 2 - vectors @ vectors.T)
    tree = linkage(squareform(distances, checks=False), "average")
    groups = defaultdict(list)
    for each, person in zip(prints, fcluster(tree, 2 - _SAME_VOICE, "distance"), strict=True):
        groups[person].append(each)
    return list(groups.values())


def _prints_of(voices: Voices) -> dict[str, np.ndarray]:
    """Where there is no sound to go by, a full name serves as a print that is like no other."""
    named = {each: _name_print(each) for each in voices.seconds if _FULL_NAME.fullmatch(each)}
    return dict(voices.prints) or named


def _name_print(name: str) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(hashlib.sha256(name.encode()).digest(), np.uint8))
    return (2.0 * bits - 1) / np.sqrt(WIDTH)
