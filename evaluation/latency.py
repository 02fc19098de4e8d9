"""How long one call takes, measured so that methods can be compared fairly."""

import gc
import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

__all__ = ["Latency", "describe_timing", "latency_frame", "measure_latency", "processor_name"]

_WARM_UP_CALLS = 3
_TURN_NS = 2_000_000  # each method runs this long, then the next has its turn
_FEWEST_TURNS = 10


@dataclass(frozen=True)
class Latency:
    median_us: float
    p99_us: float
    calls: int
    pinned: bool  # whether the system let us hold the thread to one core


def measure_latency(
    calls: Mapping[str, Callable[[], object]], seconds: float = 1.0
) -> dict[str, Latency]:
    """Times each callable on one core, for about `seconds` in all.

    Methods take short turns, so a change in the machine's speed falls on all of them alike. The
    first call of a turn only refills the caches and is not counted. Only the calling thread is
    pinned: give a runtime that has threads of its own just one.
    """
    times: dict[str, list[int]] = {name: [] for name in calls}
    with _one_core() as pinned, _without_collector():
        for call in calls.values():
            for _ in range(_WARM_UP_CALLS):
                call()
        deadline, turns = time.perf_counter() + seconds, 0
        while calls and (turns < _FEWEST_TURNS or time.perf_counter() < deadline):
            for name, call in calls.items():
                times[name] += _take_turn(call)
            turns += 1
    return {
        name: Latency(
            float(np.median(spans)) / 1e3, float(np.quantile(spans, 0.99)) / 1e3, len(spans), pinned
        )
        for name, spans in times.items()
    }


def latency_frame(results: Mapping[str, Latency]) -> pd.DataFrame:
    """A table for a report."""
    rows = [(name, found.median_us, found.p99_us, found.calls) for name, found in results.items()]
    return pd.DataFrame(rows, columns=["Method", "Median (µs)", "99th percentile (µs)", "Calls"])


def describe_timing(results: Mapping[str, Latency]) -> str:
    """A sentence on how and where the times were taken."""
    pinned = all(found.pinned for found in results.values())
    return (
        f"One row a call on one thread, {'pinned' if pinned else 'not pinned'} to a core of "
        f"{processor_name()}, after warming up"
        f"{', with the methods taking turns' if len(results) > 1 else ''}."
    )


def processor_name() -> str:
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text(errors="replace").splitlines()
        fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
        if name := fields.get("model name") or fields.get("Model"):  # the latter on a Raspberry Pi
            return name
    return platform.processor() or platform.machine() or "an unknown processor"


def _take_turn(call: Callable[[], object]) -> list[int]:
    clock, spans = time.perf_counter_ns, []
    call()
    end = clock() + _TURN_NS
    while True:
        start = clock()
        call()
        stop = clock()
        spans.append(stop - start)
        if stop >= end:
            return spans


@contextmanager
def _one_core() -> Iterator[bool]:
    allowed = None
    with suppress(AttributeError, OSError):  # macOS and Windows lack it; a sandbox may refuse
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)})  # the first core tends to serve interrupts
        allowed = cores
    try:
        yield allowed is not None
    finally:
        if allowed is not None:
            os.sched_setaffinity(0, allowed)


@contextmanager
def _without_collector() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
