"""One walk through the data folder, past whatever archives and file managers leave in it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from configs.errors import InputError
from features.files import explain, written_by_us
from features.names import fold
from features.speech.corpora.corpus import RECORDING_SUFFIXES
from features.speech.transcripts.reading import SHARED_SUFFIXES
from features.tables.reader import TABLE_SUFFIXES

MAX_ENTRIES = 500_000

_ARCHIVES = (".zip", ".tgz", ".tar", ".gz", ".7z")
_MAYBE_TRANSCRIPTS = (".txt", *SHARED_SUFFIXES)
_LITTER = (".", "~$", "__macosx", "$recycle.bin")
_CHUNKS = re.compile(r"normali[sz]edaudiochunks")


@dataclass
class Tree:
    """The files under a folder, by kind and in a fixed order."""

    recordings: list[Path] = field(default_factory=list)  # audio and transcripts
    tables: list[Path] = field(default_factory=list)
    archives: list[Path] = field(default_factory=list)
    texts: list[Path] = field(default_factory=list)  # transcripts, labels or anything else
    rttms: list[Path] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)  # why each unreadable folder is so


def squash(name: str) -> str:
    """A file's or folder's name as its letters and digits alone, in lower case."""
    return re.sub(r"[\W_]+", "", fold(name))


def scan(root: Path) -> Tree:
    tree = Tree()
    kinds = {
        **dict.fromkeys(RECORDING_SUFFIXES, tree.recordings),
        **dict.fromkeys((*TABLE_SUFFIXES, ".dat", ""), tree.tables),
        **dict.fromkeys(_ARCHIVES, tree.archives),
        **dict.fromkeys(_MAYBE_TRANSCRIPTS, tree.texts),
        ".rttm": tree.rttms,
    }
    entries = 0
    routes: dict[Path, set[str]] = {}  # the real folders on the way down to each one

    def closed(error: OSError) -> None:
        tree.closed.append(f"{error.filename} cannot be opened: {explain(error)}")

    for place, folders, names in os.walk(root, onerror=closed, followlinks=True):
        folder = Path(place)
        above, real = routes.get(folder.parent, set()), os.path.realpath(folder)
        if real in above or written_by_us(folder, "run"):
            folders.clear()  # a link that leads in a circle, or an earlier run's output
            continue
        routes[folder] = above | {real}
        if (entries := entries + len(folders) + len(names)) > MAX_ENTRIES:
            raise InputError(
                f"{root} holds over {MAX_ENTRIES:,} files, the limit. Give the corpus's own folder."
            )
        folders[:] = sorted(
            name for name in folders if not _is_litter(name) and not _CHUNKS.match(squash(name))
        )
        for path in (folder / name for name in sorted(names) if not _is_litter(name)):
            # A broken link is kept, so that it is reported. Reading a pipe would never end.
            if (kind := kinds.get(path.suffix.lower())) is not None and (
                path.is_file() or not path.exists()
            ):
                kind.append(path)
    return tree


def _is_litter(name: str) -> bool:
    return name.lower().startswith(_LITTER)
