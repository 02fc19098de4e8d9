import gc
import itertools
import os

import pytest

from evaluation import latency
from evaluation.latency import describe_timing, latency_frame, measure_latency, processor_name


def test_median_and_tail_come_from_interleaved_warm_calls(monkeypatch):
    now, order = [0], []
    monkeypatch.setattr(latency.time, "perf_counter_ns", lambda: now[0])

    def taking(name, costs):
        def call():
            order.append(name)
            now[0] += next(costs)

        return call

    cold_start = itertools.chain([10**9], itertools.repeat(50_000))
    spiky = itertools.cycle([10_000] * 19 + [300_000])
    found = measure_latency({"a": taking("a", cold_start), "b": taking("b", spiky)}, seconds=0)

    assert (found["a"].median_us, found["a"].p99_us) == (50, 50)
    assert (found["b"].median_us, found["b"].p99_us) == (10, 300)
    assert len(list(itertools.groupby(order))) > 20
    assert latency_frame(found)["Median (µs)"].tolist() == [50, 10]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no pinning here")
def test_pins_to_one_core_and_restores_even_on_failure():
    before, during = os.sched_getaffinity(0), set()
    found = measure_latency({"a": lambda: during.update(os.sched_getaffinity(0))}, seconds=0)
    assert found["a"].pinned
    assert len(during) == 1
    with pytest.raises(ZeroDivisionError):
        measure_latency({"a": lambda: 1 / 0})
    assert os.sched_getaffinity(0) == before
    assert gc.isenabled()


def test_works_and_says_so_where_pinning_is_not_offered(monkeypatch):
    monkeypatch.delattr(os, "sched_setaffinity", raising=False)
    found = measure_latency({"a": lambda: None}, seconds=0)
    assert found["a"].calls >= 10
    assert f"not pinned to a core of {processor_name()}" in describe_timing(found)
