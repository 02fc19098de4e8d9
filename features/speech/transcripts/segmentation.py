"""Who speaks from when to when: a diariser's RTTM file, or a table like ADReSSo's."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from configs.errors import InputError, listing
from features.names import fold, label
from features.speech.transcripts.turns import PARTICIPANT, Turn
from features.tables.reader import read_table
from features.text import read_text

MAX_BYTES = 50_000_000

_LATEST = 10**10  # milliseconds
_LONGEST_HEADER = 1000  # bytes

_Row = tuple[float, float, str]
"""Begin and end in milliseconds, and the speaker."""


def read_segmentation(
    path: Path, participant: str | None = None, recording: str = ""
) -> tuple[Turn, ...]:
    """The turns in order of time, by the file's own labels in upper case; `participant` is `PAR`.

    `recording` is the id to look for in an RTTM file of several recordings.
    """
    rows = _rttm_rows(path, recording) if path.suffix.lower() == ".rttm" else _table_rows(path)
    codes = {fold(participant): PARTICIPANT} if participant else {}
    return tuple(
        Turn(
            codes.get(fold(speaker), label(speaker).upper()),
            (round(begin), round(end)) if end > begin else None,
        )
        for begin, end, speaker in sorted(rows)
    )


def rttm_text(recording: str, turns: Iterable[Turn]) -> str:
    """Spaces part RTTM's fields, so those in a name become underscores."""
    return "".join(
        f"SPEAKER {_field(recording)} 1 {turn.span[0] / 1000:.3f} "
        f"{(turn.span[1] - turn.span[0]) / 1000:.3f} <NA> <NA> {_field(turn.speaker)} <NA> <NA>\n"
        for turn in turns
        if turn.span
    )


def _field(name: str) -> str:
    return "_".join(name.split()) or "<NA>"


def _rttm_rows(path: Path, recording: str) -> list[_Row]:
    by_id: dict[str, list[_Row]] = defaultdict(list)
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        kind, *fields = line.split() or [";;"]
        if kind.upper() != "SPEAKER" and (kind.startswith((";", "#")) or "<NA>" in fields):
            continue  # a comment, or a record of another type
        try:
            name, _, onset, duration, _, _, speaker, *_ = fields
            begin, length = (1000 * float(each.replace(",", ".")) for each in (onset, duration))
            if kind.upper() != "SPEAKER" or not 0 <= begin <= begin + length < _LATEST:
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number} is not RTTM. Write the start and the duration in seconds, "
                "like: SPEAKER a1 1 2.150 1.370 <NA> <NA> PAR <NA> <NA>"
            ) from None
        by_id[name].append((begin, begin + length, speaker))
    if len(by_id) < 2:
        return next(iter(by_id.values()), [])
    if own := by_id.get(_field(recording)) or by_id.get(_field(path.stem)):
        return own
    raise InputError(
        f"{path} is about several recordings, and none is {recording or path.stem!r}. Correct "
        f"the ids in its second column.\nThey are {listing(by_id)}."
    )


def _table_rows(path: Path) -> list[_Row]:
    with suppress(InputError):  # ADReSSo has files with no rows
        if len(read_text(path, _LONGEST_HEADER).strip().splitlines()) < 2:
            return []
    table = read_table(path)
    begins, ends = table["begin"].numbers(), table["end"].numbers()
    sound = (begins >= 0) & (ends >= begins) & (ends < _LATEST)
    if not sound.all():
        raise InputError(
            f"{path}, row {sound.idxmin()}: 'begin' and 'end' must be milliseconds from the start "
            "of the recording, in that order. Correct the row or remove it."
        )
    return list(zip(begins, ends, table["speaker"].text(), strict=True))
