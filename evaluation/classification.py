"""Scores for class probabilities, and for telling unfamiliar inputs from familiar ones.

`probabilities` is (rows, classes), `members` is (rows, members, classes), and `labels` holds
each row's class as a position.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest, rankdata

from evaluation.bootstrap import share_interval

_SMALLEST = float(np.finfo(np.float32).tiny)


def accuracy(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=-1) == labels))


def class_nll(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """-E[log p(label)]."""
    given = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(given, _SMALLEST), dtype=float).mean())


def reliability(labels: np.ndarray, probabilities: np.ndarray, bins: int = 15) -> pd.DataFrame:
    """Mean `confidence`, `accuracy` and `rows` in each occupied, equally wide confidence bin."""
    confidence = probabilities.max(axis=-1).astype(float)
    rows = pd.DataFrame({"confidence": confidence, "accuracy": probabilities.argmax(-1) == labels})
    grouped = rows.groupby(np.clip(np.ceil(confidence * bins), 1, bins))
    return grouped.mean().assign(rows=grouped.size()).reset_index(drop=True)


def expected_calibration_error(
    labels: np.ndarray, probabilities: np.ndarray, bins: int = 15
) -> float:
    """E|accuracy - confidence| over the bins of `reliability`, weighted by their rows."""
    table = reliability(labels, probabilities, bins)
    return float(np.average((table["accuracy"] - table["confidence"]).abs(), weights=table["rows"]))


def member_variance(members: np.ndarray) -> np.ndarray:
    """The variance of a class's probability over members, averaged over classes."""
    return members.var(axis=1, dtype=float).mean(axis=-1)


def pair_disagreement(members: np.ndarray) -> float:
    """The chance that two different members name different classes for a row."""
    votes, count = members.argmax(axis=-1), members.shape[1]
    differing = sum(np.mean(votes != votes[:, [member]]) for member in range(count))
    return float(differing / (count - 1)) if count > 1 else np.nan


def auroc(scores: np.ndarray, is_case: np.ndarray) -> Any:
    """The chance that a case scores above another row, ties counting half; for each column if 2-D.

    It is Mann and Whitney's U, scaled. scikit-learn's checks would dominate a bootstrap's time.
    """
    cases = is_case.sum(axis=0)
    wins = np.sum(rankdata(scores, axis=0), axis=0, where=is_case) - cases * (cases + 1) / 2
    pairs = cases * (len(is_case) - cases)
    return wins / np.where(pairs, pairs, np.nan)


def balanced_accuracy(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean, over the classes that occur, of the share of each that is found."""
    rows = np.bincount(labels)
    found = np.bincount(labels, probabilities.argmax(axis=-1) == labels)
    return float(np.mean(found[rows > 0] / rows[rows > 0]))


def class_auroc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean AUROC of a class against the rest, over the classes that occur."""
    present = np.unique(labels)
    return float(np.mean(auroc(probabilities[:, present], labels[:, None] == present)))


def detection_auroc(familiar: np.ndarray, unfamiliar: np.ndarray) -> float:
    scores = np.concatenate([familiar, unfamiliar])
    return float(auroc(scores, np.arange(len(scores)) >= len(familiar)))


def fpr_at_95_tpr(familiar: np.ndarray, unfamiliar: np.ndarray) -> float:
    """The share of unfamiliar inputs let through by the threshold that accepts 95% of familiar."""
    return float(np.mean(unfamiliar <= np.quantile(familiar, 0.95, method="inverted_cdf")))


def mcnemar_p_value(correct: np.ndarray, other_correct: np.ndarray) -> float:
    """The exact two-sided test that two classifiers are equally accurate on the same rows."""
    differing = int((correct != other_correct).sum())
    if not differing:
        return 1.0
    return float(binomtest(int((correct & ~other_correct).sum()), differing).pvalue)


def frequencies(
    stated: np.ndarray, happened: np.ndarray, units: np.ndarray, bins: int
) -> pd.DataFrame:
    """For equally full bins of a stated chance: its mean, and an estimate of how often it held."""
    edges = np.unique(np.quantile(stated, np.linspace(0, 1, bins + 1)[1:-1]))
    place = np.searchsorted(edges, stated)
    return pd.DataFrame(
        {"stated": stated[rows].mean()} | share_interval(happened[rows], units[rows])._asdict()
        for rows in (place == each for each in np.unique(place))
    )
