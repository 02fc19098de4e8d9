"""`tabular` and `predict` on a CSV of 30 columns, and on one with ten times the rows.

Each runs as a user would run it, in a process of its own, from start to exit. Ten times the rows
may take at most 11 times as long, and under 4 GB. The table is synthetic, with a known noise.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

MOST_GROWTH = 11
MOST_GB = 4
NOISE = 0.3
CHUNK = 50_000


def write_table(path: Path, rows: int) -> None:
    """Five blocks of correlated readings with a few gaps, a category, and the target."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK):
            count = min(CHUNK, rows - start)
            causes, line = rng.normal(size=(5, count)), rng.integers(4, size=count)
            X = causes[np.arange(29) % 5] + 0.5 * rng.normal(size=(29, count))
            y = np.sin(2 * X[0]) + X[1] * X[2] + np.abs(X[3]) + 0.5 * line
            gaps = (rng.random(X.shape) < 0.01) & (np.arange(29) > 20)[:, None]
            columns = {f"x{n}": pa.array(X[n].round(5), mask=gaps[n]) for n in range(29)}
            columns["line"] = np.array(["north", "east", "south", "west"])[line]
            columns["y"] = (y + NOISE * rng.normal(size=count)).round(5)
            options = pyarrow.csv.WriteOptions(include_header=start == 0)
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def measure(command: str, out: Path, *flags: object) -> tuple[float, float]:
    """Seconds on the clock, and peak memory in GB."""
    line = [sys.executable, "-m", f"pipeline.{command}", "--quiet", "--out", out, *flags]
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, line)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} ended with status {process.returncode}")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    metrics = json.loads((out / "metrics.json").read_text())
    stages = ", ".join(f"{name} {value:.0f}" for name, value in metrics["seconds"].items())
    print(
        f"  {command}: {seconds:.0f} s ({stages}), {usage.ru_utime + usage.ru_stime:.0f} CPU s, "
        f"{gigabytes:.2f} GB, RMSE {metrics['test']['rmse']:.3f} (noise {NOISE})",
        flush=True,
    )
    return seconds, gigabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="of the smaller table")
    rows = parser.parse_args().rows
    results: dict[str, list[tuple[float, float]]] = {"tabular": [], "predict": []}
    with tempfile.TemporaryDirectory() as folder:
        table, run, forecasts = (Path(folder, name) for name in ("table.csv", "run", "forecasts"))
        for size in (rows, 10 * rows):
            write_table(table, size)
            print(f"{size:,} rows, {table.stat().st_size / 1e6:.0f} MB", flush=True)
            results["tabular"].append(measure("tabular", run, "--data", table, "--target", "y"))
            results["predict"].append(
                measure("predict", forecasts, "--data", table, "--model", run)
            )
    missed = False
    for command, ((small, _), (large, gigabytes)) in results.items():
        met = large / small <= MOST_GROWTH and gigabytes < MOST_GB
        missed |= not met
        print(
            f"{command}: {large / small:.1f}x the time (at most {MOST_GROWTH}), "
            f"{gigabytes:.2f} GB (under {MOST_GB}): {'met' if met else 'MISSED'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
