"""The default classifier against CatBoost on seven real tables: log loss over 80/20 splits."""

import argparse
import os
import sys
from pathlib import Path

import pandas as pd
from _rivals import proba_by_catboost
from _standin import Verdicts
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from deepsplit import DeepSplitClassifier

TABLES = ("cmc", "credit_g", "saheart", "satimage", "spambase", "vehicle", "yeast")
MOST_RATIO = 1.15


def losses(path: Path, seed: int) -> dict[str, float]:
    X = pd.read_csv(path, sep="\t")
    y = X.pop("target").to_numpy()
    seen, new, labels, truth = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    model = DeepSplitClassifier(trust=False, random_state=seed).fit(seen, labels)
    found = {
        "ours": model.predict_proba(new),
        "catboost": proba_by_catboost(seen, labels, new, seed),
    }
    return {name: log_loss(truth, p, labels=model.classes_) for name, p in found.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--splits", type=int, default=3)
    arguments, verdicts, means = parser.parse_args(), Verdicts(), []
    for name in arguments.tables:
        path = arguments.data / "class-tables" / f"{name}.tsv.gz"
        means.append(pd.DataFrame([losses(path, seed) for seed in range(arguments.splits)]).mean())
        ours, theirs = means[-1]
        verdicts.judge(f"{name}: {ours:.3f} against {theirs:.3f}", ours <= MOST_RATIO * theirs)
    ours, theirs = pd.DataFrame(means).mean()
    verdicts.judge(f"on average: {ours:.3f} against {theirs:.3f}", ours <= theirs)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
