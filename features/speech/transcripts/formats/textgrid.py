"""Praat's TextGrid, long or short, with an interval tier for each speaker."""

import re
from collections.abc import Iterator
from pathlib import Path

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.tiers import Tier, in_order, speech_tiers
from features.speech.transcripts.times import milliseconds
from features.speech.transcripts.transcript import Passage, Transcript

SUFFIXES = (".textgrid",)
RANK = 1

# Praat reads only the texts in quotes and the numbers that stand free. The rest is for people.
_VALUE = re.compile(r'"((?:[^"]|"")*+)"|(?<![^\s=])([-+.]?\d[\d.eE+-]*+)(?!\S)|!.*')
_SILENCES = {"sil", "SIL", "sp", "spn", "silent", "silence"}  # as aligners label them


def recognises(text: str) -> bool:
    return text.startswith(('File type = "ooTextFile', '"Praat chronological'))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    values = (found[found.lastindex] for found in _VALUE.finditer(text) if found.lastindex)
    try:
        tiers = _tiers(values)
    except (StopIteration, ValueError, OverflowError) as error:
        raise InputError(
            f"{path} cannot be read as a TextGrid. In Praat, choose 'Save as text file'."
        ) from error
    passages, aliases = in_order(speech_tiers(tiers))
    return transcript_of(passages, language.given(), aliases=aliases)


def _tiers(values: Iterator[str]) -> list[Tier]:
    def take(count: int) -> list[str]:
        return [next(values).replace('""', '"') for _ in range(count)]

    _, kind, _, _, count = take(5)
    if kind != "TextGrid":
        raise ValueError(kind)
    tiers = []
    for _ in range(int(count)):
        kind, name, _, _, size = take(5)
        entries = [take(3 if kind == "IntervalTier" else 2) for _ in range(int(size))]
        passages = [
            Passage("", milliseconds(float(start), float(end)), label)
            for start, end, label in (entries if kind == "IntervalTier" else ())
            if label.strip() not in _SILENCES
        ]
        tiers.append(Tier(name, passages))
    if next(values, None) is not None:  # a count was not kept up, so intervals would be lost
        raise ValueError("more than it says")
    return tiers
