"""Real rows for `export` to check on. They stand beside model/, so sharing a model omits them."""

from pathlib import Path
from typing import Any

import numpy as np

from configs.errors import warn
from features.cache import CacheEntry
from features.files import digest
from models.export import CheckRows

CHECK_ROWS = "check.npz"

_MOST_ROWS = 1_000


def save_check_rows(run_folder: Path, model: Any, X: Any, y: Any = None) -> None:
    """Keeps a sample of these rows, preferably test rows, for the model saved in `model/`."""
    inputs, targets = CheckRows.of(model, X, y, _MOST_ROWS)
    arrays: dict[str, Any] = {f"input_{i}": values for i, values in enumerate(inputs.values())}
    arrays |= {} if targets is None else {"targets": np.array(targets.tolist())}
    arrays |= {"names": np.array(list(inputs)), "model": _identity(run_folder / "model")}
    CacheEntry(run_folder / CHECK_ROWS).write(arrays)


def read_check_rows(model_folder: Path) -> CheckRows | None:
    path = model_folder.absolute().parent / CHECK_ROWS
    if not path.is_file():
        return None
    if (stored := CacheEntry(path).read()).get("model") == _identity(model_folder):
        inputs = {name: stored[f"input_{i}"] for i, name in enumerate(stored["names"].tolist())}
        return CheckRows(inputs, stored.get("targets"))
    message = f"{path} is damaged or from another model, so only invented rows were checked."
    warn(message)
    return None


def _identity(model_folder: Path) -> str:
    return digest(model_folder / "estimator.json")
