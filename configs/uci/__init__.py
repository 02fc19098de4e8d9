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
    checksum: str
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


def paper_settings(name: str, method: str = "deep_split") -> dict[str, Any]:
    """What was published for this set alone, to lay over the `paper` preset."""
    own = {
        section: dict(sets[name]) for section, sets in read_yaml("paper").items() if name in sets
    }
    if method in ("deep_ensemble", "depc"):  # at Table 8's 0.1, a deep ensemble diverges on boston
        del own["training"]["learning_rate"]
    return own


class Published(BaseModel):
    """Scores as printed, such as "2.53 ± 0.15". `clusters` holds the NLL of each."""

    rmse: str | None = None
    nll: str | None = None
    clusters: list[str] = []


def published(name: str, method: str, members: int = 5, sources: str = "auto") -> Published:
    """What the deep split paper prints for this very experiment; empty if it has no such row."""
    tables = read_yaml("published")
    if method == "deep_split" and sources == "auto":
        return Published(**tables["members"][name].get(members, {}))
    if members != 5:
        return Published()
    if method in ("deep_split", "depc", "aepc"):
        return Published(**tables["per_cluster"].get(sources, {}).get(name, {}).get(method, {}))
    rmse, nll = tables["scores"][name].get(method, (None, None))
    return Published(rmse=rmse, nll=nll)


def record(name: str) -> dict[str, float]:
    """The best `rmse` and `nll` that we know to have been published on the set."""
    return read_yaml("published")["records"][name]
