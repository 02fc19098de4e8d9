"""The one parallel map: over threads or a Dask cluster."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from configs.errors import InputWarning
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
    client: Any = None,
    watch: _Watch | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yields (position, `function(item)`) as each finishes. Warnings raised elsewhere come home.

    `watch(position, share)` hears what tasks in this process pass to `report_progress`.
    """
    if not items:
        return
    if client is None:
        finished = _in_threads(function, items, jobs, watch)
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


def _in_threads(
    function: Callable[[Item], Any], items: Sequence[Item], jobs: int | None, watch: _Watch | None
) -> Iterator[_Finished]:
    import joblib

    count = min(jobs or cores(), len(items))
    pool = joblib.Parallel(count, "threading", return_as="generator_unordered", batch_size=1)
    abandoned = threading.Event()
    call = joblib.delayed(partial(_call, watch, abandoned, function))
    try:
        yield from pool(call(*task) for task in enumerate(items))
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
