"""Plain text, with or without `Name:` before what each person says."""

import re
from pathlib import Path

from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import Passage, transcript_of
from features.speech.transcripts.formats import chat
from features.speech.transcripts.transcript import Transcript

SUFFIXES = (".txt", ".text")
RANK = 9

_CHAT = re.compile(r"\s*+(?:@UTF8|@Begin|\*\w{1,7}:)")


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    if _CHAT.match(text):  # as Notepad saves it
        return chat.parse(path, text, language)
    return transcript_of([Passage("", None, line) for line in text.split("\n")], language.given())
