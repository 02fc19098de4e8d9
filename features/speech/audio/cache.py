"""Measurements kept between runs, under the audio's content and all that shapes them."""

import warnings
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import soundfile

from configs.errors import InputError, InputWarning
from features.cache import CacheEntry
from features.speech.audio.acoustic import functional_names
from features.speech.audio.measuring import Job, Measurement

FORMAT_VERSION = 1
"""Raise this with any change to what is measured in a recording, or how."""


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writable = True

    def read(self, digest: str, job: Job) -> dict[str, Measurement]:
        """Those of the job's sources that have been measured before."""
        found = {source: self._entry_for(digest, job, source).read() for source in job.spans}
        return {source: values for source, values in found.items() if values}

    def write(self, digest: str, job: Job, measured: dict[str, Measurement]) -> None:
        for source, values in measured.items():
            self._store(self._entry_for(digest, job, source), values)

    def functional_names(self) -> list[str]:
        """Kept too, so that a run with nothing to measure need not start openSMILE."""
        entry = self._entry("names")
        if not (stored := entry.read()):
            stored = {"names": np.array(functional_names(), dtype=bytes)}
            self._store(entry, stored)
        return stored["names"].astype(str).tolist()

    def _entry_for(self, digest: str, job: Job, source: str) -> CacheEntry:
        return self._entry(digest, job.rate, source, job.spans[source])

    def _entry(self, *determinants: object) -> CacheEntry:
        return CacheEntry.locate(self._folder, FORMAT_VERSION, _libraries(), *determinants)

    def _store(self, entry: CacheEntry, arrays: dict[str, np.ndarray]) -> None:
        """A full disk should cost the next run time, and not this one its result."""
        try:
            if self._writable:
                entry.write(arrays)
        except InputError as error:
            self._writable = False
            warnings.warn(f"Features are not being cached. {error}", InputWarning, stacklevel=2)


@cache
def _libraries() -> list[str]:
    return [soundfile.__libsndfile_version__, *map(_version, ("opensmile", "librosa", "soxr"))]


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # openSMILE may have been removed for its licence
        return ""
