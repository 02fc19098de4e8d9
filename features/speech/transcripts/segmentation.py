"""ADReSSo's segmentation: a table of who speaks from when to when, in milliseconds."""

from contextlib import suppress
from pathlib import Path

from configs.errors import InputError
from features.speech.transcripts.turns import PARTICIPANT, Turn
from features.tables.reader import read_table
from features.text import read_text

_LATEST = 10**10
_LONGEST_HEADER = 1000  # bytes


def read_segmentation(path: Path, participant: str | None = None) -> tuple[Turn, ...]:
    """The turns in order of time. The release has files with no rows, and those give none."""
    with suppress(InputError):
        if len(read_text(path, _LONGEST_HEADER).strip().splitlines()) < 2:
            return ()
    table = read_table(path)
    begins, ends = table["begin"].numbers(), table["end"].numbers()
    sound = (begins >= 0) & (ends >= begins) & (ends < _LATEST)
    if not sound.all():
        raise InputError(
            f"{path}, row {sound.idxmin()}: 'begin' and 'end' must be milliseconds from the start "
            "of the recording, in that order. Correct the row or remove it."
        )
    rows = sorted(zip(begins, ends, table["speaker"].text(), strict=True))
    codes = {participant.upper(): PARTICIPANT} if participant else {}
    return tuple(
        Turn(
            codes.get(speaker.upper(), speaker.upper()),
            (round(begin), round(end)) if end > begin else None,
        )
        for begin, end, speaker in rows
    )
