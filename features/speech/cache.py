"""Measurements kept between runs, under a hash of all that decides them. It holds no word."""

import hashlib
import threading
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from features.cache import CacheEntry
from features.speech.recording import Recording
from features.speech.source import SpeechSource, library_versions

AUDIO_LIBRARIES = ("av", "soundfile", "librosa", "soxr")

_FORMAT_VERSION = 2
_MOST_IN_MEMORY = 2**28  # bytes
_Arrays = dict[str, np.ndarray]


class _Memory:
    """Stands in for a folder, so that the folds of a notebook's cross-validation measure once."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Path, _Arrays] = OrderedDict()
        self._size, self._lock = 0, threading.Lock()

    def read(self, entry: CacheEntry) -> _Arrays:
        return self._entries.get(entry.path, {})

    def write(self, entry: CacheEntry, arrays: _Arrays) -> None:
        with self._lock:
            self._size += _bytes(arrays) - _bytes(self._entries.pop(entry.path, {}))
            self._entries[entry.path] = arrays
            while self._size > _MOST_IN_MEMORY:
                self._size -= _bytes(self._entries.popitem(last=False)[1])


_MEMORY = _Memory()


class FeatureCache:
    """With no folder, it lasts as long as the process."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._writable = folder, True
        self._names: dict[str, pd.Index] = {}

    def read(self, source: SpeechSource, recording: Recording) -> tuple[bool, Any]:
        """Whether it was measured before, and the measurement, which may be None."""
        entry = self._entry_for(source, recording)
        if not (arrays := self._read(entry) if entry else {}):
            return False, None
        if "names" not in arrays:
            return True, arrays.get("values")
        key = str(arrays["names"])
        if key not in self._names:
            if not (stored := self._read(self._entry(key))):
                return False, None
            self._names[key] = pd.Index(stored["names"].tobytes().decode().split("\0"))
        return True, pd.Series(arrays["values"], self._names[key])

    def write(self, source: SpeechSource, recording: Recording, measured: Any) -> None:
        if not (entry := self._entry_for(source, recording)):
            return
        arrays = (
            {"missing": np.array(True)} if measured is None else {"values": np.asarray(measured)}
        )
        if "values" in arrays and arrays["values"].dtype.kind not in "fiub":
            return
        if isinstance(measured, pd.Series):  # thousands of names are kept once, not for each
            names = "\0".join(measured.index).encode()
            arrays["names"] = np.array(key := hashlib.sha256(names).hexdigest())
            if key not in self._names:
                self._write(self._entry(key), {"names": np.frombuffer(names, np.uint8)})
                self._names[key] = measured.index
        self._write(entry, arrays)

    def _entry_for(self, source: SpeechSource, recording: Recording) -> CacheEntry | None:
        if source.version is None or (key := source.cache_key(recording)) is None:
            return None
        libraries = library_versions(*AUDIO_LIBRARIES) if "audio" in source.needs else {}
        return self._entry(source.name, str(source.version), source.made_with(), libraries, key)

    def _entry(self, *determinants: object) -> CacheEntry:
        return CacheEntry.locate(self._folder or Path(), _FORMAT_VERSION, *determinants)

    def _read(self, entry: CacheEntry) -> _Arrays:
        return entry.read() if self._folder else _MEMORY.read(entry)

    def _write(self, entry: CacheEntry, arrays: _Arrays) -> None:
        """A full disk should cost the next run time, and not this one its result."""
        try:
            if not self._folder:
                _MEMORY.write(entry, arrays)
            elif self._writable:
                entry.write(arrays)
        except InputError as error:
            self._writable = False
            warnings.warn(f"Features are not being cached. {error}", InputWarning, stacklevel=2)


def _bytes(arrays: _Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())
