"""Arrays kept between runs. An entry holds numbers only, under a name that is a hash."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.errors import InputError, warn
from features.files import atomic_file
from features.source import Source

_FORMAT_VERSION = 3


@dataclass(frozen=True)
class CacheEntry:
    """It appears whole or not at all, so runs can share a folder without locks."""

    path: Path

    @classmethod
    def locate(cls, folder: Path, *determinants: object) -> Self:
        """`determinants` is everything that the values depend on, in a form that JSON takes."""
        key = hashlib.sha256(json.dumps(determinants).encode()).hexdigest()
        return cls(folder / key[:2] / f"{key}.npz")

    def read(self) -> dict[str, np.ndarray]:
        """Empty if the entry is absent or damaged, which the archive's checksums reveal."""
        try:
            with np.load(self.path, allow_pickle=False) as arrays:
                return {} if arrays.zip.testzip() else dict(arrays)
        except Exception:  # a damaged archive raises whatever zipfile, zlib or a parser does
            return {}

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        with atomic_file(self.path) as draft:
            np.savez(draft, allow_pickle=False, **arrays)


class FeatureCache:
    """Sources' measurements, under a hash of all that decides them. It holds no word.

    With no folder it lasts as long as the process, so that a notebook's folds measure once.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._writable = folder, True
        self._names: dict[str, pd.Index] = {}

    def read(self, source: Source, row: Any) -> tuple[bool, Any]:
        """Whether it was measured before, and the measurement, which may be None."""
        entry = self._entry_for(source, row)
        if not (arrays := entry.read() if entry else {}):
            return False, None
        if "names" not in arrays:
            return True, arrays.get("values")
        key = str(arrays["names"])
        if key not in self._names:
            if not (stored := self._entry(key).read()):
                return False, None
            self._names[key] = pd.Index(stored["names"].tobytes().decode().split("\0"))
        return True, pd.Series(arrays["values"], self._names[key])

    def write(self, source: Source, row: Any, measured: Any) -> None:
        """Keeps an array, a Series of numbers or None. Anything else is measured every time."""
        if not (entry := self._entry_for(source, row)):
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

    def _entry_for(self, source: Source, row: Any) -> CacheEntry | None:
        if source.version is None or (key := source.cache_key(row)) is None:
            return None
        maker = [type(source).__qualname__, source.kind or source.name, str(source.version)]
        return self._entry(maker, dict(source.made_with()), key)

    def _entry(self, *determinants: object) -> CacheEntry:
        folder = self._folder or process_folder() / "measurements"
        return CacheEntry.locate(folder, _FORMAT_VERSION, *determinants)

    def _write(self, entry: CacheEntry, arrays: Mapping[str, np.ndarray]) -> None:
        """A full disk should cost the next run time, and not this one its result."""
        try:
            if self._writable:
                entry.write(arrays)
        except InputError as error:
            self._writable = False
            warn(f"Features are not being cached. {error}")


def process_folder() -> Path:
    """A folder that only this user can read, deleted when the process ends."""
    return Path(_temporary().name)


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="deepsplit-")
