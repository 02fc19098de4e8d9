"""The classifier on six views of digits: clean, with a view swapped, and with one missing."""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deepsplit import DeepSplitClassifier

Views = dict[str, np.ndarray]

LEAST = {"accuracy": 0.99, "swapped": 0.987, "most_dissent": 0.95, "named": 0.7}
LEAST |= {"worst_missing": 0.98, "coverage90": 0.86}
MOST = {"false_alarms": 0.02, "log_loss_ratio": 1.05}


def swap(views: Views, digits: np.ndarray, seed: int) -> tuple[Views, np.ndarray]:
    """In every row, one view is that of a row of another digit. Also which view it is."""
    rng = np.random.default_rng(seed)
    which = rng.choice(list(views), len(digits))
    donors = np.array([rng.choice(np.flatnonzero(digits != digit)) for digit in digits])
    return {k: np.where((which == k)[:, None], x[donors], x) for k, x in views.items()}, which


def score(views: Views, digits: np.ndarray, seed: int) -> dict[str, float]:
    fit, new = train_test_split(
        np.arange(len(digits)), test_size=0.2, stratify=digits, random_state=seed
    )
    train, test, y = *({k: x[rows] for k, x in views.items()} for rows in (fit, new)), digits[new]
    started = time.process_time()
    model = DeepSplitClassifier(random_state=seed).fit(train, digits[fit])
    seconds = time.process_time() - started
    faulty, which = swap(test, y, seed)
    clean, swapped = model.predict_dist(test), model.predict_dist(faulty)
    logistic = make_pipeline(
        StandardScaler(),
        LogisticRegressionCV(
            Cs=np.logspace(-2, 2, 5),
            l1_ratios=[0],
            cv=3,
            scoring="neg_log_loss",
            max_iter=500,
            use_legacy_attributes=False,
        ),
    ).fit(np.hstack(list(train.values())), digits[fit])
    return {
        "accuracy": np.mean(clean.predicted == y),
        "swapped": np.mean(swapped.predicted == y),
        "most_dissent": np.mean(swapped.dissent.idxmax(axis=1) == which),
        "named": np.mean(swapped.dissenter == which),
        "false_alarms": np.mean(clean.dissenter != ""),
        "coverage90": clean.prediction_set(0.9).to_numpy()[np.arange(len(y)), y].mean(),
        "log_loss": log_loss(y, clean.proba),
        "logistic_log_loss": log_loss(y, logistic.predict_proba(np.hstack(list(test.values())))),
        "cpu_seconds": seconds,
    } | {f"without_{k}": np.mean(model.predict(test | {k: None}) == y) for k in views}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    views = dict(np.load(arguments.data / "digit-views" / "views.npz"))
    digits = views.pop("digit").astype(int)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.splits)
    found = pd.DataFrame([score(views, digits, seed) for seed in seeds]).mean()
    found["worst_missing"] = found.filter(like="without_").min()
    found["log_loss_ratio"] = found["log_loss"] / found["logistic_log_loss"]
    missed = [name for name, least in LEAST.items() if found[name] < least]
    missed += [name for name, most in MOST.items() if found[name] > most]
    print(found.round(4).to_string(), f"Missed: {', '.join(missed) or 'nothing'}", sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
