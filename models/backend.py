"""Keras, which only training and export need, and its global settings, which a user may change."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from configs.errors import InputError

_WITH_LAYERS = (
    "networks.split",
    "networks.anchored",
    "heads.numbers.outputs",
    "heads.classes.outputs",
    "divergent.trunk",
    "storage.old_layers",
)


def keras_backend() -> str:
    """The backend that Keras has, or will take from the environment."""
    if keras := sys.modules.get("keras"):
        return keras.backend.backend()
    return os.environ.get("KERAS_BACKEND") or "tensorflow"


def require_tensorflow() -> None:
    if (backend := keras_backend()) != "tensorflow":
        raise InputError(
            f"deepsplit runs on TensorFlow, but Keras's backend is {backend!r}. Set "
            "KERAS_BACKEND=tensorflow before Keras is imported."
        )


def is_keras_model(value: Any) -> bool:
    return "keras" in sys.modules and isinstance(value, sys.modules["keras"].Model)


def register_layers() -> None:
    """Tells Keras of every layer and loss that a saved file may name."""
    require_tensorflow()
    for module in _WITH_LAYERS:
        import_module(f"models.{module}")


@contextmanager
def float32() -> Iterator[None]:
    """Our layers and exports are float32, whatever precision the user's own models have."""
    require_tensorflow()
    from keras import config

    floatx, policy = config.floatx(), config.dtype_policy()
    config.set_floatx("float32")
    config.set_dtype_policy("float32")
    try:
        yield
    finally:
        config.set_floatx(floatx)
        config.set_dtype_policy(policy)
