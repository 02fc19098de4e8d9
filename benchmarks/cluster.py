"""A Dask cluster gives a local run's predictions, even when a worker is killed mid-run.

Starts a scheduler and two workers on loopback with Dask's own commands. Runs `tabular` with folds
and `adress`, each locally and on the cluster, and kills one worker while it holds a task.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
from distributed import Client

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
RUNS = {
    "tabular": ["--demo", "--folds", "3", "--epochs", "20", "--no-latency"],
    "adress": ["--demo", "--epochs", "20", "--no-latency"],
}


@contextmanager
def started(*arguments: str, quiet: bool = False) -> Iterator[subprocess.Popen]:
    process = subprocess.Popen(
        [sys.executable, "-m", *arguments],
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[Client, dict[str, subprocess.Popen]]]:
    """A client, and the two workers' processes by name."""
    file = folder / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    shared = [*loopback, "--scheduler-file", str(file)]
    worker = ["--no-nanny", "--nthreads", "1", "--local-directory", str(folder)]
    with ExitStack() as stack:
        stack.enter_context(started("dask", "scheduler", *shared, "--port", "0", quiet=True))
        workers = {
            name: stack.enter_context(
                started("dask", "worker", *shared, *worker, "--name", name, quiet=True)
            )
            for name in ("first", "second")
        }
        client = stack.enter_context(Client(scheduler_file=str(file), timeout=60))
        client.wait_for_workers(2, timeout=60)
        yield client, workers


def busy_worker(client: Client) -> str | None:
    workers = client.scheduler_info()["workers"]
    return next((workers[at]["name"] for at, held in client.processing().items() if held), None)


def check(command: str, folder: Path) -> bool:
    def run(name: str, *flags: str) -> list[str]:
        cache = ["--cache", str(folder / f"{name}-cache")] * (command == "adress")
        out = ["--out", str(folder / name), "--quiet"]
        return [f"pipeline.{command}", *RUNS[command], *cache, *out, *flags]

    with started(*run("local")) as local:
        if local.wait():
            return False
    killed = False
    with (
        cluster(folder) as (client, workers),
        started(*run("remote", "--cluster", client.scheduler.address)) as remote,
    ):
        while remote.poll() is None and not killed:
            if name := busy_worker(client):
                workers[name].send_signal(signal.SIGKILL)
                killed = True
            time.sleep(0.1)
        if remote.wait():
            return False
    names = ("local", "remote")
    here, there = (pd.read_csv(folder / name / "predictions.csv") for name in names)
    ours, theirs = (json.loads((folder / name / "metrics.json").read_text()) for name in names)
    is_equal = here.equals(there) and ours["baselines"] == theirs["baselines"]
    gap = (here["mean"] - there["mean"]).abs().max()
    print(f"{command}: worker killed {killed}; results equal {is_equal}; largest gap {gap:g}")
    return killed and is_equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(RUNS))
    only = parser.parse_args().only
    passed = []
    for command in [only] if only else RUNS:
        with tempfile.TemporaryDirectory() as folder:
            passed.append(check(command, Path(folder)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
