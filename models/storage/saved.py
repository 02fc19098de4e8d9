"""What a model folder holds."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Arrays
from models.backend import float32, register_layers
from models.network import Network
from models.registry import estimators


class Saved(NamedTuple):
    estimator: str  # its class's name
    description: dict[str, Any]
    networks: dict[str, Network]  # "network", and any "trunk" that the user gave
    arrays: Arrays


def fingerprint(sources: Mapping[str, list[str]], weights: Iterable[np.ndarray]) -> str:
    """Tells a model from all others, so that a monitor's state is never used with the wrong one."""
    content = b"".join(sorted(part.tobytes() for part in weights))
    return hashlib.sha256(json.dumps(sources).encode() + content).hexdigest()


@float32()
def load_keras(file: Path, compile: bool = False) -> Any:
    import keras

    register_layers()
    estimators()  # whose files may register layers of their own
    return keras.saving.load_model(file, compile=compile, safe_mode=True)
