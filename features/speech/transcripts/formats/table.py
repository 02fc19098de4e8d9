"""A row for each utterance: ELAN's and Praat's tab-delimited text, and Whisper's TSV and CSV."""

import csv
import re
from collections import defaultdict
from pathlib import Path

from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.labels import clean
from features.speech.transcripts.tiers import Tier, in_order, speech_tiers
from features.speech.transcripts.times import CLOCK, clock_time
from features.speech.transcripts.transcript import (
    NAME_THEM,
    LayoutError,
    Passage,
    Transcript,
    is_role,
)
from features.speech.transcripts.turns import Span

SUFFIXES = ()  # in a folder, tables are labels and segmentations
RANK = 6

_TIME = re.compile(rf"{CLOCK}|\d{{1,10}}(?:[.,]\d+)?")
_HEADERS = {
    "text": re.compile(r"(?i)text|transcript(ion)?|content|utterance|annotation|sentence|value"),
    "speaker": re.compile(r"(?i)speaker([ _]?(name|id|label))?|tier|name|who|role|participant"),
    "start": re.compile(r"(?i)(start|begin|onset|tmin)([ _-].*|time)?"),
    "end": re.compile(r"(?i)(end|stop|offset|tmax)([ _-].*|time)?"),
    "other": re.compile(r"(?i)duration.*|line|id|file.*|time.*|"),
}
_LONGEST_TITLE = 10  # lines


def recognises(text: str) -> bool:
    return bool(_rows(text))


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    said, people = _passages(_rows(text))
    if not said:
        raise LayoutError(f"is a table with no column of text. {NAME_THEM}")
    by_tier = defaultdict(list)
    for passage in said:
        by_tier[passage.speaker].append(passage)
    spoken = speech_tiers([Tier(name, own, people.get(name, "")) for name, own in by_tier.items()])
    passages, aliases = in_order(spoken)
    if len({passage.span for passage in said}) < 2:  # then the rows' order is all that there is
        names = {passage.speaker: tier.speaker for tier in spoken for passage in tier.passages}
        passages = [p._replace(speaker=names[p.speaker]) for p in said if p.speaker in names]
    return transcript_of(passages, language.given(), aliases=aliases)


def _passages(rows: list[list[str]]) -> tuple[list[Passage], dict[str, str]]:
    """Each under its tier's name, and each tier's participant."""
    header = rows.pop(0) if _is_header(rows[0]) else []
    columns = list(zip(*rows, strict=True))
    roles = [_role(name) for name in header] or _roles_by_content(columns)
    if "start" in roles and all(map(_TIME.fullmatch, columns[first := roles.index("start")])):
        rows.sort(key=lambda row: clock_time(row[first]))  # ELAN writes one tier after another
        columns = list(zip(*rows, strict=True))

    def cells(role: str, which: int = 0) -> list[str]:
        found = [list(column) for column, its in zip(columns, roles, strict=True) if its == role]
        return found[which] if found[which:] else [""] * len(rows)

    spans, names = _spans(cells("start"), cells("end")), list(map(clean, cells("speaker")))
    if not header and any(span and span[1] < span[0] for span in spans):  # those are durations
        spans = [span and (span[0], span[0] + span[1]) for span in spans]
    if "text" in roles:
        people = dict(zip(names, cells("speaker", 1), strict=True))
        return list(map(Passage, names, spans, cells("text"))), people
    tiers = [at for at, name in enumerate(header) if roles[at] == "" or is_role(name)]
    rows_with_spans = zip(rows, spans, strict=True)  # ELAN can give each tier a column
    return [Passage(header[at], span, row[at]) for row, span in rows_with_spans for at in tiers], {}


def _rows(text: str) -> list[list[str]]:
    """From a header on, or from where rows of tab-separated times begin; none for other text."""
    lines = [f"{line}\n" for line in text.split("\n") if line.strip() and line[:3] != "```"]
    for separator in "\t,;":
        quote = None if separator == "\t" else '"'
        try:
            cut = list(csv.reader(lines, delimiter=separator, quotechar=quote))
        except csv.Error:
            continue
        rows = [[cell.strip().strip('"') for cell in row] for row in cut]
        headers = [at for at, row in enumerate(rows[:-1][:_LONGEST_TITLE]) if _is_header(row)]
        timed = [at for at, row in enumerate(rows) if row[2:] and any(map(_TIME.fullmatch, row))]
        if not headers and (separator != "\t" or 2 * len(timed) <= len(rows)):
            continue
        rows = rows[(headers or timed)[0] :]
        width = len(rows[0])
        if any(any(row[width:]) or len(row) < 2 for row in rows):
            raise LayoutError(f"is a table whose rows differ in length. {NAME_THEM}")
        return [(row + [""] * width)[:width] for row in rows]
    return []


def _role(name: str) -> str:
    return next((role for role, pattern in _HEADERS.items() if pattern.fullmatch(name)), "")


def _is_header(row: list[str]) -> bool:
    roles = {_role(name) for name in row if len(name) < 40}
    return {"start", "end"} <= roles or ("text" in roles and bool({"start", "speaker"} & roles))


def _roles_by_content(columns: list[tuple[str, ...]]) -> list[str]:
    """ELAN writes the tier, its participant, the times in one or more forms, and then the text."""
    timed = [at for at, cells in enumerate(columns) if all(map(_TIME.fullmatch, cells))]
    others = [at for at in range(len(columns)) if at not in timed]
    roles = dict.fromkeys(others, "speaker")
    if later := [at for at in others if timed and at > timed[0]] or others:
        roles[max(later, key=lambda at: (len(set(columns[at])), at))] = "text"
    for first in timed:
        form = re.sub(r"\d+", "0", columns[first][-1])
        alike = [at for at in timed if at > first and re.sub(r"\d+", "0", columns[at][-1]) == form]
        if alike:
            roles |= {first: "start", alike[0]: "end"}
            break
    else:
        roles |= dict.fromkeys(timed[:1], "start")
    return [roles.get(at, "other") for at in range(len(columns))]


def _spans(starts: list[str], ends: list[str]) -> list[Span | None]:
    """Whole numbers are milliseconds, unless no utterance would last a tenth of a second."""
    spans = [
        (clock_time(start), clock_time(end))
        if _TIME.fullmatch(start) and _TIME.fullmatch(end)
        else None
        for start, end in zip(starts, ends, strict=True)
    ]
    is_whole = not any(re.search(r":|[.,]0*[1-9]", cell) for cell in [*starts, *ends])
    longest = max((span[1] - span[0] for span in spans if span), default=0)
    unit = 1000 if is_whole and longest >= 100_000 else 1
    return [span and (span[0] // unit, span[1] // unit) for span in spans]
