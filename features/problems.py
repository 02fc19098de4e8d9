"""What is wrong with a corpus, gathered so that its owner hears all of it at once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from configs.errors import InputError, listing, warn

_MOST_NAMED = 3


@dataclass
class Problems:
    """Faults stop a run before it trains. Notes say what was skipped or taken with a caveat."""

    skip_bad: bool = False
    faults: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """From a remark to the IDs or files that it is about."""
    _bad_files: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    """From a fault, less its file's name, to the (recording, message) of each file with it."""

    def note(self, subject: object, remark: str) -> None:
        if str(subject) not in self.notes[remark][-1:]:
            self.notes[remark].append(str(subject))

    def bad_file(
        self, recording: str, message: str, path: Path | None = None, shared_by: str = ""
    ) -> None:
        """A fault in one recording's own file, which the others can do without.

        Faults that differ only in their `path`, or have one `shared_by`, are told once.
        Lines after the message's first may quote the file, so they never reach a note.
        """
        fault = message.partition("\n")[0]
        if self.skip_bad:
            self.note(recording, f"A file was left out: {fault}")
        else:
            self._bad_files[shared_by or fault.replace(str(path), "")].append((recording, message))

    @contextmanager
    def collecting(self, recording: str | None = None, path: Path | None = None) -> Iterator[None]:
        """Keeps an `InputError` for later, as a bad file if it is about one `recording`."""
        try:
            yield
        except InputError as error:
            if recording is None:
                self.faults.append(str(error))
            else:
                self.bad_file(recording, str(error), path)

    def stop_on_faults(self) -> None:
        faults = [*dict.fromkeys(self.faults), *map(_once, self._bad_files.values())]
        if not faults:
            return
        if len(faults) > 1:
            faults = [f"{len(faults)} faults:", *(f"- {fault}" for fault in faults)]
        if self._bad_files:
            faults.append("Or give --skip-bad to go on without the bad recordings and transcripts.")
        raise InputError("\n".join(faults))

    def warn(self) -> None:
        for remark, subjects in self.notes.items():
            warn(f"{listing(subjects)}: {remark}")


def _once(files: list[tuple[str, str]]) -> str:
    """One message for a fault, however many files share it."""
    message, others = files[0][1].replace("\n", " "), [name for name, _ in files[1:]]
    if len(others) > _MOST_NAMED:
        return f"{message} The same holds for {len(others)} more, such as {others[0]!r}."
    return f"{message} The same holds for {listing(others)}." if others else message
