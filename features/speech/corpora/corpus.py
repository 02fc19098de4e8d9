"""A corpus: which files make up each recording, and where its labels may be."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from features.names import fold
from features.speech.audio.decoding import SUFFIXES as AUDIO_SUFFIXES
from features.speech.transcripts.reading import SUFFIXES as TRANSCRIPT_SUFFIXES

Split = Literal["train", "test"]
RECORDING_SUFFIXES = (*AUDIO_SUFFIXES, *TRANSCRIPT_SUFFIXES)
"""Best first, within the audio and within the transcripts."""


@dataclass(frozen=True)
class Files:
    """Those of one recording. Any may be absent."""

    id: str
    participant: str
    split: Split = "train"
    audio: Path | None = None
    transcript: Path | None = None
    segmentation: Path | None = None
    implied: dict[str, object] = field(default_factory=dict)
    """What its folder says of it, such as the diagnosis."""


@dataclass(frozen=True)
class Corpus:
    layout: str
    title: str
    root: Path
    recordings: tuple[Files, ...]
    own_tables: tuple[Path, ...] = ()
    """The release's metadata or the manifest: these must be readable, and have the last word."""
    other_tables: tuple[Path, ...] = ()
    """Any other file that could hold labels."""
    missing: tuple[str, ...] = ()
    """Codes that stand for a missing value in those tables."""
    person_column: str = ""
    """The column of those tables that says whose each recording is."""


def as_typed(name: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking an ID for a formula."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", name)


def id_key(name: str) -> str:
    """What the spellings of one ID share, in a table or as a file's name."""
    key = fold(as_typed(name))
    key = key.rpartition(".")[0].strip() if key.endswith(RECORDING_SUFFIXES) else key
    return key.removesuffix(".transcript")  # as Zoom names it
