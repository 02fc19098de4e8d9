"""SRT and WebVTT. Speakers are named by `<v Name>` or by `Name:`."""

import html
import re
from pathlib import Path

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import Passage, transcript_of
from features.speech.transcripts.transcript import Transcript

SUFFIXES = (".vtt", ".srt")
RANK = 4

_VOICE = re.compile(r"<v(?:\.[^\s>]*+)?\s++([^>]*+)>")
_TAG = re.compile(r"<[^<>]*+>")
_LANGUAGE = re.compile(r"\AWEBVTT.*(?:\n.+)*?\nLanguage:(.*)")


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    import pysubs2

    cues = pysubs2.SSAFile.from_string(text, format_=path.suffix[1:].lower(), keep_html_tags=True)
    if not cues and text.strip() != "WEBVTT":
        raise InputError(f"{path} has no timed cues. If it is plain text, end its name in .txt.")
    passages, speaker = [], ""
    for cue in cues:
        # pysubs2 takes the notes and cue names that follow a blank line for part of the cue.
        for line in cue.text.partition(r"\N\N")[0].replace("<v", r"\N<v").split(r"\N"):
            speaker = html.unescape(voice[1]) if (voice := _VOICE.match(line)) else speaker
            passages.append(
                Passage(speaker, (cue.start, cue.end), html.unescape(_TAG.sub("", line)))
            )
    stated = _LANGUAGE.match(text)
    return transcript_of(passages, language.given(stated[1] if stated else ""))
