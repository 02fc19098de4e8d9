"""Writing files and folders so that they appear whole or not at all, and checked downloads."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from configs.errors import InputError, listing

CONTENTS = "contents.json"
"""Lists what we wrote into a folder, so that nothing else in it is ever deleted."""

DOWNLOAD_CURE = "Try again, or fetch the data yourself and pass its folder as --data."

_DRAFT = ".deepsplit-draft-"


def explain(error: OSError) -> str:
    """The cause of an operating system error, and its cure where there is a usual one."""
    cause = error.strerror or str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause}. Free some space or write to another disk."
    return f"{cause}. Check the path and its permissions."


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns a failure to read into an `InputError` that names `path`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: it does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"Cannot read {path}: it is a folder. Give a file.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {explain(error)}") from error


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns a failure to write into an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {explain(error)}") from error


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write to, which becomes `path` only if the block succeeds."""
    with writing(path):
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a file. Give a file's name.")
        with _draft_beside(target, wait=True) as draft:
            yield draft / target.name
            _flush(draft / target.name)
            (draft / target.name).replace(target)


@contextmanager
def atomic_folder(path: str | os.PathLike[str], kind: str) -> Iterator[Path]:
    """Yields an empty folder to fill, which becomes `path` only if the block succeeds.

    `path` must be new, empty, or an earlier folder of this `kind` ("run", "model"). That is
    checked on entry, before any work is spent. Files that a user added to it are kept.
    """
    with ExitStack() as stack:
        with writing(path):
            target = Path(os.path.realpath(path))
            _check_replaceable(target, kind)
            draft = stack.enter_context(_draft_beside(target, wait=False))
            fresh = draft / "new"
            fresh.mkdir()
        try:
            yield fresh
        except InputError as error:
            if str(fresh) not in str(error):
                raise
            raise InputError(str(error).replace(str(fresh), str(path))) from error
        except OSError as error:
            if error.filename is not None and draft not in Path(str(error.filename)).parents:
                raise  # about one of the caller's other files
            raise InputError(f"Cannot write {path}: {explain(error)}") from error
        with writing(path):
            _check_replaceable(target, kind)
            _seal(fresh, kind)
            if target.exists():
                _carry_over(target, fresh, written_by_us(target, kind))
                shutil.copymode(target, fresh)
                target.rename(draft / "old")
            fresh.rename(target)


def recover(path: str | os.PathLike[str]) -> None:
    """Puts back a folder that a killed `atomic_folder` had moved away and not yet replaced."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if not target.exists() and (_draft_of(target) / "old").exists():
        with writing(path), _draft_beside(target, wait=True):
            pass


def written_by_us(folder: Path, kind: str) -> set[str]:
    """Relative paths of everything `atomic_folder` put in `folder`; empty if it is not ours."""
    try:
        contents = json.loads((folder / CONTENTS).read_text(encoding="utf-8"))
        return {CONTENTS, *contents["files"]} if contents["deepsplit"] == kind else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def download_folder() -> Path:
    """Where public data sets are kept: `deepsplit` under `XDG_CACHE_HOME` or `~/.cache`."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deepsplit"


def digest(path: Path) -> str:
    """The SHA-256 of a file's content, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(url: str, path: Path, sha256: str | None = None) -> Path:
    """Makes `path` hold this file, fetching it only if it is absent or has another digest."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, sha256, path.name, path.parent))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot download {url} ({error}). {DOWNLOAD_CURE}") from error


def _check_replaceable(target: Path, kind: str) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{target} is a file. Choose a new or empty folder for the {kind}.")
    names = sorted(entry.name for entry in target.iterdir())
    if names and not written_by_us(target, kind):
        raise InputError(
            f"{target} holds {listing(names[:3])} and is not an earlier {kind}, so it was left "
            "alone. Choose a new or empty folder."
        )
    if target == Path.cwd() or os.path.ismount(target):
        raise InputError(
            f"{target} is the current folder or a mount point, so it cannot be replaced in one "
            f"step. Choose a folder inside it, such as {target / kind}."
        )
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _draft_of(target: Path) -> Path:
    return target.with_name(_DRAFT + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16])


@contextmanager
def _draft_beside(target: Path, wait: bool) -> Iterator[Path]:
    """A hidden scratch folder on the target's disk, which one writer has at a time."""
    draft = _draft_of(target)
    lock = draft.with_suffix(".lock")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(blocking=wait)
    except Timeout:
        raise InputError(
            f"{target} is in use by another run. Wait for it to end, or choose another folder."
        ) from None
    with held:
        try:
            _discard(draft, target)  # what a killed writer left
            draft.mkdir()
            yield draft
        finally:
            _discard(draft, target)
            with suppress(OSError):  # on Windows, filelock deletes it
                lock.unlink()


def _discard(draft: Path, target: Path) -> None:
    if (draft / "old").exists() and not target.exists():  # stopped between the two renames
        (draft / "old").rename(target)
    shutil.rmtree(draft, ignore_errors=True)


def _flush(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())


def _seal(folder: Path, kind: str) -> None:
    entries = sorted(folder.rglob("*"))
    files = [entry.relative_to(folder).as_posix() for entry in entries]
    (folder / CONTENTS).write_text(
        json.dumps({"deepsplit": kind, "files": files}, indent=1), encoding="utf-8"
    )
    for entry in [*entries, folder / CONTENTS]:
        if entry.is_file():
            _flush(entry)


def _carry_over(old: Path, new: Path, ours: set[str], prefix: str = "") -> None:
    """Gives `new` whatever in `old` is not ours, leaving `old` as it is."""
    for entry in old.iterdir():
        is_folder = entry.is_dir() and not entry.is_symlink()
        if prefix + entry.name in ours:
            if is_folder:
                _carry_over(entry, new / entry.name, ours, f"{prefix}{entry.name}/")
            continue
        new.mkdir(parents=True, exist_ok=True)
        kept = new / entry.name
        while os.path.lexists(kept):
            kept = kept.with_name(f"kept-{kept.name}")
        if is_folder:
            shutil.copytree(entry, kept, symlinks=True, copy_function=_link)
        else:
            _link(entry, kept)


def _link(source: str | Path, copy: str | Path) -> None:
    try:
        os.link(source, copy, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(source, copy, follow_symlinks=False)
