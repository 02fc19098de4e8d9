"""Which of an annotation tool's tiers hold speech, and whose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from configs.errors import listing
from features.names import fold
from features.speech.transcripts.transcript import LayoutError, Passage, is_role

_WORD = r"(?<![^\W\d_])(?:{})(?![^\W\d_])"
# Toolbox's and FLEx's short markers count in lower case only, since capitals may be initials.
_NOT_SPEECH = re.compile(
    _WORD.format(
        r"(?i:phon(e|eme|etic)?s?|phonology|ipa|syllables?|tones|notes?|comments?|remarks?"
        r"|translations?|übersetzung|tradu(ction|cción|ção|zione)|gloss(es)?|morph(eme)?s?"
        r"|gestures?|gaze|noises?|events?|pauses?|silences?|codes?|coding|tasks?|topics?"
        r"|ref(erence)?s?|segnum)|ft[a-z]?|gls?|ge|mb|ps|pos|nt|lit|tone"
    )
)
_SPEECH = re.compile(
    _WORD.format(
        r"(?i:words?|utterances?|sentences?|phrases?|speech|text|txt|tx|default"
        r"|trans[ck]ript(ion)?s?|ortho?(graphy|graphic)?)"
    )
)
_BY_WORD = re.compile(_WORD.format("(?i:words?)"))
_SPEAKERS = re.compile(r"(?i)speakers?|who")
_SERIAL = re.compile(r"\S*\d\d\S*")
_MOST = 0.8


@dataclass(frozen=True)
class Tier:
    name: str
    passages: Sequence[Passage]
    person: str = ""  # where the file says whose it is
    kind: str = ""  # ELAN's linguistic type
    ancestors: tuple[str, ...] = ()  # the tiers that it annotates, nearest first

    @property
    def speaker(self) -> str:
        """Its name without the words for its level: "Ann - words" and "tx@Ann" are Ann's."""
        bare = (_NOT_SPEECH.sub("", _SPEECH.sub("", name)) for name in (self.name, *self.ancestors))
        own, *inherited = (name.strip(" _-@:.") for name in bare)
        return own or self.person or next(filter(None, inherited), "")

    @property
    def is_marked_speech(self) -> bool:
        is_named = is_role(self.name) or fold(self.name) == fold(self.person)
        return is_named or bool(_SPEECH.search(f"{self.name} {self.kind.replace('default', '')}"))


def speech_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """One tier for each speaker."""
    tiers = [replace(t, passages=[p for p in t.passages if p.text.strip()]) for t in tiers]
    tiers = _named_by_a_tier([tier for tier in tiers if _may_be_speech(tier)])
    people = {tier.name: tier.person for tier in tiers}
    by_speaker = defaultdict(list)
    for tier in tiers:
        if not any(name in people and tier.person in ("", people[name]) for name in tier.ancestors):
            by_speaker[
                fold(tier.speaker if is_role(tier.speaker) else tier.person or tier.speaker)
            ].append(tier)
    chosen = [_best(own) for own in by_speaker.values()]
    if len(chosen) > 1:  # an aligner's words, merged into the file that they came from
        chosen = [tier for tier in chosen if tier.speaker or not _BY_WORD.search(tier.name)]
    for one, other in permutations(chosen.copy(), 2):
        if one in chosen and other in chosen and _annotates(other, one):
            chosen.remove(other if _best([one, other]) is one else one)
    return chosen


def in_order(tiers: Sequence[Tier]) -> tuple[list[Passage], dict[str, tuple[str, ...]]]:
    """What these tiers' speakers say, in order of time, and each one's other names."""
    timed = []
    for tier in tiers:
        start = 0  # a passage with no time follows the one before
        for passage in tier.passages:
            start = passage.span[0] if passage.span else start
            timed.append((start, passage._replace(speaker=tier.speaker)))
    aliases = {
        t.speaker.upper(): tuple(filter(None, (t.name, t.person, *t.ancestors))) for t in tiers
    }
    return [passage for _, passage in sorted(timed, key=lambda each: each[0])], aliases


def _may_be_speech(tier: Tier) -> bool:
    serials = sum(bool(_SERIAL.fullmatch(passage.text.strip())) for passage in tier.passages)
    is_numbering = serials == len(tier.passages) and not is_role(tier.name)
    return (
        bool(tier.passages)
        and not is_numbering
        and not _NOT_SPEECH.search(f"{tier.name} {tier.kind}")
    )


def _named_by_a_tier(tiers: list[Tier]) -> list[Tier]:
    """Some files have all words on one tier, and a tier "speaker" that says whose they are."""
    naming = next((tier for tier in tiers if _SPEAKERS.fullmatch(tier.name)), None)
    others = [tier for tier in tiers if tier is not naming]
    if not naming or not others or any(tier.speaker for tier in others):
        return tiers
    by_name = defaultdict(list)
    for passage in _best(others).passages:
        middle = sum(passage.span or (0, 0)) / 2
        during = (p.text for p in naming.passages if p.span and p.span[0] <= middle <= p.span[1])
        by_name[next(during, "unknown").strip()].append(passage)
    return [Tier(name, passages, name) for name, passages in by_name.items()]


def _annotates(tier: Tier, other: Tier) -> bool:
    """Two people do not start and stop together again and again, as a translation does."""
    if (tier.person and other.person) or (is_role(tier.speaker) and is_role(other.speaker)):
        return False
    spans = {passage.span for passage in tier.passages}
    shared = spans & {passage.span for passage in other.passages} - {None}
    return len(shared) >= max(2, _MOST * len(spans))


def _best(tiers: list[Tier]) -> Tier:
    """Of tiers about the same speech, the transcription; and its utterances before its words."""
    marked = [tier for tier in tiers if tier.is_marked_speech] or tiers
    if len(marked) > 1 and not marked[0].is_marked_speech and len({t.speaker for t in marked}) > 1:
        raise LayoutError(
            "has several tiers for the same speech, and none is marked as its transcription. "
            "Put 'translation' or 'notes' in the names of the others.\n"
            f"They are {listing(tier.name for tier in tiers)}."
        )
    coarse = [tier for tier in tiers if not _BY_WORD.search(tier.name)]
    if all(_BY_WORD.search(tier.name) for tier in marked) and coarse:
        marked = [tier for tier in coarse if tier.speaker == marked[0].speaker] or marked
    return min(
        marked,
        key=lambda t: (not is_role(t.speaker), bool(_BY_WORD.search(t.name)), len(t.passages)),
    )
