"""Runs a task on many items: the one thread map, and sending files to other machines."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from configs.errors import InputError
from features.files import digest, reading

_BATCH_BYTES = 256 * 2**20
_ALMOST = 0.9  # a task is not shown as done until it returns

Item = TypeVar("Item")
Result = TypeVar("Result")
Watch = Callable[[int, float], None]

_task = threading.local()


def in_threads(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None = None,
    watch: Watch | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yields (position, `function(item)`) as each finishes. By default, a thread for each core.

    `watch(position, share)` hears what the tasks pass to `report_progress`.
    """
    import joblib

    count = max(1, min(joblib.effective_n_jobs(jobs or -1), len(items)))
    pool = joblib.Parallel(count, "threading", return_as="generator_unordered", batch_size=1)
    abandoned = threading.Event()
    call = joblib.delayed(partial(_call, watch, abandoned, function))
    try:
        yield from pool(call(*task) for task in enumerate(items))
    finally:
        abandoned.set()


def cores() -> int:
    """Those that this process may use, within any container's quota."""
    import joblib

    return int(joblib.cpu_count())


def report_progress(share: float) -> None:
    """For a long task to call with the share done. It also ends a thread whose run has failed."""
    if report := getattr(_task, "report", None):
        report(share)


def _call(
    watch: Watch | None,
    abandoned: threading.Event,
    function: Callable[[Item], Result],
    position: int,
    item: Item,
) -> tuple[int, Result]:
    def report(share: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        if watch:
            watch(position, min(share, _ALMOST))

    outer, _task.report = getattr(_task, "report", None), report  # a task may itself map
    try:
        return position, function(item)
    finally:
        _task.report = outer


class HasFiles(Protocol):
    """What a worker measures: a recording, or some rows of a table."""

    @property
    def files(self) -> Mapping[Path, str]:
        """The digest of each file that the worker reads."""

    def for_worker(self, remote: bool) -> Self:
        """All that a worker is told. A `remote` one cannot open our files, so needs their bytes."""


_Job = tuple[Any, Any]  # a `HasFiles`, and the task's other argument


@dataclass(frozen=True)
class Workers:
    """`jobs` threads, unless `map(function, items, label)` yields (position, result) elsewhere."""

    map: Callable[[Callable, Sequence[Any], str], Iterable] | None = None
    remote: bool = False
    jobs: int = 1

    def run(self, task: Callable, jobs: Sequence[_Job], label: str) -> Iterator[tuple[_Job, Any]]:
        """Each job, as it finishes, with `task(item, argument)` or a bad file's error."""
        attempt = partial(_attempt, task)
        for batch in self._batches(jobs):
            sent = [(item.for_worker(self.remote), argument) for item, argument in batch]
            finished = (
                self.map(attempt, sent, label) if self.map else in_threads(attempt, sent, self.jobs)
            )
            for position, result in finished:
                yield batch[position], _change_in(batch[position][0]) or result

    def _batches(self, jobs: Sequence[_Job]) -> Iterator[list[_Job]]:
        """Remote jobs carry their files, so they go a bounded amount at a time."""
        batch, size = [], 0
        for job in jobs:
            batch.append(job)
            size += sum(path.stat().st_size for path in job[0].files) if self.remote else 0
            if size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _attempt(task: Callable, job: _Job) -> Any:
    """Returns a bad file's fault and does not raise it, so that the other jobs go on."""
    try:
        return task(copy(job[0]), job[1])  # a copy, so that what it decodes goes when it does
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds on to the samples


def _change_in(item: HasFiles) -> InputError | None:
    for path, before in item.files.items():
        if content_digest(path) != before:
            return InputError(f"{path} changed while it was read. Run again once it is whole.")
    return None


def content_digest(path: Path) -> str:
    with reading(path):
        return digest(path)
