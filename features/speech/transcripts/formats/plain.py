"""Plain text: one person's words, or turns under labels or headings, with or without times."""

import re
from collections import Counter
from pathlib import Path

from features.names import fold
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import SIGNATURE, as_typed, transcript_of
from features.speech.transcripts.labels import (
    NAME_THEM,
    Labels,
    clean,
    is_prose,
    labelled,
    may_be_name,
)
from features.speech.transcripts.times import Line, without_times
from features.speech.transcripts.transcript import (
    LayoutError,
    Passage,
    Transcript,
)

SUFFIXES = (".txt", ".text")
RANK = 9

_MARKUP = re.compile(r"\s*+(?:\{\\rtf|<\?xml|<!doctype|<html|\[Script Info\])", re.IGNORECASE)
_NOSCRIBE_HEADER = re.compile(
    r"\A.{0,300}?\bnoScribe [Vv]ers[^\n]*+(?:\n[^\n]*:[^\n]*+){0,2}", re.DOTALL
)
_EMPHASIS = re.compile(r"</?(?:b|i|u|em|strong)>")
_LINE_NUMBER = re.compile(r"(\d{1,5})[.)]?\s++")


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    if _MARKUP.match(text):
        raise LayoutError(f"is not plain text. {NAME_THEM}")
    text = as_typed(_EMPHASIS.sub("", _NOSCRIBE_HEADER.sub("", text)))
    texts = [line.strip() for line in text.split("\n") if line.strip()]
    lines = without_times(_unnumbered([line for line in texts if not SIGNATURE.fullmatch(line)]))
    passages = [Passage("", line.span, line.text) for line in lines]
    if headings := _headings(lines):
        passages = labelled(_without_repeats(passages, headings), headings)
    return transcript_of(passages, language.given())


def _unnumbered(texts: list[str]) -> list[str]:
    """Programs for coding interviews number the paragraphs."""
    found = {at: match for at, text in enumerate(texts) if (match := _LINE_NUMBER.match(text))}
    numbers = [int(match[1]) for match in found.values()]
    if 2 * len(found) <= max(5, len(texts)) or numbers != list(range(1, len(numbers) + 1)):
        return texts
    return [text[found[at].end() :] if at in found else text for at, text in enumerate(texts)]


def _headings(lines: list[Line]) -> Labels:
    """Names that stand on a line of their own: beside a time, or above or below one."""
    alone = [at for at, line in enumerate(lines) if line.place == "alone"]
    beside = [at for at, line in enumerate(lines) if line.place in ("first", "last")]
    options = [
        _names_at(lines, places)
        for places in (beside, [at - 1 for at in alone if at], [at + 1 for at in alone])
    ]
    return max(options, key=len)


def _names_at(lines: list[Line], places: list[int]) -> Labels:
    """The lines at these places are names if most are short, and have speech of their own below."""
    taken = set(places)

    def has_speech(at: int) -> bool:
        below = [n for n in range(at + 1, len(lines))[:2] if lines[n].text]
        return bool(below) and below[0] not in taken

    names = {
        at: clean(lines[at].text) for at in places if has_speech(at) and may_be_name(lines[at].text)
    }
    counts = Counter(map(fold, names.values()))
    names = {at: name for at, name in names.items() if counts[fold(name)] > 1 or not is_prose(name)}
    are_few = len(set(map(fold, names.values()))) <= max(3, 0.6 * len(names))
    if not are_few or 2 * len(names) <= len(places):
        return {}
    return {at: (name, "") for at, name in names.items()}


def _without_repeats(passages: list[Passage], headings: Labels) -> list[Passage]:
    """Teams shows a speaker's initials and name once more above their heading."""
    names = {name for name, _ in headings.values()}
    kept = list(passages)
    for at, passage in enumerate(passages):
        if passage.text in names:
            kept[at] = passage._replace(text="")
            above = passages[at - 1].text if at else ""
            if len(above) < 3 and above.isupper() and set(above) <= set(passage.text.upper()):
                kept[at - 1] = kept[at]
    return kept
