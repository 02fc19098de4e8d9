"""The HTML that noScribe saves by default. Each segment is a link named ts_START_END_SPEAKER."""

import html
import re
from pathlib import Path

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.transcript import Passage, Transcript

SUFFIXES = (".html", ".htm")
RANK = 5
IS_SHARED = True

_SEGMENT = re.compile(r"""<a\s[^<>]*?=["']ts_(\d{1,10})_(\d{1,10})_?([^"']*+)["'][^<>]*+>""")
_TAG = re.compile(r"<[^<>]*+>|\[\d\d:\d\d:\d\d\]")  # and the times that it shows
_BREAK = re.compile(r"<(?:/p|br)\b[^<>]*+>")


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    _, *parts = _SEGMENT.split(text)
    if not parts:
        raise InputError(f"{path} is a web page, but not noScribe's. Save it as plain text.")
    # The labels in the text are read, since the editor leaves a link's speaker when they change.
    passages = [
        Passage("", (int(start), int(end)), html.unescape(_TAG.sub("", line)))
        for start, end, markup in zip(parts[::4], parts[1::4], parts[3::4], strict=True)
        for line in _BREAK.split(markup)
    ]
    return transcript_of(passages, language.given())
