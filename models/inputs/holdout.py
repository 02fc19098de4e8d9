"""Which rows each member learns from, and which it holds out to stop and calibrate on."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from configs.errors import InputError, InputWarning
from models.folds import deal_folds


class Holdout(NamedTuple):
    """Both are boolean (rows, members)."""

    trains: np.ndarray
    holds: np.ndarray


def deal_holdout(
    targets: np.ndarray,
    members: int,
    share: float,
    same: bool,
    groups: np.ndarray | None,
    seed: int,
) -> Holdout:
    """Each member holds out about `share` of the rows: its own fold, or with `same` the first.

    Integer targets are classes, which are stratified. No member holds out all of one.
    """
    rows, is_class = len(targets), targets.dtype.kind == "i"
    holds = np.zeros((rows, members), bool)
    if share:
        if groups is not None and not groups.any():
            message = "All rows are in one group, so rows are held out one by one instead."
            warnings.warn(message, InputWarning, stacklevel=4)
        folds = deal_folds(
            rows, max(2, round(1 / share)), groups, seed, targets if is_class else None
        )
        for member, held in enumerate(holds.T):
            held[folds[0 if same else member % len(folds)]] = True
            if is_class:  # a rare class is better learnt than scored
                unlearnt = ~np.isin(targets, targets[~held])
                held &= ~(unlearnt if groups is None else np.isin(groups, groups[unlearnt]))
    return Holdout(~holds, holds)


def split_holdout(cv: Any, y: np.ndarray, members: int, groups: np.ndarray | None) -> Holdout:
    """A split for each member: the last ones if there are too many, in turn if too few."""
    is_count = isinstance(cv, int | np.integer)
    splitter = GroupKFold(int(cv)) if is_count and groups is not None else check_cv(cv)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = list(splitter.split(np.zeros((len(y), 1)), y, groups))[-members:]
    if not splits:
        raise InputError("`cv` gives no splits. Pass a splitter, or a list that can be read twice.")
    trains, holds = np.zeros((2, len(y), members), bool)
    for member in range(members):
        train, held = splits[member % len(splits)]
        trains[train, member] = holds[held, member] = True
    if (trains & holds).any() or not trains.any(axis=0).all():
        raise InputError("Each split of `cv` needs training rows, and none among those held out.")
    return Holdout(trains, holds)
