"""Waiting times in CPU seconds, against an earlier checkout and CatBoost.

Each measurement is a new process on one core. `--release` is a checkout of the release to compare
with. Loading includes importing, and the other times do not.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from _standin import Verdicts

ROOT = Path(__file__).resolve().parents[1]
PRELUDE = """
import json, sys, time, timeit, warnings, numpy as np, pandas as pd
from deepsplit import DeepSplitRegressor
from features.benchmarks.uci import load_uci
warnings.simplefilter("ignore")
data = load_uci("concrete", sys.argv[1])
train, test = data.splits(1)[0]
X, y, sources = data.X.iloc[train], data.y[train], data.sources()
def timed(work, number=1):
    return timeit.timeit(work, timer=time.process_time, number=number) / number
"""
FIT = """
model = DeepSplitRegressor(sources=sources, random_state=0)
print(json.dumps([timed(lambda: model.fit(X, y))]))
"""
SAVE = """
DeepSplitRegressor(sources=sources, epochs=5, random_state=0).fit(X, y).save(%r)
data.X.iloc[test].to_csv(%r, index=False)
print("[]")
"""
LOAD = """
import sys, deepsplit, pandas
deepsplit.load(sys.argv[1]).predict(pandas.read_csv(sys.argv[2]))
print("tensorflow" in sys.modules)
"""
WIDE = """
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(900, 30))).add_prefix("x")
y = np.sin(X.x0) + X.x1 * X.x2 + X.iloc[:, 3:].sum(axis=1) / 5 + 0.3 * rng.normal(size=900)
sources = {f"s{i}": list(part) for i, part in enumerate(np.split(np.array(X.columns), %d))}
"""
ROWS = """
from deepsplit import load
model, rows = load(%r), [X[i : i + 1] for i in range(100)]
first = timed(lambda: [model.predict(row) for row in rows])
monitor = model.monitor()
follow = timed(lambda: [(monitor.predict(row), monitor.observe([30.0])) for row in rows[:30]])
print(json.dumps([first, follow / 30]))
"""
CATBOOST = """
from catboost import CatBoostRegressor
model = CatBoostRegressor(verbose=False, allow_writing_files=False, thread_count=1)
fitting, rows = timed(lambda: model.fit(X, y)), [X[i : i + 1] for i in range(100)]
print(json.dumps([timed(lambda: [model.predict(row) for row in rows]), fitting]))
"""
PAPER = """
from deepsplit import SplitNLL, build_deep_split
model = DeepSplitRegressor(sources, preset="paper", epochs=20, random_state=0).fit(X, y)
network = build_deep_split({"turns": (32, 3), "words": (11,)}, preset="paper", seed=0)
rng = np.random.default_rng(0)
outputs = network({"turns": rng.normal(size=(8, 32, 3)), "words": rng.normal(size=(8, 11))})
found = [*model.predict(X[:20], return_std=True), model.history_["training"], outputs]
found += [[SplitNLL()(np.zeros(8), outputs)], [network.count_params()]]
print(json.dumps([np.concatenate([np.ravel(part) for part in found]).astype(float).tolist()]))
"""


@dataclass
class Bench(Verdicts):
    release: Path = Path()
    data: Path = Path()
    folder: Path = Path()

    def python(self, checkout: Path, *arguments: object) -> tuple[str, float, float]:
        """What it prints, its CPU seconds and its peak megabytes."""
        settings = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(self.folder)}
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            command = [sys.executable, *map(str, arguments)]
            child = subprocess.Popen(command, cwd=checkout, env=settings, stdout=out, stderr=errors)
            _, status, usage = os.wait4(child.pid, 0)
            out.seek(0), errors.seek(0)
            if status:
                sys.exit(errors.read())
            return out.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10

    def script(self, checkout: Path, text: str) -> list:
        printed = self.python(checkout, "-c", PRELUDE + text, self.data)[0]
        return json.loads(printed.splitlines()[-1])

    def saved(self, checkout: Path) -> tuple[str, str]:
        """A model of concrete that this checkout saved, and a file of new rows."""
        model, rows = self.folder / f"model{int(checkout == ROOT)}", self.folder / "rows.csv"
        if not model.exists():
            self.script(checkout, SAVE % (str(model), str(rows)))
        return str(model), str(rows)

    def ratio(self, what: str, ours: float, theirs: float, limit: float) -> None:
        finding = f"{what}: {ours:.3g} against {theirs:.3g}, {ours / theirs:.3f}x"
        self.judge(f"{finding} (at most {limit:.2g}x)", ours <= limit * theirs)


def load(bench: Bench) -> None:
    (_, *before), (has_tensorflow, *now) = (
        min((bench.python(at, "-c", LOAD, *bench.saved(at)) for _ in range(2)), key=lambda x: x[1])
        for at in (bench.release, ROOT)
    )
    bench.judge("loading and predicting leaves TensorFlow alone", has_tensorflow == "False\n")
    for what, ours, theirs in zip(("seconds", "megabytes"), now, before, strict=True):
        bench.ratio(f"load and predict, in {what}", ours, theirs, 1 / 3)


def rows(bench: Bench) -> None:
    before, now = (bench.script(at, ROWS % bench.saved(at)[0]) for at in (bench.release, ROOT))
    boosted, _ = bench.script(ROOT, CATBOOST)
    bench.ratio("a hundred single rows against CatBoost, in seconds", now[0], boosted, 3)
    bench.ratio("the monitor's predict and observe, in ms", 1e3 * now[1], 1e3 * before[1], 1 / 20)


def fit(bench: Bench) -> None:
    """The first process compiles, and the second finds its programs on disk."""
    before, now = ([bench.script(at, FIT)[0] for _ in range(2)] for at in (bench.release, ROOT))
    print(f"A first fit on concrete: {now[0]:.1f} s, against {before[0]:.1f} s")
    print(f"CatBoost's: {bench.script(ROOT, CATBOOST)[1]:.1f} s")
    bench.ratio("a second process's fit, in seconds", now[1], before[1], 0.6)


def sources(bench: Bench) -> None:
    few, many = (bench.script(ROOT, WIDE % count + FIT)[0] for count in (3, 30))
    bench.ratio("a fit on thirty sources against three", many, few, 1.5)


def paper(bench: Bench) -> None:
    before, now = (np.array(bench.script(at, PAPER)[0]) for at in (bench.release, ROOT))
    gap = np.max(np.abs(now - before) / (1 + np.abs(before)))
    bench.judge(f"`paper`'s outputs, losses and forecasts differ by at most {gap:.0e}", gap < 1e-4)


def main() -> int:
    checks = {check.__name__: check for check in (fit, load, rows, sources, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, required=True)
    parser.add_argument("--data", default=os.environ.get("DEEPSPLIT_DATA"), help="holds uci/")
    parser.add_argument("--only", choices=checks, nargs="+", default=list(checks))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(0, arguments.release.resolve(), Path(arguments.data).resolve(), Path(folder))
        for name in arguments.only:
            checks[name](bench)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
