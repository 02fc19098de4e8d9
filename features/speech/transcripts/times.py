"""Times as transcripts write them, and how to take them out of lines of text."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from features.names import fold
from features.speech.transcripts.labels import has_label, is_prose
from features.speech.transcripts.transcript import ends_sentence
from features.speech.transcripts.turns import Span

CLOCK = r"\d{1,3}:\d\d?(?::\d\d?)?(?:[.,]\d{1,6})?"
"""Hours are optional, and Teams pads nothing."""

_F4_MARK = re.compile(r"#(\d\d?:\d\d(?::\d\d)?(?:[-.,]\d{1,3})?)#")
# A clock may end in a video's frame, or in f4's tenths. Bare seconds are a time only in a range.
_POINT = rf"(?:{CLOCK}(?::\d\d|(?<=\d\d:\d\d:\d\d)-\d(?![\d:]))?|\d{{1,5}}\.\d{{1,3}}s)"
_SECONDS = r"\d{1,5}\.\d{1,3}"
_TO = r" {0,2}(?:--?>|[-–→]) {0,2}"
_RANGE = (
    rf"(?P<start>{_POINT}|{_SECONDS}(?={_TO}{_SECONDS}))"
    rf"(?:{_TO}(?P<end>{_POINT}|{_SECONDS})| ?[ap]m\b)?"
)
# Teams and YouTube spell a time out for screen readers, and it is copied with the rest.
_UNIT = (
    r"hours?|heures?|horas?|stunden?|minut(?:en|[eo]s?|[iy]\b|er\b)|минут[аы]?|секунд[аы]?|[分秒분초]"
    r"|se[ckg][ou]nd(?:en|[iy]\b|er\b|[eo]?s?)"
)
_DAY = r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4},?[ T])?"
_SPELT = rf"(?:\d{{1,2}} ?(?:{_UNIT}),? ?){{1,3}}"
_STAMP = rf"{_DAY}{_RANGE}(?P<spelt> ?{_SPELT})?|{_SPELT}(?:{CLOCK})?"
_TIME = rf"(?P<open>[\[(] ?)?(?:{_STAMP})(?(open) ?[\])])"
# Where a time may stand in a line. What is left of the line is `before` and `after`.
_PLACES = {
    "alone": rf"(?P<before>)\W??{_TIME}(?P<after>)\W?",
    "first": rf"(?P<before>){_TIME}(?(open)|(?(spelt)|\s))[\s|:–-]*+(?P<after>.+)",
    "in label": rf"(?P<before>[^:]{{1,100}}?)\s*+(?<!\d){_TIME}(?P<after>\*{{0,2}} ?[:：]\s.*)",
    "after label": rf"(?P<before>[^:]{{1,100}}:\s++){_TIME}\s(?P<after>.*)",
    "last": rf"(?P<before>.*?\S)[\s|•–-]{{0,9}}+(?<![\d:]){_TIME}(?P<after>):?",
    "after name": rf"(?P<before>[^:]{{0,100}}?\S)\s++{_TIME}(?P<after>\s.*)",
}
# Nobody says a time that starts with a zero or has seconds, or sets it apart by a tab.
_BY_PROGRAM = re.compile(r"(?<![\d:])00?[: ]|\d:\d\d?[:.]\d|->|[AP]M|  |\t")
_APART = re.compile(r"  |\t| \d\d?:\d\d:\d\d")


class Line(NamedTuple):
    text: str
    place: str = ""  # where a time stood in it, as a key of `_PLACES`
    span: Span | None = None


def clock_time(text: str, is_padded: bool = True) -> int:
    """Milliseconds from `CLOCK`, or from seconds. Unless it `is_padded`, 3.5 is 3 s and 5 ms."""
    whole, *fraction = re.split("[-.,]", text.removesuffix("s"))
    digits = "".join(fraction)[:3]
    seconds = sum(int(part) * 60**power for power, part in enumerate(whole.split(":")[:3][::-1]))
    return 1000 * seconds + int(digits.ljust(3, "0") if is_padded else digits or 0)


def are_padded(clocks: Sequence[str]) -> bool:
    """Teams drops the zeros before its milliseconds, and keeps those after them."""
    return not any(re.search(r":\d\d?[.,]\d{3}", clock) for clock in clocks)


def milliseconds(start: float | None, end: float | None) -> Span | None:
    """From seconds."""
    if start is None or end is None:
        return None
    return round(1000 * float(start)), round(1000 * float(end))


def without_times(texts: list[str]) -> list[Line]:
    """A range of times holds until the next time. A start with no end gives no span."""
    if any(map(_F4_MARK.search, texts)):
        return _between_marks("\n".join(texts))
    marks = _marks(texts)
    is_padded = are_padded([mark[0] for _, mark in marks.values()])
    lines, span = [], None
    for at, text in enumerate(texts):
        if at not in marks:
            lines.append(Line(text, span=span))
            continue
        place, mark = marks[at]
        start, end = mark["start"], mark["end"]
        span = (clock_time(start, is_padded), clock_time(end, is_padded)) if end else None
        gap = "\t" * (place == "after name")  # the name is then set apart as the time did it
        lines.append(Line(mark["before"] + gap + mark["after"], place, span))
    return lines


def _marks(texts: list[str]) -> dict[int, tuple[str, re.Match[str]]]:
    """By line, the times that are the file's habit, and not someone saying "at 10:30"."""
    found: dict[int, tuple[str, re.Match[str]]] = {}
    numbered = {at: text for at, text in enumerate(texts) if re.search(r"\d", text)}
    for place, pattern in _PLACES.items():
        pending = (at for at in numbered if at not in found)
        matches = {at: m for at in pending if (m := re.fullmatch(pattern, texts[at], re.I))}
        if place in ("last", "after name"):
            counts = Counter(fold(match["before"]) for match in matches.values())
            matches = {at: m for at, m in matches.items() if not _is_said(m, place, counts)}
        is_habit = len(matches) >= max(4, len(texts) / 10) or any(
            _BY_PROGRAM.search(m.string[m.end("before") : m.start("after")])
            for m in matches.values()
        )
        is_habit |= place == "last" and bool(found)  # Teams shows a time alone, then after a name
        found |= {at: (place, m) for at, m in matches.items() if is_habit or m["open"]}
    return found


def _is_said(match: re.Match[str], place: str, counts: Counter[str]) -> bool:
    """Whether a time that follows some words belongs to their sentence."""
    before = match["before"]
    is_apart = match["open"] or _APART.match(match.string, match.end("before"))
    if place == "last" and (is_apart or ends_sentence(before)):
        return False
    if has_label(before) or (ends_sentence(before) and counts[fold(before)] < 2):
        return True
    return not is_apart and is_prose(before) and (counts[fold(before)] < 2 or len(counts) < 2)


def _between_marks(text: str) -> list[Line]:
    """f4 puts the time after each paragraph, and wherever else the typist asks for it."""
    *parts, rest = _F4_MARK.split(text)
    lines, start = [], 0
    for said, clock in zip(parts[::2], parts[1::2], strict=True):
        end = clock_time(clock)
        lines += [Line(line, span=(start, end)) for line in said.split("\n") if line.strip()]
        start = end
    lines += [Line(line) for line in rest.split("\n") if line.strip()]
    is_in_order = all(line.span[0] < line.span[1] for line in lines if line.span)
    return lines if is_in_order else [Line(line.text) for line in lines]
