"""Fifty fits in one process must not grow its memory.

Each fit has a new estimator, new rows and another number of them, and is followed by a forecast.
The first few, which compile and fill the allocator's pools, are not counted.
"""

import argparse
import gc
import sys

import numpy as np
import psutil

from deepsplit import DeepSplitRegressor

WARM_UP = 5
MOST_GROWTH = 0.02
SOURCES = {"left": ["x0", "x1", "x2"], "right": ["x3", "x4", "x5"]}


def fit_and_forecast(seed: int) -> None:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(380, 420), 6))
    y = X[:, 0] * X[:, 3] + rng.normal(size=len(X))
    model = DeepSplitRegressor(sources=SOURCES, epochs=10, random_state=seed).fit(X, y)
    model.predict_dist(X[: rng.integers(1, 100)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=50)
    fits = parser.parse_args().fits
    megabytes = []
    for seed in range(WARM_UP + fits):
        fit_and_forecast(seed)
        gc.collect()
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    counted = megabytes[WARM_UP - 1 :]
    growth = counted[-1] / counted[0] - 1
    print("Resident MB at every tenth fit:", ", ".join(f"{size:.0f}" for size in counted[::10]))
    print(
        f"{fits} fits changed it by {counted[-1] - counted[0]:+.1f} MB ({growth:+.1%}). "
        f"Target at most {MOST_GROWTH:.0%}: {'met' if growth <= MOST_GROWTH else 'MISSED'}"
    )
    return int(growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
