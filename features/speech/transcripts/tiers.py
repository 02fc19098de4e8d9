"""Which of an annotation tool's tiers hold speech, and whose."""

import re
from collections.abc import Mapping, Sequence

from features.speech.transcripts.coding import Passage

_NOT_SPEECH = re.compile(
    r"(?<![a-z])(phon\w*|syllables?|tones?|notes?|comments?|translations?|gloss(es)?|gestures?"
    r"|noises?|events?|pauses?|silences?)(?![a-z])",
    re.IGNORECASE,
)
_LEVEL = re.compile(r"[\s_-]*(?<![a-z])(words?|utterances?|sentences?|text)$", re.IGNORECASE)


def speech_tiers(tiers: Mapping[str, Sequence[Passage]]) -> list[Passage]:
    """In order of time. An aligner's "Ann - words" is Ann's, unless she has a coarser tier."""
    speakers: dict[str, Sequence[Passage]] = {}
    for name, passages in sorted(tiers.items(), key=lambda tier: len(tier[1])):
        if any(passage.text.strip() for passage in passages) and not _NOT_SPEECH.search(name):
            speakers.setdefault(_LEVEL.sub("", name), passages)
    named = (p._replace(speaker=speaker) for speaker, tier in speakers.items() for p in tier)
    return sorted(named, key=lambda passage: passage.span or (0, 0))
