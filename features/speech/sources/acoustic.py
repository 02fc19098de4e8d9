"""The 6,373 ComParE 2013 functionals, from openSMILE."""

import atexit
import math
import os
import shutil
import tempfile
import threading
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.speech.recording import Recording
from features.speech.source import SpeechSource, library_versions

PIECE_SECONDS = 600
"""A longer recording gives the mean over equal pieces: openSMILE would take 3 GB for an hour."""

_STARTING = threading.Lock()


class Acoustic(SpeechSource):
    name = "acoustic"
    description = "6,373 openSMILE measures of the sound, reduced to their principal components."
    needs = ("audio",)
    rank, is_usual = 2, True
    version = 1

    def measure(self, recording: Recording) -> pd.Series:
        return pd.Series(functionals(recording.samples, recording.rate), _names())

    def made_with(self) -> dict[str, str]:
        return library_versions("opensmile") | {"openSMILE's feature set": "IS13 (ComParE 2013)"}


def functionals(samples: np.ndarray, rate: int) -> np.ndarray:
    """`samples` is one channel of floats, as `read_sound` gives it. Threads run in parallel."""
    pieces = np.array_split(samples, math.ceil(len(samples) / rate / PIECE_SECONDS))
    return np.stack([_smile()(piece, rate).ravel() for piece in pieces]).mean(axis=0)


@cache
def _names() -> pd.Index:
    return pd.Index(_smile().feature_names)


def _smile() -> Any:
    with _STARTING:
        return _start()


@cache
def _start() -> Any:
    import opensmile

    root = _ascii_folder(Path(opensmile.__file__).resolve().parent / "core" / "config")

    class Smile(opensmile.Smile):
        default_config_root = str(root)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Could not determine a version")  # of this subclass
        # IS13 is ComParE 2013. ComParE_2016 has the same names, and other values.
        return Smile(opensmile.FeatureSet.IS13, opensmile.FeatureLevel.Functionals)


def _ascii_folder(folder: Path) -> Path:
    """openSMILE opens only ASCII paths, so elsewhere it reads a temporary copy of its settings."""
    if str(folder).isascii():
        return folder
    for parent in (tempfile.gettempdir(), "/tmp", "/var/tmp", os.environ.get("PUBLIC")):
        if parent and parent.isascii():
            with suppress(OSError):
                copy = tempfile.mkdtemp(prefix="deepsplit-opensmile-", dir=parent)
                atexit.register(shutil.rmtree, copy, ignore_errors=True)
                return Path(shutil.copytree(folder, copy, dirs_exist_ok=True))
    raise InputError(
        f"openSMILE cannot read its settings from {folder}, because the path is not ASCII. "
        "Set TMPDIR to a writable folder whose path is."
    )
