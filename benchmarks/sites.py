"""`deepsplit calibrate` at simulated sites, whose level is shifted and whose noise is larger.

One model is trained. At each new site 40 labelled rows adapt it, and 2,000 others score it.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _standin import Verdicts

from deepsplit import load
from pipeline._cli import main as deepsplit


def site(rng: np.random.Generator, rows: int, level: float, noise: float) -> pd.DataFrame:
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["pace", "pauses", "pitch", "words"])
    signal = 2 * X["pace"] - X["pauses"] + np.tanh(2 * X["words"])
    return X.assign(score=25 + level + signal + noise * rng.normal(size=rows))


def run(command: str, table: pd.DataFrame, out: Path, *flags: object) -> None:
    table.to_csv(path := out.with_suffix(".csv"), index=False)
    line = [command, "--data", path, "--out", out, "--quiet", "--no-explain", *flags]
    with contextlib.redirect_stdout(io.StringIO()):
        if deepsplit(list(map(str, line))):
            sys.exit(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    rng, found = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        run("tabular", site(rng, 600, 0, 1), old, "--target", "score", "--no-latency")
        for _ in range(parser.parse_args().sites):
            rows = site(rng, 2040, rng.choice([-1, 1]) * rng.uniform(1, 4), rng.uniform(1.5, 2.5))
            run("calibrate", rows[:40], new, "--model", old)
            X, y = rows[40:].drop(columns="score"), rows["score"][40:]
            found.append(
                [y.between(*load(m).predict_dist(X).interval()).mean() for m in (old, new)]
            )
    (before, after), verdicts = np.transpose(found), Verdicts()
    verdicts.judge(
        f"90% intervals held {before.mean():.1%} before, and {after.mean():.1%} after (85 to 95%), "
        f"from {after.min():.0%} to {after.max():.0%} at single sites",
        0.85 <= after.mean() <= 0.95,
    )
    return verdicts.misses


if __name__ == "__main__":
    sys.exit(main())
