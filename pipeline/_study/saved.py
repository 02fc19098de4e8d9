"""The small JSON files that a command keeps in model/, for `predict` to read."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from configs.errors import InputError

_Content = TypeVar("_Content")


def read_saved(path: Path, kind: type[_Content], absent: _Content) -> _Content:
    """A model saved from Python has none of them, and one from an earlier release lacks some."""
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes()) if path.exists() else absent
    except ValidationError:
        raise InputError(
            f"{path} is damaged. Restore it from a copy, or train the model again."
        ) from None
