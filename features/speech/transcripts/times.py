"""Times as transcripts write them, and how to take them out of lines of text."""

import re
from collections import Counter
from typing import NamedTuple

from features.names import fold
from features.speech.transcripts.labels import is_prose
from features.speech.transcripts.transcript import ends_sentence
from features.speech.transcripts.turns import Span

CLOCK = r"\d{1,3}:\d\d?(?::\d\d?)?(?:[.,]\d{1,6})?"
"""Hours are optional, and Teams pads nothing."""

_F4_MARK = re.compile(r"#(\d\d:\d\d:\d\d(?:[-.,]\d{1,3})?)#")
_ELAN_MARK = re.compile(rf"TC\s++({CLOCK}) - ({CLOCK})")
_POINT = rf"(?:{CLOCK}(?::\d\d)?|\d{{1,5}}\.\d{{1,3}}s)"  # perhaps with a video's frame
_RANGE = rf"(?P<start>{_POINT})(?: {{0,2}}(?:--?>|[-–]) {{0,2}}(?P<end>{_POINT})| ?[ap]m\b)?"
# Teams and YouTube spell a time out for screen readers, and it is copied with the rest.
_UNIT = r"hours?|heures?|horas?|stunden?|minut(?:en|[eo]s?)|se[ckg][ou]nd(?:en|[eo]?s?)|[分秒분초]"
_SPELT = rf"(?:\d{{1,2}} ?(?:{_UNIT}),? ?){{1,3}}"
_TIME = (
    rf"(?P<open>[\[(] ?)?(?:{_RANGE}(?P<spelt> ?{_SPELT})?|{_SPELT}(?:{CLOCK})?)(?(open) ?[\])])"
)
# Where a time may stand in a line. What is left of the line is `before` and `after`.
_PLACES = {
    "alone": rf"(?P<before>)\W??{_TIME}(?P<after>)\W?",
    "first": rf"(?P<before>){_TIME}(?(open)|(?(spelt)|\s))[\s|:–-]*+(?P<after>.+)",
    "last": rf"(?P<before>.*?\S)[\s|•–-]{{0,9}}+(?<![\d:]){_TIME}(?P<after>):?",
    "in label": rf"(?P<before>[^:]{{1,60}}?)\s*+(?<!\d){_TIME}(?P<after>\*{{0,2}} ?[:：]\s.*)",
    "after label": rf"(?P<before>[^:]{{1,60}}:\s++){_TIME}\s(?P<after>.*)",
}
# Nobody says a time that starts with a zero or has seconds, or sets it apart by a tab.
_BY_PROGRAM = re.compile(r"(?<![\d:])00?[: ]|\d:\d\d?[:.]\d|->|[AP]M|  |\t")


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


def milliseconds(start: float | None, end: float | None) -> Span | None:
    """From seconds."""
    if start is None or end is None:
        return None
    return round(1000 * float(start)), round(1000 * float(end))


def without_times(texts: list[str]) -> list[Line]:
    """A range of times holds until the next time. A start with no end gives no span."""
    if any(map(_F4_MARK.search, texts)):
        return _between_marks("\n".join(texts))
    if any(map(_ELAN_MARK.fullmatch, texts)):
        return _above_marks(texts)
    marks = _marks(texts)
    lines, span = [], None
    for at, text in enumerate(texts):
        if at not in marks:
            lines.append(Line(text, span=span))
            continue
        place, mark = marks[at]
        span = (clock_time(mark["start"]), clock_time(mark["end"])) if mark["end"] else None
        lines.append(Line(mark["before"] + mark["after"], place, span))
    return lines


def _marks(texts: list[str]) -> dict[int, tuple[str, re.Match[str]]]:
    """By line, the times that are the file's habit, and not someone saying "at 10:30"."""
    found: dict[int, tuple[str, re.Match[str]]] = {}
    pending = {at: text for at, text in enumerate(texts) if re.search(r"\d", text)}
    for place, pattern in _PLACES.items():
        matches = {at: m for at, t in pending.items() if (m := re.fullmatch(pattern, t, re.I))}
        pending = {at: text for at, text in pending.items() if at not in matches}
        is_habit = len(matches) >= max(4, len(texts) / 10) or any(
            _BY_PROGRAM.search(m.string[m.end("before") : m.start("after")])
            for m in matches.values()
        )
        is_habit |= place == "last" and bool(found)  # Teams shows a time alone, then after a name
        counts = Counter(fold(match["before"]) for match in matches.values())
        for at, match in matches.items():
            before = match["before"]
            is_said = place == "last" and counts[fold(before)] < 2 and is_prose(before)
            if match["open"] or (is_habit and (ends_sentence(before) or not is_said)):
                found[at] = place, match
    return found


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


def _above_marks(texts: list[str]) -> list[Line]:
    """ELAN's traditional transcript has a line of times under each turn, and one for a silence."""
    lines: list[Line] = []
    timed = 0
    for text in texts:
        if mark := _ELAN_MARK.fullmatch(text):
            span = (clock_time(mark[1]), clock_time(mark[2]))
            lines[timed:], timed = (
                [Line(line.text, span=span) for line in lines[timed:]],
                len(lines),
            )
        elif not re.fullmatch(r"(?:SD\s++)?\([\d.]++\)", text):
            lines.append(Line(text))
    return lines
