"""quality.csv, speakers/, features/ and reliability.csv."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evaluation.reliability import reliability_table
from features.speech.extraction import Extraction
from features.speech.recording import Recording
from features.speech.source import TaskSource
from features.speech.speakers.voices import ALL
from features.speech.transcript_folder import file_stem
from features.speech.transcripts.segmentation import rttm_text
from features.speech.transcripts.turns import PARTICIPANT, Turn, participant_spans
from pipeline._run import Run

NOISY_DB = 10
"""Under this signal to noise, a recording is reported."""

_CLEAN_DB, _NOISIER_DB = 20, 15  # and so is one under the first, and this far below the median
_NOISY = "The speech is not far above the noise. Check the microphone and the room."


def write_quality(run: Run, extraction: Extraction) -> pd.DataFrame:
    """quality.csv, which it returns, and an RTTM file wherever we told the voices apart."""
    remarks: dict[str, list[str]] = {each.id: [] for each in extraction.recordings}
    for remark, subjects in extraction.problems.notes.items():
        for name in remarks.keys() & subjects:
            remarks[name].append(remark)
    quality = pd.DataFrame(_quality(each, remarks[each.id]) for each in extraction.recordings)
    decibels = quality["snr_db"]
    least = np.clip(np.median(decibels.dropna().tolist() or 0) - _NOISIER_DB, NOISY_DB, _CLEAN_DB)
    quality.loc[decibels < least, "problem"] = (quality["problem"] + f" {_NOISY}").str.strip()
    run.write_csv("quality.csv", quality)
    taken: set[str] = set()
    for row, each in enumerate(extraction.recordings, 1):
        if each.voices:
            stem = file_stem(each.id)
            stem = f"{stem}.{row}" if stem.casefold() in taken else stem
            taken.add(stem.casefold())
            (path := run.folder / "speakers" / f"{stem}.rttm").parent.mkdir(exist_ok=True)
            path.write_text(rttm_text(each.id, each.voices), encoding="utf-8")
    return quality


def write_features(
    run: Run, fitted: Mapping[str, TaskSource], X: Mapping[str, Any], rows: pd.DataFrame
) -> pd.DataFrame:
    """A file for each source that is a table, and reliability.csv, which it returns.

    `X` has the features of these `rows` of the corpus.
    """
    flat = [name for name in fitted if isinstance(X.get(name), pd.DataFrame)]
    tables = {name: X[name].set_axis(rows.index) for name in flat}
    (run.folder / "features").mkdir()
    for name, table in tables.items():
        run.write_csv(f"features/{name}.csv", table.reset_index(allow_duplicates=True))
    repeated = {
        name: table
        for name, table in tables.items()
        if fitted[name].source.is_readable and not fitted[name].source.is_per_person
    }
    tasks = rows["task"].to_numpy(object) if "task" in rows else None
    reliability = reliability_table(repeated, rows["participant"].to_numpy(object), tasks)
    if len(reliability):
        run.write_csv("reliability.csv", reliability)
    return reliability


def _quality(each: Recording, remarks: Sequence[str]) -> dict[str, Any]:
    is_whole = each.voice == "all"
    turns, speaker = ((), ALL) if is_whole else (each.segments, each.speaker)
    others = [Turn(PARTICIPANT, turn.span) for turn in turns if not turn.by_participant]
    if any(turn.span for turn in turns):
        own, other = _seconds(turns), _seconds(others)
    else:
        own, other = (each.seconds, 0.0) if speaker and not others else (np.nan, np.nan)
    return {
        "id": each.id,
        "seconds": round(each.seconds, 2),
        "speaker": speaker,
        "chosen_by": ALL if is_whole else each.chosen_by,
        "participant_seconds": round(own, 2),
        "other_seconds": round(other, 2),
        "snr_db": round(each.checks.get("snr_db", np.nan), 1),
        "clipped": round(each.checks.get("clipped_share", np.nan), 4),
        "language": each.language if each.has("words") else "",
        "problem": " ".join(remarks),
    }


def _seconds(turns: Sequence[Turn]) -> float:
    return sum(end - start for start, end in participant_spans(turns)) / 1000
