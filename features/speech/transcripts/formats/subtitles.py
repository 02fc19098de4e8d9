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
from features.speech.transcripts.times import CLOCK, clock_time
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
_TAG = re.compile(r"<[^<>]*+>")
_HIGHLIGHT = re.compile(r"<(?:u|b|font|mark)\b")
_LONE_LABEL = re.compile(r"^(\([^\n]{1,60}\))\n(?=.)", re.MULTILINE)  # Google Meet's
_LANGUAGE = re.compile(r"\AWEBVTT.*(?:\n.+)*?\nLanguage:(.*)")
_MOST_LINES = 10
_FLASH = 50  # milliseconds; YouTube holds each finished line for 10


class _Cue(NamedTuple):
    span: Span
    markup: str

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in _TAG.sub("", self.markup).split("\n") if line.strip()]


def recognises(text: str) -> bool:
    return bool(_START.match(text))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    cues = list(_cues(path, text))
    if not cues and not text.lstrip().startswith("WEBVTT"):
        raise InputError(f"{path} has no timed cues. If it is plain text, end its name in .txt.")
    passages, speaker = [], ""
    for cue in _unrolled(_without_highlights(cues)):
        for line in _LONE_LABEL.sub(r"\1 ", cue.markup).replace("<v", "\n<v").split("\n"):
            speaker = html.unescape(voice[1]) if (voice := _VOICE.match(line)) else speaker
            passages.append(Passage(speaker, cue.span, html.unescape(_TAG.sub("", line))))
    stated = _LANGUAGE.match(text)
    return transcript_of(passages, language.given(stated[1] if stated else ""))


def _cues(path: Path, text: str) -> Iterator[_Cue]:
    timings = list(_TIMING.finditer(text))
    # Teams drops the zeros before its milliseconds, and keeps those after them.
    is_padded = not any(re.search(r"[.,]\d{3}", timing[0]) for timing in timings)
    ends = [*(timing.start() for timing in timings[1:]), len(text)]
    for number, (timing, end) in enumerate(zip(timings, ends, strict=False), 1):
        body = _COMMENT.sub("", text[timing.end() : end])
        if "-->" in body:
            line = text.count("\n", 0, text.index("-->", timing.end())) + 1
            raise InputError(f"{path}, line {line}: write the cue's times like 00:01:02.500.")
        *lines, last = body.removesuffix("\n").split("\n")
        names_next = len(lines) > 1 and (not lines[-1].strip() or last.strip() == str(number + 1))
        said = lines if names_next and end < len(text) else [*lines, last]
        span = clock_time(timing[1], is_padded), clock_time(timing[2], is_padded)
        yield _Cue(span, "\n".join(said).strip())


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
    fresh = [_fresh(last.lines, cue) for last, cue in pairwise(cues)]
    rolled = sum(
        new != cue.lines and (bool(new) or cue.span[1] - cue.span[0] < _FLASH)
        for new, cue in zip(fresh, cues[1:], strict=True)
    )
    if rolled < max(2, len(cues) / 3) and not (rolled and "<c>" in cues[0].markup):
        return cues
    kept = cues[:1]
    for new, cue in zip(fresh, cues[1:], strict=True):
        voice = _VOICE.search(cue.markup)
        if new:
            kept.append(_Cue(cue.span, (voice[0] if voice else "") + "\n".join(new)))
    return kept


def _fresh(before: list[str], cue: _Cue) -> list[str]:
    """The cue without the lines that ended the one before, or the words that it has added to."""
    lines = cue.lines
    if before and lines[:-1] == before[:-1] and lines and lines[-1].startswith(f"{before[-1]} "):
        return [lines[-1][len(before[-1]) + 1 :]]
    for size in range(min(len(before), max(1, len(lines) - 1), _MOST_LINES), 0, -1):
        if lines[:size] == before[-size:]:
            return lines[size:]
    return lines
