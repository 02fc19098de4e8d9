"""WebVTT, SRT and YouTube's SBV. Speakers are named by `<v Name>`, or by labels in the text."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.times import CLOCK, are_padded, clock_time
from features.speech.transcripts.transcript import Passage, Transcript
from features.speech.transcripts.turns import Span

SUFFIXES = (".vtt", ".srt", ".sbv")
RANK = 4

_TIMING = re.compile(
    rf"^[ \t]*+({CLOCK})(?:[ \t]*+[-–—]{{1,2}}>[ \t]*+|,)({CLOCK})(?![\d:]).*", re.MULTILINE
)
_START = re.compile(rf"\s*+(?:WEBVTT|\d++\s*\n{CLOCK} -->|{CLOCK},{CLOCK}\n)")
_COMMENT = re.compile(r"\n[ \t]*+\n(?:NOTE|STYLE|REGION)(?!\S).*(?:\n.+)*")
_VOICE = re.compile(r"<v(?:\.[^\s>]*+)?\s++([^>]*+)>")
_BREAK = re.compile(r"\n|<br ?/?>|(?=<v)")
_TAG = re.compile(r"<[^<>]*+>")
_HIGHLIGHT = re.compile(r"<(?:[ubi]\b|font|mark|c\.)")
_LONE_LABEL = re.compile(r"^(\([^\n]{1,100}\))\n(?=.)", re.MULTILINE)  # Google Meet's
_LANGUAGE = re.compile(r"\AWEBVTT.*(?:\n.+)*?\nLanguage:(.*)")
_MOST_LINES = 10
_FLASH = 50  # milliseconds; YouTube holds each finished line for 10


_Line = tuple[str, str]
"""A voice and its words."""


class _Cue(NamedTuple):
    span: Span
    markup: str
    lines: list[_Line]


def recognises(text: str) -> bool:
    return bool(_START.match(text))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    if not re.search(r"\n.+\n.", text):  # line ends that were converted twice
        text = text.replace("\n\n", "\n")
    cues = list(_cues(path, text))
    if not cues and not text.lstrip().startswith("WEBVTT"):
        raise InputError(f"{path} has no timed cues. If it is plain text, end its name in .txt.")
    passages = [
        Passage(voice, cue.span, html.unescape(words))
        for cue in _unrolled(_without_highlights(cues))
        for voice, words in cue.lines
    ]
    stated = _LANGUAGE.match(text)
    return transcript_of(passages, language.given(stated[1] if stated else ""))


def _cues(path: Path, text: str) -> Iterator[_Cue]:
    timings = list(_TIMING.finditer(text))
    is_padded = are_padded([timing[0] for timing in timings])
    ends = [*(timing.start() for timing in timings[1:]), len(text)]
    voice = ""
    for number, (timing, end) in enumerate(zip(timings, ends, strict=False), 1):
        body = _COMMENT.sub("", text[timing.end() : end])
        if "-->" in body:
            faulty = text.count("\n", 0, text.index("-->", timing.end())) + 1
            raise InputError(f"{path}, line {faulty}: write the cue's times like 00:01:02.500.")
        *lines, last = body.removesuffix("\n").split("\n")
        names_next = len(lines) > 1 and (not lines[-1].strip() or last.strip() == str(number + 1))
        said = lines if names_next and end < len(text) else [*lines, last]
        span = clock_time(timing[1], is_padded), clock_time(timing[2], is_padded)
        markup, voiced = _LONE_LABEL.sub(r"\1 ", "\n".join(said).strip()), []
        for line in _BREAK.split(markup):
            if found := _VOICE.match(line):
                voice = html.unescape(found[1]).removeprefix("//")  # noScribe's, for an overlap
            if words := _TAG.sub("", line).strip():
                voiced.append((voice, words))
        yield _Cue(span, markup, voiced)


def _without_highlights(cues: list[_Cue]) -> list[_Cue]:
    """Whisper can show a line once for each of its words, with a mark that moves along it."""
    kept: list[_Cue] = []
    reached = -1  # where the mark stood last in this line
    for cue in cues:
        place = mark.start() if (mark := _HIGHLIGHT.search(cue.markup)) else -1
        if kept and cue.lines == kept[-1].lines and (place > reached or place < 0 <= reached):
            kept[-1] = kept[-1]._replace(span=(kept[-1].span[0], cue.span[1]))
            reached = max(reached, place)
        else:
            kept.append(cue)
            reached = place
    return kept


def _unrolled(cues: list[_Cue]) -> list[_Cue]:
    """Live captions show again what came before. A person's own repeats are no such habit."""
    fresh = [_fresh(last.lines, cue.lines) for last, cue in pairwise(cues)]
    rolled = sum(
        new != cue.lines and (bool(new) or cue.span[1] - cue.span[0] < _FLASH)
        for new, cue in zip(fresh, cues[1:], strict=True)
    )
    if rolled < max(2, len(cues) / 3) and not (rolled and "<c>" in cues[0].markup):
        return cues
    later = (cue._replace(lines=new) for new, cue in zip(fresh, cues[1:], strict=True) if new)
    return [cues[0], *later]


def _fresh(before: list[_Line], lines: list[_Line]) -> list[_Line]:
    """A cue's lines without those that ended the one before, or the words that it has added to."""
    if before and lines and lines[:-1] == before[:-1]:
        (voice, words), grown = lines[-1], f"{before[-1][1]} "
        if voice == before[-1][0] and words.startswith(grown):
            return [(voice, words.removeprefix(grown))]
    for size in range(min(len(before), max(1, len(lines) - 1), _MOST_LINES), 0, -1):
        if lines[:size] == before[-size:]:
            return lines[size:]
    return lines
