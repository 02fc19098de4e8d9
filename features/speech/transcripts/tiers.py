"""Which of an annotation tool's tiers hold speech, and whose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

from configs.errors import listing
from features.names import fold
from features.speech.transcripts.transcript import (
    INTERVIEWER_ROLES,
    LayoutError,
    Passage,
    bare_name,
    ends_sentence,
    is_role,
)
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT, Turn, participant_spans

_WORD = r"(?<![^\W\d_])(?:{})(?![^\W\d_])"
# Toolbox's and FLEx's short markers count in lower case only, since capitals may be initials.
_NOT_SPEECH = re.compile(
    _WORD.format(
        r"(?i:phon(e|eme|etic)?s?|phonology|ipa|syllables?|tones|notes?|comments?|remarks?"
        r"|kommentare?|anmerkung(en)?|notiz(en)?|comm?enta(ires?|rios?)|notas?|title"
        r"|translations?|übersetzung|tradu(ction|cción|ção|zione)|gloss(es)?|morph(eme)?s?"
        r"|gestures?|gaze|noises?|events?|pauses?|silences?"
        r"|ref(erence)?s?|segnum)|ft[a-z]?|gls?|ge|mb|ps|pos|nt|lit|tone|(KAN-|(?<!-))MAU"
    )
)
_SPEECH = re.compile(
    _WORD.format(
        r"(?i:words?|utterances?|sentences?|phrases?|speech|text|txt|tx|default"
        r"|trans[ck]ript(ion)?s?|ortho?(graphy|graphic)?)|ORT-MAU"
    )
)
_BY_WORD = re.compile(_WORD.format("(?i:words?)|ORT-MAU"))
_CODING = re.compile(r"(?i)(codes?|coding|tasks?|topics?|sections?)")
_SPEAKERS = re.compile(r"(?i)speakers?|who")
_SERIAL = re.compile(r"[^\s\d]*+\d\S*+")
_MOST, _NEARLY_ALL = 0.8, 0.95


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
    tiers = [tier for tier in tiers if _may_be_speech(tier, tiers)]
    tiers = _named_by_a_tier([tier for tier in tiers if not _repeats_words(tier, tiers)])
    if len({tier.person for tier in tiers}) == 1 < len({tier.speaker for tier in tiers}):
        tiers = [replace(tier, person="") for tier in tiers]  # it is then the session's name
    people = {tier.name: tier.person for tier in tiers}
    by_speaker = defaultdict(list)
    for tier in tiers:
        if not any(name in people and tier.person in ("", people[name]) for name in tier.ancestors):
            owner = tier.speaker if is_role(tier.speaker) else tier.person or tier.speaker
            by_speaker[fold(owner)].append(tier)
    chosen = [_joined(own) or _best(own) for own in by_speaker.values()]
    chosen = [tier for tier in chosen if not _lies_on_speech(tier, chosen)]
    for one, other in permutations(chosen.copy(), 2):
        if one in chosen and other in chosen and _are_twins(other, one):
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


def _may_be_speech(tier: Tier, tiers: Sequence[Tier]) -> bool:
    texts = [passage.text.strip() for passage in tier.passages]
    is_annotated = any(tier.name in other.ancestors for other in tiers)
    if is_role(tier.name) and not is_annotated:
        return bool(texts)
    if _NOT_SPEECH.search(f"{tier.name} {tier.kind}") or _CODING.fullmatch(tier.name):
        return False
    if all(map(str.isdecimal, texts)):  # ids rise, and a speaker may count backwards
        return list(map(int, texts)) != sorted(map(int, texts))
    return not all(map(_SERIAL.fullmatch, texts))


def _repeats_words(tier: Tier, tiers: Sequence[Tier]) -> bool:
    """Whether it is an aligner's words, merged into the file that they came from."""

    def words(tier: Tier) -> list[str]:
        return [word for each in tier.passages for word in re.findall(r"\w+", each.text.casefold())]

    if not _BY_WORD.search(tier.name):
        return False
    known = {word for other in tiers if not _BY_WORD.search(other.name) for word in words(other)}
    return sum(word in known for word in words(tier)) >= _MOST * len(words(tier))


def _joined(tiers: list[Tier]) -> Tier | None:
    """One speaker's tiers as one, if no two are about the same time."""
    passages = [passage for tier in tiers for passage in tier.passages]
    spans = sorted(passage.span for passage in passages if passage.span)
    is_apart = all(before[1] <= after[0] for before, after in pairwise(spans))
    return replace(tiers[0], passages=passages) if is_apart else None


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


def _lies_on_speech(tier: Tier, tiers: Sequence[Tier]) -> bool:
    """People take turns, whereas phones, codes and translations lie on what they describe."""
    if tier.person or tier.is_marked_speech:
        return False
    others = [other for other in tiers if other is not tier]
    wordy = [other for other in others if not _is_coded(other) and _size(other) >= _size(tier) / 2]
    if _is_coded(tier) and _covered([tier], wordy) > _NEARLY_ALL:
        return True
    sure = [other for other in others if other.is_marked_speech]
    if all(bare_name(other.speaker) in INTERVIEWER_ROLES for other in sure):
        return False  # this may be the participant
    return max(_covered([tier], sure), _covered(sure, [tier])) > _MOST


def _is_coded(tier: Tier) -> bool:
    return all(len(p.text.split()) == 1 and not ends_sentence(p.text) for p in tier.passages)


def _size(tier: Tier) -> int:
    return sum(len(passage.text) for passage in tier.passages)


def _covered(tiers: Sequence[Tier], others: Sequence[Tier]) -> float:
    """The share of their time during which one of the others has something too."""
    own = [Turn(PARTICIPANT, p.span) for tier in tiers for p in tier.passages]
    rest = [Turn(INTERVIEWER, p.span) for tier in others for p in tier.passages]
    whole, alone = (sum(b - a for a, b in participant_spans(each)) for each in (own, own + rest))
    return 1 - alone / whole if whole else 0


def _are_twins(tier: Tier, other: Tier) -> bool:
    """Two people do not start and stop together again and again, as a translation does."""
    if (tier.person and other.person) or (is_role(tier.speaker) and is_role(other.speaker)):
        return False
    is_timed = len({passage.span for passage in tier.passages}) > 1
    return is_timed and min(_covered([tier], [other]), _covered([other], [tier])) > _MOST


def _best(tiers: list[Tier]) -> Tier:
    """Of tiers about the same speech, the transcription."""
    marked = [tier for tier in tiers if tier.is_marked_speech] or tiers
    if not marked[0].is_marked_speech and len({fold(tier.speaker) for tier in marked}) > 1:
        raise LayoutError(
            "has several tiers for the same speech, and none is marked as its transcription. "
            "Put 'translation' or 'notes' in the names of the others.\n"
            f"They are {listing(tier.name for tier in tiers)}."
        )
    return min(marked, key=lambda tier: (not is_role(tier.speaker), len(tier.passages)))
