"""The default preset against NGBoost on boston and concrete: better NLL in half the time?

They and CatBoost fit the standard splits in turn, and are timed in CPU seconds. Ours includes its
compilation if XDG_CACHE_HOME is empty, and leaves out novelty, which the others lack. None includes
importing libraries.
"""

import argparse
import os
import sys
import time

import numpy as np
from _rivals import forecast_by_catboost, forecast_by_ngboost

from deepsplit import DeepSplitRegressor
from evaluation.metrics import nll, rmse
from features.benchmarks.uci import UciSet, load_uci
from models.forecast.numbers import Forecast

MOST_TIME = 0.5


def deep_split(data: UciSet, train: np.ndarray, test: np.ndarray, seed: int) -> Forecast:
    model = DeepSplitRegressor(sources=data.sources(), trust=False, random_state=seed)
    return model.fit(data.X.iloc[train], data.y[train]).predict_dist(
        data.X.iloc[test], conflict=False
    )


def ngboost(data: UciSet, train: np.ndarray, test: np.ndarray, seed: int) -> Forecast:
    X = data.X.to_numpy()
    return forecast_by_ngboost(X[train], data.y[train], X[test], seed)


def catboost(data: UciSet, train: np.ndarray, test: np.ndarray, seed: int) -> Forecast:
    X = data.X.to_numpy()
    return forecast_by_catboost(X[train], data.y[train], X[test], seed)


def race(data: UciSet, splits: int) -> bool:
    scores: dict = {deep_split: [], ngboost: [], catboost: []}
    for seed, (train, test) in enumerate(data.splits(splits)):
        for method, rows in scores.items():  # interleaved, so that both meet the same machine
            started = time.process_time()
            forecast = method(data, train, test, seed)
            seconds = time.process_time() - started
            rows.append((rmse(data.y[test], forecast.mean), nll(data.y[test], forecast), seconds))
    for method, rows in scores.items():
        errors, losses, times = np.transpose(rows)
        print(
            f"{data.name:<9}{method.__name__:<11} RMSE {errors.mean():.3f}  NLL {losses.mean():.3f}"
            f"  {times.sum():.1f} s for {len(rows)} splits (the first took {times[0]:.1f} s)"
        )
    _, our_nll, our_time = np.mean(scores[deep_split], axis=0)
    _, their_nll, their_time = np.mean(scores[ngboost], axis=0)
    met = our_nll < their_nll and our_time <= MOST_TIME * their_time
    print(
        f"{data.name:<9}NLL {our_nll - their_nll:+.3f} in {our_time / their_time:.2f} of the time "
        f"(target: below 0, in at most {MOST_TIME}): {'met' if met else 'MISSED'}"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", default=data and f"{data}/uci", help="else they are downloaded")
    parser.add_argument("--splits", type=int, default=20)
    arguments = parser.parse_args()
    sets = [load_uci(name, arguments.data) for name in ("boston", "concrete")]
    outcomes = [race(data, arguments.splits) for data in sets]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
