"""Running tasks on a Dask cluster."""

import io
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from configs.errors import InputError, InputWarning, listing
from pipeline._run.versions import installation

_CONNECT_SECONDS = 4
_FIRST_WORKER_SECONDS = 30

_task = threading.local()


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client for a scheduler that has at least one worker."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--cluster needs Dask: pip install 'deepsplit[cluster]'.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "--cluster the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. "
                f"Start some with `dask worker {address}`."
            ) from error
        yield client
    finally:
        client.close()


def map_remotely(
    client: Any, function: Callable[[Any], Any], items: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    """Yields (position, `function(item)`) as each finishes. Warnings raised there come home.

    Tasks and results travel as bytes. Dask would unpack them on the thread that keeps its
    connections alive, in the scheduler too, and unpacking them loads large libraries.
    """
    from distributed import KilledWorker, as_completed
    from distributed.comm import CommClosedError

    try:
        futures = [
            client.submit(_run_packed, installation(), _pack((function, *task)), pure=False)
            for task in enumerate(items)
        ]
        finished = as_completed(futures, loop=client.loop)
        del futures  # so that the cluster forgets each result once it is here
        for future in finished:
            position, result, messages = pickle.loads(future.result())
            for message in messages:
                warnings.warn(message, InputWarning, stacklevel=2)
            yield position, result
    except KilledWorker as error:
        raise InputError(
            "One task killed every Dask worker that took it. Give the workers more memory."
        ) from error
    except (CancelledError, CommClosedError, ConnectionError) as error:
        raise InputError("The Dask scheduler went away. Restart it and run again.") from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"The Dask cluster lacks {error.name}. Install deepsplit on each of its machines."
        ) from error


def _pack(value: Any) -> bytes:
    """Paths travel as text, since Linux cannot make a WindowsPath, nor Windows a PosixPath."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, PurePath):
                return Path, (item.as_posix(),)
            return super().reducer_override(item)

    Pickler(packed := io.BytesIO()).dump(value)
    return packed.getvalue()


def _run_packed(expected: dict[str, str], task: bytes) -> bytes:
    """A library that is absent here decides nothing: a task that needs it fails."""
    own = installation()
    if differing := [name for name in expected if own.get(name, expected[name]) != expected[name]]:
        raise InputError(  # or its results would pass for ours, in the caches too
            f"A Dask worker has another version of {listing(differing)}. Install the same "
            "versions on every machine, and restart the workers."
        )
    # A worker may run tasks in several threads, which `catch_warnings` does not allow for.
    warnings.simplefilter("always", InputWarning)
    warnings.showwarning = _keep_warning  # type: ignore[assignment]
    _task.messages = []
    function, position, item = pickle.loads(task)
    return _pack((position, function(item), _task.messages))


def _keep_warning(message: Warning | str, category: type[Warning], *place: object) -> None:
    if issubclass(category, InputWarning) and hasattr(_task, "messages"):
        _task.messages.append(str(message))
