"""Five folds of Cinderella's MMSE from start to exit, report included, with one job and with two.

With --against, the same study is timed in another checkout. Each figure is the second of two runs,
so that compiled programs are cached for both. The figure for two jobs needs two idle cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _standin import Verdicts, read_metrics

ROOT = Path(__file__).resolve().parents[1]


def timed(code: Path, manifest: Path, jobs: int, runs: int) -> tuple[float, float]:
    """Seconds on the clock, and of the CPU. The libraries choose their own numbers of threads."""
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    line = [sys.executable, "-m", "pipeline.adress", "--data", manifest, "--language", "pt"]
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--folds", 5, "--jobs", jobs, "--quiet", "--out", Path(folder, "run")]
            started = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, [*line, *flags])),
                cwd=code,
                env=environment | {"PYTHONPATH": str(code)},
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            clock, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                sys.exit(f"The study ended with status {process.returncode}")
            metrics = read_metrics(Path(folder, "run"))
    stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in metrics["seconds"].items())
    print(f"{code}, --jobs {jobs}: {clock:.1f} s ({stages}), {cpu:.1f} CPU s, ", end="")
    print(f"RMSE {metrics['test']['rmse']:.3f}", flush=True)
    return clock, cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data)
    parser.add_argument("--against", type=Path, help="another checkout of deepsplit")
    parser.add_argument("--one-job", action="store_true", help="skip the run with two jobs")
    parser.add_argument("--runs", type=int, default=2)
    arguments, verdicts = parser.parse_args(), Verdicts()
    manifest = arguments.data.absolute() / "narratives" / "cinderella" / "manifest.csv"
    clock, cpu = timed(ROOT, manifest, 1, arguments.runs)
    if arguments.against:
        share = cpu / timed(arguments.against.absolute(), manifest, 1, arguments.runs)[1]
        verdicts.judge(f"{share:.2f} of the other's CPU time (at most 1/3)", share <= 1 / 3)
    if not arguments.one_job:
        gain = clock / timed(ROOT, manifest, 2, 1)[0]
        verdicts.judge(f"two jobs are {gain:.2f} times as fast as one (at least 1.6)", gain >= 1.6)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
