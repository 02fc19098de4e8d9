"""What is wrong with a corpus, gathered so that its owner hears all of it at once."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from configs.errors import InputError, InputWarning, listing


@dataclass
class Findings:
    """Faults stop a run before it trains. Notes say what was skipped or taken with a caveat."""

    skip_bad: bool = False
    faults: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """From a remark to the IDs or files that it is about."""
    _skippable: int = 0

    def note(self, subject: object, remark: str) -> None:
        self.notes[remark].append(str(subject))

    def bad_file(self, recording: str, message: str) -> None:
        """A fault in one recording's own file, which the others can do without."""
        if self.skip_bad:
            self.note(recording, f"A file was left out: {message}")
        else:
            self.faults.append(message)
            self._skippable += 1

    @contextmanager
    def collecting(self, recording: str | None = None) -> Iterator[None]:
        """Keeps an `InputError` for later, as a bad file if it is about one `recording`."""
        try:
            yield
        except InputError as error:
            if recording is None:
                self.faults.append(str(error))
            else:
                self.bad_file(recording, str(error))

    def stop_on_faults(self) -> None:
        faults = list(dict.fromkeys(self.faults))
        if not faults:
            return
        if len(faults) > 1:
            faults = [f"{len(faults)} faults:", *(f"- {fault}" for fault in faults)]
        if self._skippable:
            faults.append("Or give --skip-bad to go on without the bad recordings and transcripts.")
        raise InputError("\n".join(faults))

    def warn(self) -> None:
        for remark, subjects in self.notes.items():
            warnings.warn(f"{listing(subjects)}: {remark}", InputWarning, stacklevel=2)
