"""Reads CHAT, TalkBank's transcript format, in its current and its older coding."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import as_typed
from features.speech.transcripts.tokens import tokenise
from features.speech.transcripts.transcript import Person, Transcript, Utterance
from features.speech.transcripts.turns import Span

SUFFIXES = (".cha",)
RANK = 0

_RECOGNISER = re.compile(r"^Transcribed automatically by ([^;\n]+);", re.MULTILINE)
_CONFIDENCE = re.compile(r"\b(\w{1,40})=(-?\d{1,9}\.\d+)")
_NEWLINE = re.compile(r"\r\n?|\n")
_MAIN_TIER = re.compile(r"\*([^\s:]{1,7}) ?:")
_ANY_TIER = re.compile(r"[*%][^\s:]++:(?:\s|$)|@[A-Z]")
_BULLET = re.compile("\x15([^\x15]*+)\x15")
_PASTED_BULLET = re.compile(r"•(\d++_\d++)•")  # as an editor displays it
_TIMES = re.compile(r'(?:%(?:snd|mov):"[^"]*+"_)?(\d{1,10})_(\d{1,10})-?')


def recognises(text: str) -> bool:
    return bool(re.match(r"\s*+(?:@[A-Z]|\*\w{1,7}:(?!\*))", text))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    utterances, body = [], []
    headers: dict[str, list[str]] = defaultdict(list)
    for number, lines in _tiers(_restored(text), path):
        tier = " ".join(lines)
        if tier.startswith("@"):
            label, _, value = tier.partition(":")
            headers[label.strip().upper()].append(value.strip())
            continue
        body += lines
        if tier.startswith("*"):
            try:
                utterances.append(_utterance(tier))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    ids = [[part.strip() for part in value.split("|")] + [""] * 9 for value in headers["@ID"]]
    aliases: dict[str, tuple[str, ...]] = {fields[2].upper(): (fields[7],) for fields in ids}
    for code, *names in filter(None, map(str.split, ",".join(headers["@PARTICIPANTS"]).split(","))):
        aliases[code.upper()] = (*aliases.get(code.upper(), ()), *names)
    stated = [*headers["@LANGUAGES"], *(fields[0] for fields in ids), ""][0]
    comments = "\n".join(headers["@COMMENT"])
    recogniser = _RECOGNISER.search(comments)
    return Transcript(
        tuple(utterances),
        tuple(body),
        language.given(stated),
        aliases,
        {f[2].upper(): Person(age=f[3], sex=f[4], group=f[5], education=f[8]) for f in ids},
        recogniser[1] if recogniser else "",
        {name: float(value) for name, value in _CONFIDENCE.findall(comments) if recogniser},
    )


def recogniser_comments(recogniser: str, confidence: Mapping[str, float]) -> list[str]:
    """The headers by which `parse` knows a machine's transcript."""
    measures = " ".join(f"{name}={value:.4f}" for name, value in confidence.items())
    return [f"@Comment:\tTranscribed automatically by {recogniser}; {measures}".rstrip()]


def _restored(text: str) -> str:
    """Word processors turn three dots into one character, and show a bullet as a dot."""
    text = as_typed(re.sub("[…\x85]", "...", text))
    return _PASTED_BULLET.sub("\x15\\1\x15", text.rstrip("\x1a"))


def _tiers(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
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
                f"{path}, line {number}: a CHAT line starts with '@', '*' or '%', or with a tab "
                "if it continues the line above. Indent it or remove it."
            )
    if lines:
        yield first, lines


def _utterance(tier: str) -> Utterance:
    if not (match := _MAIN_TIER.match(tier)):
        raise InputError("the speaker is unclear. Write '*', a code such as PAR, and a colon.")
    text = tier[match.end() :]
    if text.count("\x15") % 2:
        raise InputError("a time bullet is not closed. Complete it or remove it.")
    return Utterance(match[1].upper(), _span(text), tokens=tokenise(_BULLET.sub(" ", text)))


def _span(text: str) -> Span | None:
    """From the first bullet's start to the last one's end. Picture bullets hold no time."""
    times = [found for mark in _BULLET.findall(text) if (found := _TIMES.fullmatch(mark.strip()))]
    if not times:
        return None
    start, end = int(times[0][1]), int(times[-1][2])
    return (start, end) if end > start else None
