"""Waiting times in CPU seconds, against an earlier checkout, CatBoost and NGBoost.

Each measurement is a new process on one core, with a cache of its own. A fit's time leaves out
importing; a command's includes it. `--release` is a checkout of the release to compare with.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from _standin import Verdicts, parser_for, write_standin

from features.benchmarks.uci import load_uci

ROOT = Path(__file__).resolve().parents[1]
PRELUDE = """
import json, sys, time, timeit, warnings, numpy as np, pandas as pd
from deepsplit import DeepSplitRegressor
from features.benchmarks.uci import load_uci
warnings.simplefilter("ignore")
data = load_uci("concrete", sys.argv[1])
train, test = list(data.splits(3))[int(sys.argv[2])]
X, y, sources = data.X.iloc[train], data.y[train], data.sources()
def timed(work, number=1):
    return timeit.timeit(work, timer=time.process_time, number=number) / number
"""
FIT = """
model = DeepSplitRegressor(sources=sources, random_state=0)
print(json.dumps([timed(lambda: model.fit(X, y)), model.predict(X[:20]).tolist()]))
"""
WIDE = """
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(900, 30))).add_prefix("x")
y = np.sin(X.x0) + X.x1 * X.x2 + X.iloc[:, 3:].sum(axis=1) / 5 + 0.3 * rng.normal(size=900)
sources = {f"s{i}": list(part) for i, part in enumerate(np.split(np.array(X.columns), %d))}
"""
ONE_ROW = """
sys.path.append(%r)
from _rivals import fit_catboost
boosted, row = [], X[:1]
fitting = timed(lambda: boosted.append(fit_catboost(X, y, 0)))
models = DeepSplitRegressor(sources=sources, epochs=5).fit(X, y), boosted[0]
turns = [[timed(lambda: model.predict(row), 30) for model in models] for _ in range(7)]
print(json.dumps([*np.median(turns, axis=0), fitting]))
"""
RELEASED_SOURCES = ("--sources", "interventions", "disfluency", "acoustic")


@dataclass
class Bench(Verdicts):
    release: Path = Path()
    standin: Path = Path()
    folder: Path = Path()

    @property
    def uci(self) -> Path:
        return self.standin.parent / "data" / "uci"

    def python(
        self, checkout: Path, *arguments: object, cache: str = ""
    ) -> tuple[str, float, float]:
        """What it prints, its CPU seconds and its peak gigabytes."""
        home = self.folder / cache if cache else tempfile.mkdtemp(dir=self.folder)
        settings = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(home)}
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            command = [sys.executable, *map(str, arguments)]
            child = subprocess.Popen(command, cwd=checkout, env=settings, stdout=out, stderr=errors)
            _, status, usage = os.wait4(child.pid, 0)
            out.seek(0), errors.seek(0)
            if status:
                sys.exit(errors.read())
            return out.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20

    def script(self, checkout: Path, text: str, cache: str = "", split: int = 0) -> list:
        printed, _, peak = self.python(checkout, "-c", PRELUDE + text, self.uci, split, cache=cache)
        return [*json.loads(printed.splitlines()[-1]), peak]

    def ratio(self, what: str, ours: float, theirs: float, limit: float) -> None:
        finding = f"{what}: {ours:.3g} against {theirs:.3g}, {ours / theirs:.2f}x"
        self.judge(f"{finding} (at most {limit:.2g}x)", ours <= limit * theirs)


def fit(bench: Bench) -> None:
    """Over three splits, since whether a fit goes on to its longest round is partly chance."""
    seconds, answers, peaks = [], [], []
    for split in range(3):
        found = [bench.script(at, FIT, f"fit{split}", split) for at in (bench.release, ROOT, ROOT)]
        for kept, values in zip((seconds, answers, peaks), zip(*found, strict=True), strict=True):
            kept.append(values)
    (before, first, second), peak = np.mean(seconds, axis=0), np.max(peaks, axis=0)
    bench.ratio("first fit on concrete", first, before, 0.5)
    bench.ratio("the same in a second process", second, before, 0.25)
    bench.ratio("peak gigabytes", peak[1], peak[0], 1)
    bench.judge("the cache changes no answer", all(cold == warm for _, cold, warm in answers))


def sources(bench: Bench) -> None:
    few, many = (bench.script(ROOT, WIDE % count + FIT)[0] for count in (3, 30))
    bench.ratio("thirty sources against three", many, few, 1.5)


def row(bench: Bench) -> None:
    text = ONE_ROW % str(ROOT / "benchmarks")
    (before, *_), (ours, boosted, fitting, _) = (
        bench.script(checkout, text) for checkout in (bench.release, ROOT)
    )
    print(f"The release takes {1000 * before:.1f} ms a row. CatBoost fits in {fitting:.2f} s.")
    bench.ratio("one row against CatBoost, in ms", 1000 * ours, 1000 * boosted, 5)


def command(bench: Bench) -> None:
    data, seconds = load_uci("concrete", bench.uci), []
    table, paths = data.X.assign(y=data.y), [bench.folder / name for name in ("a.csv", "b.csv")]
    table[100:].to_csv(paths[0], index=False)
    table[:100].to_csv(paths[1], index=False)
    for number, checkout in enumerate((bench.release, ROOT)):
        run, out = bench.folder / f"run{number}", bench.folder / f"new{number}"
        training = ("--data", paths[0], "--target", "y", "--epochs", 5, "--out", run)
        bench.python(checkout, "-m", "pipeline.tabular", *training)
        flags = ("-m", "pipeline.predict", "--model", run, "--data", paths[1], "--out", out)
        seconds.append(min(bench.python(checkout, *flags)[1] for _ in range(2)))
    bench.ratio("predict on 100 rows", seconds[1], seconds[0], 1 / 3)


def speech(bench: Bench) -> None:
    corpus, seconds = write_standin(bench.standin, bench.folder / "corpus"), []
    for number, checkout in enumerate((bench.release, ROOT)):
        flags = ("--data", corpus, "--out", bench.folder / f"speech{number}" / "run")
        for _ in range(2):
            cost = bench.python(
                checkout, "-m", "pipeline.adress", *flags, *RELEASED_SOURCES, cache="speech"
            )
        seconds.append(cost[1])
    bench.ratio("the stand-in with a warm cache", seconds[1], seconds[0], 0.6)


def main() -> int:
    checks = {check.__name__: check for check in (fit, sources, row, command, speech)}
    parser = parser_for(__doc__)
    parser.add_argument("--release", type=Path, required=True)
    parser.add_argument("--only", choices=checks, nargs="+", default=list(checks))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        paths = (arguments.release.resolve(), arguments.standin.resolve(), Path(folder))
        bench = Bench(0, *paths)
        for name in arguments.only:
            checks[name](bench)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
