"""The folder of transcripts that we write, and that people then correct.

Each file's stamp says which audio it was made from and how, and holds a digest of the text as
written. So a correction is told from the recogniser's own work, and is never replaced.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from configs.errors import InputError
from features.files import atomic_file
from features.speech.migrations import old_stamps, old_transcripts
from features.speech.recording import Recording
from features.speech.transcripts.reading import MAX_BYTES
from features.text import read_text

_STAMP = re.compile(r"@Comment:\s*Made from (\w{12})(?:, by (\w{12}), as (\w{12}))?\.")
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.')
_LONGEST_NAME = 60


class Stamp(NamedTuple):
    audio: str
    """The start of its digest. Format 2 mixed the settings into it, and has no `settings`."""
    settings: str | None
    is_corrected: bool

    def is_of_other_audio(self, recording: Recording) -> bool:
        return self.settings is not None and not recording.digest.startswith(self.audio)


def stamp_of(path: Path) -> Stamp | None:
    """None for a file that is not ours."""
    text = read_text(path, MAX_BYTES) if path.suffix.lower() == ".cha" else ""
    if not (found := _STAMP.search(text)):
        return None
    return Stamp(found[1], found[2], short_digest(_STAMP.sub("", text).split()) != found[3])


def file_stem(name: str) -> str:
    """An id as any file system takes it."""
    return _UNSAFE.sub("_", name)[:_LONGEST_NAME].strip() or "_"


def short_digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


@dataclass
class TranscriptFolder:
    path: Path
    _taken: set[str] = field(default_factory=set)

    def find(self, recording: Recording, revision: str) -> tuple[Path, Stamp | None]:
        """The recording's file, with its stamp if it is there already.

        That is `<id>.cha`, unless other audio with the same id has that name.
        """
        stem = file_stem(recording.id)
        plain, marked = (
            self.path / f"{stem}{end}.cha" for end in ("", f".{recording.digest[:12]}")
        )
        unknown = []
        for path in filter(Path.exists, (plain, marked, *old_transcripts(self.path, recording))):
            stamp = stamp_of(path)
            if stamp and stamp.settings and not stamp.is_of_other_audio(recording):
                return path, stamp
            if stamp and not stamp.settings and stamp.audio in old_stamps(recording, revision):
                return path, stamp
            unknown += [] if stamp and stamp.settings else [path]
        if unknown:
            raise InputError(
                f"{unknown[0]} does not show that it was made from {recording.audio}. If it was, "
                "put it beside the audio or list it in a manifest. If not, move it away."
            )
        return marked if plain.exists() or plain.name.casefold() in self._taken else plain, None

    def claim(self, recording: Recording, revision: str) -> tuple[Path, Stamp | None]:
        """As `find`, but no later recording is given the same name."""
        path, stamp = self.find(recording, revision)
        self._taken.add(path.name.casefold())
        return path, stamp

    def write(self, path: Path, text: str, recording: Recording, settings: str) -> None:
        stamp = (
            f"Made from {recording.digest[:12]}, by {settings}, as {short_digest(text.split())}."
        )
        headers, media, rest = text.partition("\n@Media:")
        name, _, rest = rest.partition("\n")
        with atomic_file(path) as draft:
            draft.write_text(
                f"{headers}{media}{name}\n@Comment:\t{stamp}\n{rest}", encoding="utf-8"
            )
