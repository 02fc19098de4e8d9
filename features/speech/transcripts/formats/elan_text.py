"""ELAN's "traditional transcript text": a tier's name and its words, above a line of times."""

import re
from collections import defaultdict
from pathlib import Path

from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.tiers import Tier, in_order, speech_tiers
from features.speech.transcripts.times import CLOCK, clock_time
from features.speech.transcripts.transcript import LayoutError, Passage, Transcript

SUFFIXES = ()
RANK = 6

_HEADER = re.compile(r"\A\s*+file:.*(?:\n.+)*")
_TIMES = re.compile(rf"^(TC[ \t]++|[ \t]++)({CLOCK}) - ({CLOCK})[ \t]*+$", re.MULTILINE)
_SILENCE = re.compile(r"(?:SD)?\s*+\([\d.]++\)\s*+")


def recognises(text: str) -> bool:
    return any(found[0].startswith("TC") for found in _TIMES.finditer(text))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    *parts, _ = _TIMES.split(_HEADER.sub("", text).expandtabs())
    by_tier, tier = defaultdict(list), ""
    for block, margin, start, end in zip(*[iter(parts)] * 4, strict=True):
        span = clock_time(start), clock_time(end)
        gap = re.compile(
            rf"\s\s|(?<=^.{{{len(margin) - 1}}})\s"
        )  # the longest name leaves one space
        for line in filter(str.strip, block.split("\n")):
            if _SILENCE.fullmatch(line):
                continue
            if not (found := gap.search(line)):
                raise LayoutError("has a line with no tier's name. Give the .eaf file itself.")
            tier = line[: found.start()] or tier  # a long annotation is wrapped
            by_tier[tier].append(Passage("", span, line[found.end() :]))
    passages, aliases = in_order(speech_tiers([Tier(*each) for each in by_tier.items()]))
    return transcript_of(passages, language.given(), aliases=aliases)
