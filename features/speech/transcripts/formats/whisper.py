"""Whisper's JSON, as OpenAI's program, WhisperX, whisper.cpp and their relatives write it."""

import json
import re
from difflib import SequenceMatcher
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any

from configs.errors import InputError
from features.names import fold
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.times import milliseconds
from features.speech.transcripts.transcript import NAME_THEM, LayoutError, Passage, Transcript
from features.speech.transcripts.turns import Span

SUFFIXES = (".json",)
RANK = 3
IS_SHARED = True

_LISTS = ("speakers", "segments", "chunks", "transcription")  # the first says most
_SPEAKER_KEY = re.compile(r"(?i)speaker_?(id|label|name)?|spk|role")
_SOME_SPEAKER = re.compile(r'(?i)"speaker[a-z_]{0,20}"\s*+:\s*+(true|"[^"]|\d|\{|\[\s*+[^]])')


def recognises(text: str) -> bool:
    return bool(re.match(r'\s*+(?:\[\s*+)?\{\s*+"', text))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    try:
        content = json.loads(text)
        content = {"segments": content} if isinstance(content, list) else content
        lists = [content[key] for key in _LISTS if isinstance(content.get(key), list)]
        worded = (
            each for each in lists if each and isinstance(each[0], dict) and "text" in each[0]
        )
        segments = next(
            worded, [] if lists and not any(lists) and "text" not in content else [content]
        )
        passages = [passage for segment in segments for passage in _passages(segment)]
        stated = str(content.get("language") or content.get("result", {}).get("language") or "")
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno} is not valid JSON. Correct it.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(
            f"{path} is not Whisper's JSON, which has 'segments' that each have a 'text'. "
            "Export it as WebVTT or SRT, or save the words as plain text."
        ) from None
    if not any(passage.speaker for passage in passages) and _SOME_SPEAKER.search(text):
        raise LayoutError(f"has its speakers in a layout that deepsplit cannot read. {NAME_THEM}")
    names = _filled([passage.speaker for passage in passages])
    passages = [each._replace(speaker=name) for each, name in zip(passages, names, strict=True)]
    return transcript_of(passages, language.given(stated), recogniser="Whisper")


def _passages(segment: dict[str, Any]) -> list[Passage]:
    """A segment in which the speaker changes is cut there, unless a person has renamed it."""
    whole = Passage(_speaker(segment), _span(segment), segment["text"].strip())
    words = [word for word in segment.get("words") or () if isinstance(word, dict)]
    names = _filled([_speaker(word) for word in words])
    if not any(names) or (whole.speaker and (len(set(names)) < 2 or whole.speaker not in names)):
        return [whole]
    starts = _starts([str(w.get("word") or w.get("text") or "").strip() for w in words], whole.text)
    runs = [list(run) for _, run in groupby(range(len(words)), names.__getitem__)]
    cuts = pairwise([0, *(starts[run[0]] for run in runs[1:]), len(whole.text)])
    passages = []
    for run, (start, end) in zip(runs, cuts, strict=True):
        spans = [span for at in run if (span := _span(words[at]))]  # numerals are not aligned
        span = (spans[0][0], spans[-1][1]) if spans else None
        passages.append(Passage(names[run[0]], span, whole.text[start:end]))
    return passages


def _starts(words: list[str], text: str) -> list[int]:
    """Where each word begins in the text, which a person may have corrected since."""
    if "".join(words) == "".join(text.split()):
        places = [at for at, character in enumerate(f"{text}.") if not character.isspace()]
        return [places[at] for at in accumulate(map(len, words[:-1]), initial=0)]
    places = [*(token.start() for token in re.finditer(r"\S+", text)), len(text)]
    old, new = ([re.sub(r"\W", "", fold(w)) for w in each] for each in (words, text.split()))
    return [
        places[min(first + step, last)]
        for _, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        for step in range(end - start)
    ]


def _speaker(part: dict[str, Any]) -> str:
    named = (who for key, who in part.items() if who is not None and _SPEAKER_KEY.fullmatch(key))
    who = next(named, "")
    return str(who.get("name") or who["id"]) if isinstance(who, dict) else str(who)


def _span(part: dict[str, Any]) -> Span | None:
    if "offsets" in part:
        return milliseconds(part["offsets"]["from"] / 1000, part["offsets"]["to"] / 1000)
    if "duration" in part and "start" in part and "end" not in part:
        return milliseconds(part["start"], part["start"] + part["duration"])
    return milliseconds(*part.get("timestamp") or (part.get("start"), part.get("end")))


def _filled(names: list[str]) -> list[str]:
    """A diariser leaves some parts unnamed. They go to the speaker before, or else the first."""
    last = next(filter(None, names), "")
    return [last := name or last for name in names]
