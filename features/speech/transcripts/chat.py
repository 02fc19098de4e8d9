"""Reads CHAT, TalkBank's transcript format, in its current and its older coding."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from configs.errors import InputError
from features.files import explain
from features.speech.transcripts.tokens import Token, tokenise
from features.speech.transcripts.turns import PARTICIPANT, Span, Turn
from features.tables.encodings import detect_encoding

MAX_BYTES = 5_000_000
"""An hour of talk with all its dependent tiers takes about a fifth of this."""

_NEWLINE = re.compile(r"\r\n?|\n")
_HARD_SPACE = re.compile("[\u00a0\u202f\u3000]")
_MAIN_TIER = re.compile(r"\*([^\s:]{1,7}) ?:")
_ANY_TIER = re.compile(r"[*%][^\s:]++:(?:\s|$)|@[A-Z]")
_BULLET = re.compile("\x15([^\x15]*+)\x15")
_PASTED_BULLET = re.compile(r"•(\d++_\d++)•")  # as an editor displays it
_TIMES = re.compile(r'(?:%(?:snd|mov):"[^"]*+"_)?(\d{1,10})_(\d{1,10})-?')


@dataclass(frozen=True)
class Utterance(Turn):
    tokens: tuple[Token, ...]


@dataclass(frozen=True)
class Person:
    """An `@ID` header, as written. It holds labels, so no feature may be made from it."""

    age: str = ""
    sex: str = ""
    group: str = ""
    education: str = ""  # where DementiaBank keeps the MMSE


@dataclass(frozen=True)
class Transcript:
    utterances: tuple[Utterance, ...]
    body: tuple[str, ...]  # the lines of the main and dependent tiers as written: no headers
    participant: Person
    latin1: bool = False


def read_chat(path: Path) -> Transcript:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {explain(error)}") from error
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB for a transcript. "
            "Keep one interview to a file."
        )
    return parse_chat(content, str(path))


def parse_chat(content: bytes, name: str = "transcript") -> Transcript:
    text, latin1 = _decode(content, name)
    utterances, body, participant = [], [], Person()
    for number, lines in _tiers(text, name):
        tier = " ".join(lines)
        if tier.startswith("@"):
            participant = _participant(tier) or participant
            continue
        body += lines
        if tier.startswith("*"):
            try:
                utterances.append(_utterance(tier))
            except InputError as error:
                raise InputError(f"{name}, line {number}: {error}") from None
    return Transcript(tuple(utterances), tuple(body), participant, latin1)


def _decode(content: bytes, name: str) -> tuple[str, bool]:
    """The text, and whether it had to be read as Latin-1."""
    try:
        text, latin1 = content.decode(detect_encoding(content[:4096])), False
    except UnicodeDecodeError:
        text, latin1 = content.removeprefix(codecs.BOM_UTF8).decode("latin-1"), True
    if "\0" in text:
        raise InputError(f"{name} is not a text file. Save the transcript as UTF-8.")
    # Word processors turn three dots into one character (0x85 in Windows-1252), and harden spaces.
    text = _HARD_SPACE.sub(" ", text.replace("\x85" if latin1 else "…", "..."))
    return _PASTED_BULLET.sub("\x15\\1\x15", text.replace("\ufeff", "").rstrip("\x1a")), latin1


def _tiers(text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each header or tier with its continuation lines, and the number of its first line."""
    first = 0
    lines: list[str] = []
    for number, line in enumerate(_NEWLINE.split(text), 1):
        if not (content := line.strip()):
            continue
        # An editor may have put spaces for the tab, or indented a line that continues nothing.
        if line[0].isspace() and lines and not _ANY_TIER.match(content):
            lines.append(f"\t{content}")
        elif content[0] in "@*%":
            if lines:
                yield first, lines
            first, lines = number, [content]
        else:
            raise InputError(
                f"{name}, line {number}: a CHAT line starts with '@', '*' or '%', or with a tab "
                "if it continues the line above. Indent it or remove it."
            )
    if lines:
        yield first, lines


def _participant(header: str) -> Person | None:
    label, _, value = header.partition(":")
    fields = [field.strip() for field in value.split("|")] + [""] * 9
    if label.strip().upper() != "@ID" or fields[2].upper() != PARTICIPANT:
        return None
    return Person(age=fields[3], sex=fields[4], group=fields[5], education=fields[8])


def _utterance(tier: str) -> Utterance:
    if not (match := _MAIN_TIER.match(tier)):
        raise InputError("the speaker is unclear. Write '*', a code such as PAR, and a colon.")
    text = tier[match.end() :]
    if text.count("\x15") % 2:
        raise InputError("a time bullet is not closed. Complete it or remove it.")
    return Utterance(match[1].upper(), _span(text), tokenise(_BULLET.sub(" ", text)))


def _span(text: str) -> Span | None:
    """From the first bullet's start to the last one's end. Picture bullets hold no time."""
    times = [found for mark in _BULLET.findall(text) if (found := _TIMES.fullmatch(mark.strip()))]
    if not times:
        return None
    start, end = int(times[0][1]), int(times[-1][2])
    return (start, end) if end > start else None
