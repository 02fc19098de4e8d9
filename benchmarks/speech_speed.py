"""Whole `adress` runs, each in a new process, against openSMILE alone on one core.

`run`: with a cold and a warm cache. `workers`: extraction with two workers against one. `scale`:
ten times the recordings. Verdicts go by the clock, so they need two idle cores.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import soundfile
from _standin import Verdicts, parser_for, read_metrics, write_standin

ROOT = Path(__file__).resolve().parents[1]
OPENSMILE_ALONE = """
import pathlib, sys, time, opensmile
smile = opensmile.Smile(opensmile.FeatureSet.IS13, opensmile.FeatureLevel.Functionals)
paths = list(pathlib.Path(sys.argv[1]).glob("**/Full_wave_enhanced_audio/**/*.wav"))
started = time.perf_counter(), time.process_time()
for path in paths:
    smile.process_file(str(path))
print(time.perf_counter() - started[0], time.process_time() - started[1])
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    extraction_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} CPU s), {self.gigabytes:.2f} GB"


@dataclass
class Bench(Verdicts):
    corpus: Path = Path()
    times: int = 10

    def adress(self, data: Path, *flags: str, cold: bool = True) -> Cost:
        runs = self.corpus.parent / "runs"
        if cold:
            shutil.rmtree(runs, ignore_errors=True)
        command = [sys.executable, "-m", "pipeline.adress", "--data", data, "--out", runs / "run"]
        started = time.perf_counter()
        with tempfile.TemporaryFile("w+") as log:
            child = subprocess.Popen([*command, *flags], cwd=ROOT, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                log.seek(0)
                sys.exit(log.read())
        return Cost(
            time.perf_counter() - started,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
            read_metrics(runs / "run")["seconds"]["features"],
        )

    @cached_property
    def cold(self) -> Cost:
        return self.adress(self.corpus, "--jobs", "2")


def run(bench: Bench) -> None:
    printed = subprocess.check_output([sys.executable, "-c", OPENSMILE_ALONE, bench.corpus])
    alone, alone_cpu = map(float, printed.split())
    print(f"openSMILE alone: {alone:.1f} s ({alone_cpu:.1f} CPU s)")
    cold, warm = bench.cold, bench.adress(bench.corpus, "--jobs", "2", cold=False)
    for name, cost, most in (("cold", cold, 4), ("warm", warm, 2)):
        ratio = cost.seconds / alone
        bench.judge(
            f"{name}: {cost}; {ratio:.2f}x openSMILE (at most {most}x, in under 2 GB)",
            ratio <= most and cost.gigabytes < 2,
        )


def workers(bench: Bench) -> None:
    two = bench.cold.extraction_seconds
    one = bench.adress(bench.corpus, "--jobs", "1", "--epochs", "1").extraction_seconds
    bench.judge(
        f"extraction: {one:.1f} s with one worker, {two:.1f} s with two; {one / two:.2f}x "
        "(at least 1.7x)",
        one / two >= 1.7,
    )


def scale(bench: Bench) -> None:
    small, large = bench.cold, bench.adress(multiplied(bench.corpus, bench.times), "--jobs", "2")
    ratio, most = large.seconds / small.seconds, 1.1 * bench.times
    bench.judge(
        f"{bench.times}x the recordings: {large} against {small}; {ratio:.1f}x "
        f"(at most {most:.0f}x, in under 4 GB)",
        ratio <= most and large.gigabytes < 4,
    )


def multiplied(corpus: Path, times: int) -> Path:
    """A manifest of copies, each a sample shorter than the last so that none is cached."""
    folder, rows = corpus.with_name("multiplied"), []
    folder.mkdir()
    audio = {path.stem: path for path in corpus.glob("**/Full_wave_enhanced_audio/**/*.wav")}
    transcripts = {path.stem: path for path in corpus.rglob("*.cha")}
    for person in pd.read_csv(f"{corpus}.truth.csv").itertuples():
        samples, rate = soundfile.read(audio[person.id], dtype="int16")
        for copy in range(times):
            name = f"{person.id}-{copy}"
            soundfile.write(folder / f"{name}.wav", samples[copy:], rate)
            shutil.copy(transcripts[person.id], folder / f"{name}.cha")
            rows.append((name, f"{name}.wav", f"{name}.cha", person.id, person.split, person.mmse))
    columns = ["id", "audio", "transcript", "participant", "split", "mmse"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "manifest.csv", index=False)
    return folder


def main() -> int:
    checks = {check.__name__: check for check in (run, workers, scale)}
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=checks, nargs="+", default=["run", "workers"])
    parser.add_argument("--times", type=int, default=10, help="the multiple for `scale`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus = write_standin(arguments.standin, Path(folder, "corpus"))
        bench = Bench(corpus=corpus, times=arguments.times)
        for name, check in checks.items():
            if name in arguments.only:
                check(bench)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
