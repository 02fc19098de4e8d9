"""How often `tabular` claims added value in simulated studies, with and without a cause.

The target falls with age, along a line in half of the studies and only after 75 in the others. A
marker follows age too. In the second round the marker also carries a signal of its own.
"""

import argparse
import io
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from _standin import Verdicts, read_metrics

from pipeline._cli import main as deepsplit
from pipeline._report import Section

PEOPLE = 100
QUICK = ("--no-latency", "--no-explain", "--quiet", "--jobs", "1")


def is_claimed(folder: Path, seed: int, signal: float) -> bool:
    rng = np.random.default_rng(seed)
    age, own = rng.uniform(60, 90, PEOPLE), rng.normal(size=PEOPLE)
    decline = np.maximum(age - 75, 0) / 2 if seed % 2 else (age - 75) / 4
    score = 25 - decline + signal * own + rng.normal(0, 1.5, PEOPLE)
    table = pd.DataFrame({"age": age, "marker": decline + own, "score": score})
    table.to_csv(folder / "study.csv", index=False)
    options = ("--data", folder / "study.csv", "--out", folder / "run", "--seed", seed, *QUICK)
    undrawn = patch.object(Section, "figure", lambda section, *_: section)
    with redirect_stdout(io.StringIO()), undrawn:
        if deepsplit(["tabular", "--target", "score", "--folds", "5", *map(str, options)]):
            sys.exit(1)
    return read_metrics(folder / "run")["added_value"]["low"] > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=30, help="without a signal")
    studies, verdicts = parser.parse_args().studies, Verdicts()
    with tempfile.TemporaryDirectory() as folder:
        false = [is_claimed(Path(folder), seed, 0) for seed in range(studies)]
        verdicts.judge(f"no signal: claimed in {sum(false)} of {studies}", np.mean(false) <= 0.1)
        true = [is_claimed(Path(folder), seed, 1.5) for seed in range(studies // 5)]
        verdicts.judge(f"a signal: claimed in {sum(true)} of {len(true)}", np.mean(true) >= 0.5)
    return verdicts.misses


if __name__ == "__main__":
    sys.exit(main())
