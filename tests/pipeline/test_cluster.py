import os
import pickle
import signal
import socket
import threading
import time
import warnings
from concurrent.futures import CancelledError
from pathlib import Path, PureWindowsPath

import pytest

from configs.errors import InputError, InputWarning
from features.workers import in_threads, report_progress
from pipeline._options import Parallel
from pipeline._run import cluster, open_run
from pipeline._run.versions import installation


@pytest.fixture
def square():
    def square(number):  # local, so that it travels by value
        if number == 3:
            warnings.warn("Three is odd.", InputWarning, stacklevel=1)
        if number < 0:
            raise InputError("Negative.")
        return number**2, os.getpid()

    return square


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_warnings_and_errors_come_home(tmp_path, square, jobs):
    with open_run("toy", Parallel(out=tmp_path / "run", jobs=jobs)) as run:
        done = sorted(run.map(square, range(5), "Sums"))
        assert [result for _, (result, _) in done] == [0, 1, 4, 9, 16]
        with pytest.raises(InputError, match="Negative"):
            list(run.map(square, [1, -1], "Sums"))
    assert run.terminal.warnings == ["Three is odd."]


def test_results_arrive_as_they_finish():
    assert [position for position, _ in in_threads(time.sleep, [0.4, 0], jobs=2)] == [1, 0]


def test_a_task_reports_its_progress_and_stops_when_another_fails():
    heard, started, stopped = [], threading.Event(), threading.Event()

    def task(is_long):
        if not is_long:
            started.wait(30)
            raise InputError("Bad.")
        try:
            for _ in range(3000):
                report_progress(0.5)
                started.set()
                time.sleep(0.01)
        except CancelledError:
            stopped.set()

    with pytest.raises(InputError, match="Bad"):
        list(in_threads(task, [False, True], jobs=2, watch=lambda *news: heard.append(news)))
    assert stopped.wait(30)
    assert heard[0] == (1, 0.5)


def test_a_worker_is_checked_on_our_code_and_on_what_measures():
    measuring = {"av", "soxr", "praat-parselmouth", "wordfreq", "pyarrow", "opensmile"}
    assert {"deepsplit", "python", "tensorflow", *measuring} <= installation().keys()
    assert "rich" not in installation()


def test_a_path_arrives_as_the_receivers_own_kind():
    packed = cluster._pack({"audio": PureWindowsPath(r"study\audio\S001.wav"), "task": lambda: 1})
    assert b"WindowsPath" not in packed
    assert pickle.loads(packed)["audio"] == Path("study/audio/S001.wav")


@pytest.mark.slow
def test_a_cluster_loses_nothing_when_a_worker_is_killed(tmp_path, square, monkeypatch):
    distributed = pytest.importorskip("distributed")

    def slowly(number):
        time.sleep(0.1)
        return square(number)

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
        ) as dask,
        open_run("toy", Parallel(out=tmp_path / "run", cluster=dask.scheduler_address)) as run,
    ):
        workers = {nanny.pid for nanny in dask.workers.values()}
        results = {}
        for position, (result, worker) in run.map(slowly, range(16), "Sums"):
            if not results:
                assert worker in workers
                os.kill(worker, signal.SIGKILL)
            results[position] = result
        monkeypatch.setattr(cluster, "installation", lambda: installation() | {"av": "0.1"})
        with pytest.raises(InputError, match="worker has another version of 'av'"):
            list(run.map(square, [1], "Sums"))
    assert results == {number: number**2 for number in range(16)}
    assert run.terminal.warnings == ["Three is odd."]


def test_an_unreachable_scheduler_is_refused_before_the_work(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with (
            pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"),
            open_run("toy", Parallel(out=tmp_path / "run", cluster=address)),
        ):
            pytest.fail("the work started")
    assert not list(tmp_path.iterdir())
