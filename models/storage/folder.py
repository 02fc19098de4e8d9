"""A saved model: a folder of JSON and arrays. Loading it unpickles and runs nothing."""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from configs.errors import InputError
from features.files import atomic_folder, digest, recover, writing
from models.arrays import prefixed, section
from models.network import KerasNetwork, Network
from models.registry import estimators
from models.storage.saved import Saved, load_keras

FORMAT_VERSION = 3
_DESCRIPTION, _NETWORK, _ARRAYS = "estimator.json", "network.json", "arrays.npz"
_CURE = "Restore the folder from a copy, or train the model again."


def write_model(folder: str | os.PathLike[str], saved: Saved) -> None:
    """Write all of it, or nothing."""
    estimator, description, networks, arrays = saved
    with atomic_folder(folder, "model") as draft, writing(folder):
        for name, network in networks.items():
            if isinstance(network, KerasNetwork):
                network.keras.save(draft / f"{name}.keras")
            else:
                (draft / _NETWORK).write_text(json.dumps(network.config), encoding="utf-8")
                arrays = arrays | prefixed("network", network.weights)
        np.savez_compressed(draft / _ARRAYS, allow_pickle=False, **arrays)
        content = {
            "format_version": FORMAT_VERSION,
            "estimator": estimator,
            "sha256": {file.name: digest(file) for file in sorted(draft.iterdir())},
            "description": to_jsonable_python(description, fallback=lambda array: array.tolist()),
        }
        text = json.dumps(content | {"checksum": _checksum(content)}, indent=1)
        (draft / _DESCRIPTION).write_text(text, encoding="utf-8")


def load(path: str | os.PathLike[str], sources: Mapping[str, Any] | None = None) -> Any:
    """The estimator that `save` wrote to this folder, or that a run folder holds.

    Given a `.keras` file, the Keras model in it, with our layers and losses known to Keras.
    Given a monitor's folder, that monitor.

    Args:
        sources: By name, any sources of your own kinds. No code is saved, so they come again.
    """
    recover(Path(path).expanduser())
    if Path(path).suffix == ".keras" and Path(path).is_file():
        if not zipfile.is_zipfile(path):
            raise InputError(f"{path} is cut short, or is no Keras file. Restore it from a copy.")
        if (
            Path(path).stem in ("ensemble", "graph")
            and (Path(path).parent / _DESCRIPTION).is_file()
        ):
            raise InputError(f"{path} is one part of a saved model. Load its folder instead.")
        return load_keras(Path(path), compile=True)
    if (Path(path).expanduser() / "monitor.json").is_file():
        return load(Path(path) / "model", sources)._restore_monitor(path)
    folder, content = inspect_model(path)
    try:
        saved = _read(folder, content)
        if saved.estimator not in estimators():
            raise ValueError(f"there is no estimator {saved.estimator!r}")
        return estimators()[saved.estimator]._restore(saved, sources or {})
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, OSError) as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(f"The model in {folder} cannot be rebuilt ({cause}). {_CURE}") from error


def inspect_model(path: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """A model's own folder and its JSON, checked whole."""
    given = Path(path).expanduser()
    folder = next((f for f in (given, given / "model") if (f / _DESCRIPTION).is_file()), None)
    if folder is None:
        fault = f"holds no saved model (no {_DESCRIPTION})" if given.exists() else "does not exist"
        raise InputError(f"{given} {fault}. Give a run folder, or one written by `save`.")
    file = folder / _DESCRIPTION
    try:
        content = json.loads(file.read_bytes())
        version = content["format_version"]
        newer = version > FORMAT_VERSION
        digests = {} if newer else dict(content["sha256"])
        is_whole = newer or (
            "estimator" in content and {"schema", "inputs"} & {*content["description"]}
        )
        is_edited = not is_whole or content.get("checksum") not in (None, _checksum(content))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{file} is damaged. {_CURE}") from error
    if newer:
        raise InputError(
            f"{file} has format version {version}, and this deepsplit reads up to "
            f"{FORMAT_VERSION}. Upgrade deepsplit to a newer release."
        )
    if is_edited:
        raise InputError(f"{file} is damaged: it was changed after it was saved. {_CURE}")
    for name, expected in digests.items():
        part = folder / Path(name).name
        if part.name != name or not part.is_file():
            raise InputError(f"{part} is missing. {_CURE}")
        if digest(part) != expected:
            raise InputError(f"{part} is damaged: it differs from what was saved. {_CURE}")
    return folder, content


def _read(folder: Path, content: dict[str, Any]) -> Saved:
    with np.load(folder / _ARRAYS, allow_pickle=False) as stored:
        saved = Saved(content["estimator"], content["description"], {}, dict(stored))
    files = [folder / name for name in content["sha256"] if name.endswith(".keras")]
    if content["format_version"] < FORMAT_VERSION:
        from models.storage.migrations import migrated

        return migrated(saved, {file.stem: file for file in files})
    saved.networks.update({file.stem: KerasNetwork(load_keras(file)) for file in files})
    if _NETWORK in content["sha256"]:
        config = json.loads((folder / _NETWORK).read_bytes())
        saved.networks["network"] = Network(config, section("network", saved.arrays))
    return saved


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, so that an editor's indentation or line ends change nothing."""
    rest = {key: value for key, value in content.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()
