"""A monitor's folder: monitor.json, state.npz, and the model."""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from configs.errors import InputError
from features.files import atomic_folder
from models.storage.folder import FORMAT_VERSION

DESCRIPTION, _ARRAYS = "monitor.json", "state.npz"

_CURE = "Restore the folder from a copy, or start a new monitor."


def replacing(path: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Locks `path`, and yields the folder that will replace it if all goes well."""
    return atomic_folder(Path(path).expanduser(), "monitor")


def write_state(
    folder: Path, model: Any, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    model.save(folder / "model")
    np.savez_compressed(folder / _ARRAYS, allow_pickle=False, **arrays)
    content = {
        "format_version": FORMAT_VERSION,
        "model": model.fingerprint_,
        "settings": settings,
        "sha256": _checksum(folder, settings),
    }
    (folder / DESCRIPTION).write_text(json.dumps(content, indent=1), encoding="utf-8")


def read_state(folder: Path, model: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The settings and arrays, if they are whole and belong to this model."""
    folder = folder.expanduser()
    try:
        content = json.loads((folder / DESCRIPTION).read_bytes())
        version = content["format_version"]
        if version <= FORMAT_VERSION:
            settings, followed = content["settings"], content["model"]
            if content["sha256"] != _checksum(folder, settings):
                raise ValueError("the checksum differs")
            with np.load(folder / _ARRAYS, allow_pickle=False) as stored:
                arrays = dict(stored)
    except (OSError, ValueError, TypeError, KeyError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The monitor's state in {folder} is damaged: {DESCRIPTION} or {_ARRAYS} differs "
            f"from what was saved. {_CURE}"
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder / DESCRIPTION} has format version {version}, and this deepsplit reads up to "
            f"{FORMAT_VERSION}. Upgrade deepsplit to a newer release."
        )
    if followed != model.fingerprint_:
        raise InputError(
            f"The state in {folder} belongs to another model, and was left as it is. "
            "Use it with its own model, or choose a new folder for this one's state."
        )
    return settings, _from_format_2(arrays) if version == 2 else arrays


def _from_format_2(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The state has since gained the last wild label, and each column's count of empty rows."""
    columns = len(arrays["normal.centre"])
    return arrays | {
        "learnt": np.append(arrays["learnt"], 0.0),
        "watch": np.append(arrays["watch"], np.zeros(columns)),
    }


def _checksum(folder: Path, settings: Mapping[str, Any]) -> str:
    content = json.dumps(settings, sort_keys=True).encode() + (folder / _ARRAYS).read_bytes()
    return hashlib.sha256(content).hexdigest()
