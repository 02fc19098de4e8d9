"""Finds a pretrained model's files, and loads it without running any code that came with it."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from configs.errors import InputError
from features.files import digest

WHISPER = "openai/whisper-small"
SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SETTINGS = ["*.json", "*.txt", "*.model", "README.md"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # the second is read as tensors only
_COMMIT = re.compile(r"[0-9a-f]{40}")
_LOADING = threading.RLock()
_T = TypeVar("_T")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str  # the hub's commit, or a digest of a folder's weights

    def settings(self, file: str = "config.json") -> dict[str, Any]:
        return _read_settings(self.folder / file)

    @property
    def label(self) -> str:
        """For outputs, which should not tell where on a disk the model lay."""
        name = self.folder.name if Path(self.name).is_dir() else self.name
        return f"{name}@{self.revision[:12]}"

    def load(self, loader: Any, **options: Any) -> Any:
        """`loader` is a class of `transformers`. A network goes to the GPU if there is one."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            loaded = loader.from_pretrained(
                self.folder, local_files_only=True, trust_remote_code=False, **options
            )
        except Exception as error:  # safetensors and tokenizers raise the bare class
            raise InputError(
                f"The model {self.name!r} cannot be loaded ({_gist(error)}). Choose one that "
                "`transformers` supports with no code of its own, or fetch it again."
            ) from error
        if not isinstance(loaded, torch.nn.Module):
            return loaded
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return loaded.to(device, torch.float32).eval().requires_grad_(False)


def once(make: Callable[[str], _T]) -> Callable[[str], _T]:
    """Caches by a model's name, so that threads which start together load it a single time."""
    cached = cache(make)

    def locked(name: str) -> _T:
        with _LOADING:
            return cached(name)

    return locked


def find_checkpoint(name: str, check: Callable[[dict[str, Any]], None]) -> Checkpoint:
    """A folder, else the local copy of a hub's model, else a download.

    `check` is shown config.json first, so a model of the wrong kind is refused before its weights
    are fetched.
    """
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "Pretrained models need PyTorch and transformers. In deepsplit's checkout, add them "
            'with: pip install ".[pretrained]"'
        )
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _fetched(name, check)
    if not (weights := _weights(folder)) or not (folder / "config.json").is_file():
        raise InputError(f"{folder} holds no model: it needs config.json and model.safetensors.")
    check(_read_settings(folder / "config.json"))
    if _COMMIT.fullmatch(folder.name):
        return Checkpoint(name, folder, folder.name)
    return Checkpoint(
        name, folder, hashlib.sha256("".join(map(digest, weights)).encode()).hexdigest()
    )


def require_language(name: str, spoken: Collection[str], known: Collection[str]) -> None:
    if lacking := sorted(set(spoken).difference(known)):
        raise InputError(
            f"The model {name!r} does not know the language {lacking[0]!r}. Choose a multilingual "
            "model, or correct --language."
        )


def _fetched(name: str, check: Callable[[dict[str, Any]], None]) -> Path:
    import huggingface_hub as hub

    try:
        config = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _weights(Path(config).parent):
            return Path(config).parent
        check(_read_settings(Path(hub.hf_hub_download(name, "config.json"))))
        # The weights come last, so that a folder which has them is whole.
        for patterns in (_SETTINGS, *_WEIGHTS):
            folder = Path(hub.snapshot_download(name, allow_patterns=patterns))
            if _weights(folder):
                break
    except InputError:
        raise
    except Exception as error:  # the hub's, or those of whichever HTTP library it uses
        raise InputError(
            f"The model {name!r} is no folder, and could not be fetched ({_gist(error)}). Check "
            "its name and the network, or give a folder that holds it."
        ) from error
    return folder


def _weights(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), [])


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Fetch the model again.") from error


def _gist(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:150]
