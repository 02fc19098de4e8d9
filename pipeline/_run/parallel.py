"""The one parallel map: over threads, processes or a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from functools import partial
from typing import Any, TypeVar

from configs.errors import InputError, InputWarning
from pipeline._run.cluster import run_remotely

_ALMOST = 0.9  # a task is not shown as done until it returns

Item = TypeVar("Item")
Result = TypeVar("Result")
_Finished = tuple[int, Any, list[str]]  # position, result, warnings
_Watch = Callable[[int, float], None]

_task = threading.local()


def map_unordered(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    processes: bool = False,
    client: Any = None,
    watch: _Watch | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yields (position, `function(item)`) as each finishes. Warnings raised elsewhere come home.

    `watch(position, share)` hears what tasks in this process pass to `report_progress`.
    """
    if not items:
        return
    if client is None:
        finished = _on_this_machine(function, items, jobs, processes, watch)
    else:
        tasks = (partial(_call_elsewhere, function, *task) for task in enumerate(items))
        finished = run_remotely(client, tasks)
    for position, result, messages in finished:
        for message in messages:
            warnings.warn(message, InputWarning, stacklevel=2)
        yield position, result


def cores() -> int:
    """Those that this process may use, within any container's quota."""
    import joblib

    return joblib.cpu_count()


def report_progress(share: float) -> None:
    """For a long task to call with the share done. It also ends a thread whose run has failed."""
    if report := getattr(_task, "report", None):
        report(share)


def _on_this_machine(
    function: Callable[[Item], Any],
    items: Sequence[Item],
    jobs: int | None,
    processes: bool,
    watch: _Watch | None,
) -> Iterator[_Finished]:
    import joblib

    count = min(jobs or cores(), len(items))
    backend: dict[str, Any] = {"backend": "threading"}
    abandoned = threading.Event()
    call: Callable[..., _Finished] = partial(_call, watch, abandoned)
    if processes and count > 1:
        backend = {"backend": "loky", "initializer": _end_with, "initargs": (os.getpid(),)}
        call = _call_elsewhere
    pool = joblib.Parallel(
        count, return_as="generator_unordered", batch_size=1, max_nbytes=None, **backend
    )
    try:
        yield from pool(joblib.delayed(call)(function, *task) for task in enumerate(items))
    except BrokenExecutor as error:
        raise InputError(
            "A worker process died, most often for lack of memory. Try again with fewer --jobs."
        ) from error
    finally:
        abandoned.set()


def _call(
    watch: _Watch | None,
    abandoned: threading.Event,
    function: Callable[[Item], Any],
    position: int,
    item: Item,
) -> _Finished:
    def report(share: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        if watch:
            watch(position, min(share, _ALMOST))

    _task.report = report
    try:
        return position, function(item), []
    finally:
        _task.report = None


def _call_elsewhere(function: Callable[[Item], Any], position: int, item: Item) -> _Finished:
    """A worker may run tasks in several threads, which `catch_warnings` does not allow for."""
    warnings.simplefilter("always", InputWarning)
    warnings.showwarning = _keep_warning  # type: ignore[assignment]
    _task.messages = []
    return position, function(item), _task.messages


def _keep_warning(message: Warning | str, category: type[Warning], *place: object) -> None:
    if issubclass(category, InputWarning) and hasattr(_task, "messages"):
        _task.messages.append(str(message))


def _end_with(parent: int) -> None:
    """Keeps a worker process from outliving a run that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
