"""Arrays kept between runs. An entry holds numbers only, under a name that is a hash."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from features.files import atomic_file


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
                return dict(arrays)
        except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
            return {}

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        with atomic_file(self.path) as draft:
            np.savez(draft, allow_pickle=False, **arrays)
