"""Signs, left among a transcript's words, that its layout was not understood."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from features.speech.transcripts.labels import HABIT, SOUND, clean
from features.speech.transcripts.transcript import NAME_THEM, LayoutError, Passage, is_role

_TIME_CODE = re.compile(r"\d:\d\d(?::\d\d|[.,]\d\d)|-->|\d\.\d++[\s,;]++\d++\.\d")
_FIELDS = re.compile(r"""\{\s*+["']\w++["']\s*+:|</\w++>""")  # JSON or XML
_UNNAMED_TURN = re.compile(r">>|\[SPEAKER_TURN\]")
# As no word of a sentence looks: in capitals or brackets, with a digit, or two capitalised words.
_MARK = re.compile(r"[A-Z]{2,}|\w*\d\w*|[^\w'“¿¡]\S+|\S+[\])}/]|[A-Z]\w+ (?:[A-Z]\w+|\d+)")
_ECHO = range(3, 40)  # words


def refuse_leftovers(passages: Sequence[Passage]) -> None:
    lines = [each.text.strip() for each in passages if each.text.strip()]
    whole = [f"{each.speaker}: {each.text}" for each in passages if each.text.strip()]
    is_unnamed = not any(each.speaker for each in passages)
    echoes = list(filter(_echoes, pairwise(lines)))
    for what, is_found in (
        ("times", sum(bool(_TIME_CODE.search(line)) for line in whole) >= max(2, len(lines) / 4)),
        ("fields", 2 * sum(bool(_FIELDS.search(line)) for line in whole) > len(lines)),
        ("turns", _UNNAMED_TURN.search(" ".join(lines)[2:-1])),  # at either end it parts nothing
        ("turns", is_unnamed and _is_dialogue(lines)),
        ("repeated captions", len(set(echoes)) > 2 and 2 * len(echoes) >= len(lines)),
    ):
        if is_found:
            raise LayoutError(f"has {what} in a layout that deepsplit cannot read. {NAME_THEM}")


def _echoes(pair: tuple[str, str]) -> bool:
    """Whether a line starts with the words that ended the one before, in mid-sentence."""
    before, after = (line.split() for line in pair)
    sizes = (size for size in _ECHO if size <= min(len(before), len(after)))
    return before[-1][-1].isalnum() and any(before[-size:] == after[:size] for size in sizes)


def _is_dialogue(lines: list[str]) -> bool:
    """Whether lines that have no labels which we know still show turns."""
    dashed = [line for line in lines if line.startswith(("-", "–", "—"))]
    if len(dashed) >= max(2, len(lines) / 2) and any(line.endswith("?") for line in dashed):
        return True
    lines = [line.lower() for line in lines] if all(map(str.isupper, lines)) else lines
    words = [split for line in lines if len(split := re.findall(r"[^\s,;\"]+", line)) > 1]
    ends = ([line[0] for line in words], [line[-1] for line in words])
    fewest = 4 if any("?" in line for line in lines) else 8
    return any(
        _take_turns(each, fewest)
        for each in (*ends, [" ".join(line[:2]) for line in words if line[2:]])
    )


def _take_turns(ends: list[str], fewest: int) -> bool:
    """Whether the lines begin or end with a few marks or names, or with two words in turn."""
    marks = Counter(end for end in ends if is_role(clean(end)) or _MARK.fullmatch(end))
    common = [count for end, count in marks.most_common(3) if count > 1 and not SOUND.search(end)]
    alternate = len(ends) >= fewest and ends[0] != ends[1] and ends[2:] == ends[:-2]
    return alternate or (len(common) > 1 and sum(common) >= HABIT * len(ends))
