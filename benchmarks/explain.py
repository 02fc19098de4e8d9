"""What explaining 1,000 rows of six sources costs beside predicting them.

python benchmarks/explain.py
"""

import sys
import time
from collections.abc import Callable

import numpy as np

from deepsplit import DeepSplitClassifier, DeepSplitRegressor

MOST = 100


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """The least CPU time of three calls."""
    clock = [time.process_time()]
    for _ in range(3):
        work(*arguments)
        clock.append(time.process_time())
    return np.diff(clock).min()


def main() -> int:
    rng = np.random.default_rng(0)
    X = {name: rng.normal(size=(1000, 4)) for name in "abcdef"}
    y, ratios = sum(part[:, 0] for part in X.values()), []
    for kind, target in ((DeepSplitRegressor, y), (DeepSplitClassifier, y > 0)):
        model = kind(epochs=10, random_state=0).fit(X, target)
        predicting = seconds(model.predict, X)
        for by in ("source", "column"):
            ratios.append(seconds(model.explain, X, by) / predicting)
            print(f"{kind.__name__}, by {by}: {ratios[-1]:.0f} times {predicting:.3f} CPU s")
    return max(ratios) > MOST


if __name__ == "__main__":
    sys.exit(main())
