"""What is known of the nine UCI sets beforehand: columns, published settings and scores."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict

from configs.errors import InputError, suggestion

__all__: list[str] = []


class Entry(BaseModel):
    """One set of sets.yaml. Its file holds the features, the target, then the unused columns."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    upstream: str
    sha256: str
    rows: int
    splits: int = 20
    features: list[str]
    target: str
    unused: list[str] = []
    threshold: float
    clusters: list[list[str]]
    expert: list[list[str]] | None = None


@cache
def read_yaml(name: str) -> dict[str, Any]:
    return yaml.safe_load(files(__name__).joinpath(f"{name}.yaml").read_text(encoding="utf-8"))


def set_names() -> list[str]:
    return list(read_yaml("sets"))


def entry(name: str) -> Entry:
    if name not in set_names():
        raise InputError(f"There is no UCI set named {name!r}. {suggestion(name, set_names())}")
    return Entry(**read_yaml("sets")[name])


def paper_settings(name: str) -> dict[str, Any]:
    """What was published for this set alone, to lay over the `paper` preset."""
    return {section: sets[name] for section, sets in read_yaml("paper").items() if name in sets}
