"""Whisper's JSON, as OpenAI's program, WhisperX, whisper.cpp and `transformers` write it."""

import json
from pathlib import Path
from typing import Any

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import Passage, milliseconds, transcript_of
from features.speech.transcripts.transcript import Transcript

SUFFIXES = (".json",)
RANK = 3


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    try:
        content = json.loads(text)
        lists = (content[key] for key in ("segments", "chunks", "transcription") if key in content)
        passages = [_passage(segment) for segment in next(lists, None) or [content]]
        stated = str(content.get("language") or content.get("result", {}).get("language") or "")
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(
            f"{path} is not Whisper's JSON, which has 'segments' that each have a 'text'. "
            "Export it again, or save the words as plain text."
        ) from None
    speaker = ""
    for position, passage in enumerate(passages):  # a diariser leaves some segments unnamed
        speaker = passage.speaker or speaker or next((p.speaker for p in passages if p.speaker), "")
        passages[position] = passage._replace(speaker=speaker)
        if not speaker:
            break
    return transcript_of(passages, language.given(stated), recogniser="Whisper")


def _passage(segment: dict[str, Any]) -> Passage:
    if "offsets" in segment:
        span = milliseconds(segment["offsets"]["from"] / 1000, segment["offsets"]["to"] / 1000)
    else:
        span = milliseconds(*segment.get("timestamp") or (segment.get("start"), segment.get("end")))
    said = "" if segment.get("segments") == [] else segment["text"].strip()
    return Passage(str(segment.get("speaker") or ""), span, said)
