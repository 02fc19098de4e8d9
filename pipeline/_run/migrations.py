"""All that the commands do for config files and run folders of formats 1 and 2."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_DIGEST_LENGTH = 16


def upgrade_config(command: str, version: int, options: dict[str, Any]) -> None:
    """Makes an earlier run's options, all of which are text, mean what they meant then."""
    if command in ("predict", "monitor") and options.get("set_aside") == "false":
        options["set_aside"] = None  # as the model was made
    if command in ("adress", "tabular"):
        options.setdefault("unified", "true")
    if command == "adress" and version == 1 and options.get("sources") == []:
        options["sources"] = ["paper"]


def old_roles(model_folder: Path) -> dict[str, Any]:
    """A table's --group was kept in table.json."""
    return {"person": _content(model_folder / "table.json").get("group")}


def old_trained_on(model_folder: Path, kind: str, values: pd.Series) -> np.ndarray:
    """Which "names" or "fingerprints" are among those that used to be kept in model/ itself."""
    import numpy as np
    import pandas as pd

    from features.cache import CacheEntry
    from features.names import fold

    speech = _content(model_folder / "speech.json")
    if digests := speech.get("study", speech).get("trained_on"):
        if kind == "names":
            values = values.map(lambda name: _sha256(f"participant {fold(name)}"))
        return values.map(lambda digest: digest[:_DIGEST_LENGTH]).isin(digests).to_numpy()
    if kind == "names" and (groups := CacheEntry(model_folder / "groups.npz").read()):
        return np.isin(pd.util.hash_array(values.map(fold).to_numpy(object)), groups["hashes"])
    return np.zeros(len(values), bool)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _content(path: Path) -> dict[str, Any]:
    """The reader of the data has refused a damaged file already."""
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
