"""Runs a task on each of many recordings, here or on other machines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from configs.errors import InputError
from features.files import digest, reading
from features.speech.recording import Recording

_BATCH_BYTES = 256 * 2**20
_Job = tuple[Recording, Any]


def in_threads(count: int, function: Callable, jobs: Sequence[Any], label: str) -> Iterable[Any]:
    import joblib

    pool = joblib.Parallel(count, "threading", return_as="generator", batch_size=1)
    return enumerate(pool(map(joblib.delayed(function), jobs)))


@dataclass(frozen=True)
class Workers:
    """`map` yields (position, result) in any order. `remote` workers cannot open our files."""

    map: Callable[[Callable, Sequence[Any], str], Iterable] = partial(in_threads, 1)  # noqa: RUF009
    remote: bool = False

    def run(self, task: Callable, jobs: Sequence[_Job], label: str) -> Iterator[tuple[_Job, Any]]:
        """Each job, as it finishes, with `task(recording, argument)` or a bad file's error."""
        for batch in self._batches(jobs):
            sent = [(self._packed(recording), argument) for recording, argument in batch]
            for position, result in self.map(partial(_attempt, task), sent, label):
                recording = batch[position][0]
                assert recording.audio is not None
                if content_digest(recording.audio) != recording.digest:
                    result = InputError(
                        f"{recording.audio} changed while it was read. Run again once it is whole."
                    )
                yield batch[position], result

    def _batches(self, jobs: Sequence[_Job]) -> Iterator[list[_Job]]:
        """Remote jobs carry their audio, so they go a bounded amount at a time."""
        batch, size = [], 0
        for job in jobs:
            batch.append(job)
            size += job[0].audio.stat().st_size if self.remote and job[0].audio else 0
            if size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _packed(self, recording: Recording) -> Recording:
        packed = recording.for_worker()
        if self.remote and packed.audio:
            packed.content = packed.audio.read_bytes()
        return packed


def _attempt(task: Callable, job: _Job) -> Any:
    """Returns a bad recording's fault and does not raise it, so that the other jobs go on."""
    try:
        return task(replace(job[0]), job[1])  # a copy, so that its samples go when it does
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds on to the samples


def content_digest(path: Path) -> str:
    with reading(path):
        return digest(path)
