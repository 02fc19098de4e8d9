"""Finds a pretrained model's files, and loads it without running any code that came with it."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from configs.errors import InputError
from features.files import digest

WHISPER = "openai/whisper-small"
SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SETTINGS = ["*.json", "*.txt", "*.model", "README.md"]
# One copy of the weights, in the order that transformers prefers. A .bin is read as tensors only.
_WEIGHTS = (
    "model.safetensors",
    "model-*-of-*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*-of-*.bin",
)
_DENSE_LAYERS = ("*_Dense/model.safetensors", "*_Dense/pytorch_model.bin")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_PINNED = re.compile(r"(.+)@([0-9a-f]{12,64})")
_LOADING = threading.RLock()
_T = TypeVar("_T")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str  # the hub's commit, or a digest of a folder's files

    def settings(self, file: str = "config.json") -> dict[str, Any]:
        return dict(self.json(file) or {})

    def json(self, file: str) -> Any:
        """None if the model has no such file."""
        return _read_json(self.folder / file)

    @property
    def pinned(self) -> str:
        """The name by which a saved model finds these very files again."""
        return f"{self.name}@{self.revision}"

    @property
    def label(self) -> str:
        """For outputs, which should not tell where on a disk the model lay."""
        name = self.folder.name if Path(self.name).is_absolute() else self.name
        return f"{name}@{self.revision[:12]}"

    def load(self, loader: Any, unused: Collection[str] = (), **options: Any) -> Any:
        """`loader` is a class of `transformers`. A network goes to the GPU if there is one.

        Only the `unused` parts of a network may lack weights, which would be drawn at random.
        """
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        is_network = hasattr(loader, "from_config") or issubclass(loader, torch.nn.Module)
        options |= {"output_loading_info": True, "dtype": torch.float32} if is_network else {}
        try:
            loaded = loader.from_pretrained(
                self.folder, local_files_only=True, trust_remote_code=False, **options
            )
        except Exception as error:  # safetensors and tokenizers raise the bare class
            raise InputError(
                f"The model {self.name!r} cannot be loaded ({_gist(error)}). Choose one that "
                "`transformers` supports with no code of its own, or fetch it again."
            ) from error
        # Without its files, a tokenizer is made with no words, and all texts come out alike.
        if hasattr(loaded, "get_vocab") and len(loaded) <= len(loaded.added_tokens_decoder):
            raise InputError(
                f"The model {self.name!r} lacks its tokenizer. Add its base model's tokenizer.json."
            )
        if not is_network:
            return loaded
        network, found = loaded
        if lacking := sorted(k for k in found["missing_keys"] if not {*k.split(".")} & {*unused}):
            raise InputError(
                f"The model {self.name!r} lacks {len(lacking)} of its weights, such as "
                f"{lacking[0]}, and would give random values. Fetch it again, or choose another."
            )
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return network.to(device).eval().requires_grad_(False)


def once(make: Callable[..., _T]) -> Callable[..., _T]:
    """Caches by arguments, so that threads which start together load a model a single time."""
    cached = cache(make)

    def locked(*arguments: Any) -> _T:
        with _LOADING:
            return cached(*arguments)

    return locked


def find_checkpoint(name: str, check: Callable[[dict[str, Any]], None]) -> Checkpoint:
    """A folder, else the local copy of a hub's model, else a download. `name` may be `pinned`.

    `check` is shown config.json first, so a model of the wrong kind is refused before its weights
    are fetched.
    """
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "Pretrained models need PyTorch and transformers. In deepsplit's checkout, add them "
            'with: pip install ".[pretrained]"'
        )
    pinned = None if Path(name).expanduser().is_dir() else _PINNED.fullmatch(str(name))
    name, wanted = pinned.groups() if pinned else (str(name), "")
    folder = Path(name).expanduser()
    if folder.is_dir():
        name = str(folder := folder.absolute())  # so that it is found from any working folder
    else:
        folder = _fetched(name, wanted, check)
    weights = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    if not weights or not (config := _read_json(folder / "config.json")):
        raise InputError(f"{folder} holds no model: it needs config.json and model.safetensors.")
    check(config)
    revision = folder.name
    if not _COMMIT.fullmatch(revision):  # a label shows the start, which is the weights' alone
        settings = sorted([*folder.glob("*.json"), *folder.glob("[0-9]_*/*.*")])
        revision = _digest(weights) + _digest(settings)
    if not revision.startswith(wanted):
        raise InputError(
            f"The pretrained model in {name} has changed since training, so it would give other "
            f"features. Put back its revision {wanted[:12]}, or train again."
        )
    return Checkpoint(name, folder, revision)


def require_language(name: str, spoken: Collection[str], known: Collection[str]) -> None:
    if lacking := sorted(set(spoken).difference(known)):
        raise InputError(
            f"The model {name!r} does not know the language {lacking[0]!r}. Choose a multilingual "
            "model, or correct --language."
        )


def _fetched(name: str, revision: str, check: Callable[[dict[str, Any]], None]) -> Path:
    """The network is used only if the hub's own list of files shows that one is not here."""
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        if revision and not _COMMIT.fullmatch(revision):
            revision = _whole_commit(name, revision)
        with suppress(errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError):
            get_cached_repo_tree(name, revision=revision or None)
            return _snapshot(name, revision, check, local_files_only=True)
        return _snapshot(name, revision, check, local_files_only=False)
    except InputError:
        raise
    except Exception as error:  # the hub's, or those of whichever HTTP library it uses
        at = f", at its revision {revision[:12]}," if revision else ""
        raise InputError(
            f"The model {name!r}{at} is no folder, and could not be fetched ({_gist(error)}). "
            "Check its name and the network, or give a folder that holds it."
        ) from error


def _whole_commit(name: str, start: str) -> str:
    """The hub knows a commit by its first digits, but its mirrors may not."""
    from huggingface_hub import HfApi, constants

    local = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    if snapshot := next(local.glob(f"snapshots/{start}*"), None):
        return snapshot.name
    newest = HfApi().model_info(name).sha or ""
    return newest if newest.startswith(start) else start


def _snapshot(
    name: str, revision: str, check: Callable[[dict[str, Any]], None], local_files_only: bool
) -> Path:
    from huggingface_hub import snapshot_download

    fetch = partial(snapshot_download, name, local_files_only=local_files_only)
    folder = Path(fetch(revision=revision or None, allow_patterns=_SETTINGS))
    check(_read_json(folder / "config.json") or {})
    for copies in (_WEIGHTS, _DENSE_LAYERS * any(folder.glob("*_Dense"))):
        for pattern in copies:
            fetch(revision=folder.name, allow_patterns=[pattern, "config.json"])
            if any(folder.glob(pattern)):
                break
    return folder


def _digest(files: list[Path]) -> str:
    return hashlib.sha256("".join(map(digest, files)).encode()).hexdigest()[:32]


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        raise InputError(f"{path} is damaged. Fetch the model again.") from error


def _gist(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:150]
