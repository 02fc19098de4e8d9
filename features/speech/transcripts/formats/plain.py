"""Plain text: one person's words, or turns under labels or headings, with or without times."""

import re
from collections import Counter
from pathlib import Path

from features.names import fold
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import SIGNATURE, as_typed, transcript_of
from features.speech.transcripts.labels import (
    HABIT,
    SOUND,
    Labels,
    clean,
    has_label,
    header_length,
    is_prose,
    labelled,
    may_be_name,
)
from features.speech.transcripts.times import Line, without_times
from features.speech.transcripts.transcript import (
    NAME_THEM,
    LayoutError,
    Passage,
    Transcript,
    ends_sentence,
)

SUFFIXES = (".txt", ".text")
RANK = 9

_MARKUP = re.compile(r"(?is)\s*+(?:\{\\rtf|<[?!]|\[Script Info\]|<(\w{2,})[ >].*</\1>\s*+$)")
_NOSCRIBE_HEADER = re.compile(
    r"\A.{0,300}?\bnoScribe [Vv]ers[^\n]*+(?:\n[^\n]*:[^\n]*+){0,2}", re.DOTALL
)
_EMPHASIS = re.compile(r"</?(?:b|i|u|em|strong)>")
_DATE = re.compile(r"\d\W.{0,20}\b20\d\d\b|\b20\d\d\W+\d")
_NARROWEST_PAGE = 25  # characters in a wrapped line
_LINE_NUMBER = re.compile(r"(\d{1,5})[.)]?\s++")


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    if _MARKUP.match(text):
        raise LayoutError(f"is not plain text. {NAME_THEM}")
    text = as_typed(_EMPHASIS.sub("", _NOSCRIBE_HEADER.sub("", text)))
    texts = [line.strip() for line in text.split("\n") if line.strip()]
    lines = without_times(_unnumbered([line for line in texts if not SIGNATURE.fullmatch(line)]))
    passages = [Passage("", line.span, line.text) for line in lines]
    if headings := _headings(lines, text):
        passages = labelled(_without_notices(passages, headings), headings)
    else:
        passages = passages[header_length(passages) :]
    return transcript_of(passages, language.given())


def _unnumbered(texts: list[str]) -> list[str]:
    """Programs for coding interviews number the paragraphs."""
    found = {at: match for at, text in enumerate(texts) if (match := _LINE_NUMBER.match(text))}
    numbers = [int(match[1]) for match in found.values()]
    if 2 * len(found) <= max(5, len(texts)) or numbers != list(range(1, len(numbers) + 1)):
        return texts
    return [text[found[at].end() :] if at in found else text for at, text in enumerate(texts)]


def _headings(lines: list[Line], text: str) -> Labels:
    """Names on a line of their own: beside a time, above or below one, or atop each paragraph."""
    alone = [at for at, line in enumerate(lines) if line.place == "alone"]
    beside = [at for at, line in enumerate(lines) if line.place in ("first", "last")]
    options = (beside, [at - 1 for at in alone if at], [at + 1 for at in alone], _tops(lines, text))
    return max((_names_at(lines, places) for places in options), key=len)


def _tops(lines: list[Line], text: str) -> list[int]:
    """The first lines of the paragraphs, if most paragraphs go on below a line that is not full."""
    paragraphs = [each.strip().split("\n") for each in re.split(r"\n\s*\n", text.strip())]
    full = max(_NARROWEST_PAGE, 0.7 * max((len(line.text) for line in lines), default=0))
    said = [(top.strip(), "".join(rest)) for top, *rest in paragraphs]
    counts = Counter(top for top, rest in said if " " in rest or ends_sentence(rest))  # no lists
    tops = {top for top, count in counts.items() if count > 1 or len(top) < full}
    places = [at for at, line in enumerate(lines) if line.text in tops]
    are_several = len({lines[at].text for at in places}) > 1
    return places if are_several and 2 * len(places) >= len(paragraphs) else []


def _names_at(lines: list[Line], places: list[int]) -> Labels:
    """The lines at these places are names if most are short, and have speech of their own below."""
    short = {at: lines[at].text for at in places if at < len(lines) and may_be_name(lines[at].text)}
    counts = Counter(map(fold, short.values()))

    def is_name(at: int, line: str) -> bool:
        below = [n for n in range(at + 1, len(lines))[:2] if lines[n].text]
        if not below or below[0] in short or SOUND.search(line):
            return False
        if counts[fold(line)] > 1:
            return True
        stands_alone = len(line.split()) < 4 and lines[below[0]].text[0].isupper()
        return (stands_alone or not is_prose(line)) and not (has_label(line) or _DATE.search(line))

    people = {fold(line) for at, line in short.items() if is_name(at, line)}
    names = {at: (clean(line), "") for at, line in short.items() if fold(line) in people}
    # Where only a change of speaker is headed, sentences stand at the other places.
    rivals = short if 1 < len(people) < len(names) else places
    are_few = len(people) <= max(3, 0.6 * len(names))
    return names if are_few and 2 * len(names) > len(rivals) else {}


def _without_notices(passages: list[Passage], headings: Labels) -> list[Passage]:
    """Teams repeats a speaker's initials and name above their heading, and says who joins."""
    names = {name for name, _ in headings.values()}
    said = [each.text for at, each in enumerate(passages) if at not in headings and each.text]
    notices = tuple(f"{name} " for name in names if " " in name)
    said = [text for text in said[min(headings) :] if not text.startswith(notices)]
    is_punctuated = sum(map(ends_sentence, said)) >= HABIT * len(said)
    kept = list(passages)
    for at, passage in enumerate(passages):
        is_notice = passage.text.startswith(notices) and not ends_sentence(passage.text)
        if passage.text in names or (is_notice and is_punctuated):
            kept[at] = passage._replace(text="")
            above = passages[at - 1].text if at else ""
            if 0 < len(above) < 3 and set(above) <= set(passage.text.upper()):
                kept[at - 1] = kept[at]
    return kept
