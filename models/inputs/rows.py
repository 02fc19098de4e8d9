"""The rows that an estimator learns from, and those that each member holds out."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils import _safe_indexing

from configs.errors import InputError, InputWarning
from features.frames import lined_up
from features.people import find_copies
from models.folds import deal_folds
from models.missing import presence

_MOST_COMPARED = 64  # columns of a part


class Holdout(NamedTuple):
    """Both are boolean (rows, members)."""

    trains: np.ndarray
    holds: np.ndarray


@dataclass(frozen=True)
class TrainingRows:
    """Those of a user's rows that have some input and some weight."""

    raw: dict[str, np.ndarray]
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    positions: np.ndarray  # among the user's rows
    index: pd.Index
    splits: Callable[[int], Holdout] | None  # what a user's `cv` gives so many members

    @classmethod
    def of(
        cls,
        raw: dict[str, np.ndarray],
        y: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        cv: Any,
        index: pd.Index,
    ) -> Self:
        has_input = presence(list(raw.values())).any(axis=1)
        if not has_input.all():
            message = f"Left out of training for having no input at all: {(~has_input).sum()} rows."
            warnings.warn(message, InputWarning, stacklevel=3)
        positions = np.flatnonzero(has_input & (weights > 0))
        kept = positions if len(positions) < len(y) else slice(None)  # a slice copies nothing

        def splits(members: int) -> Holdout:
            return Holdout(*(mask[kept] for mask in split_holdout(cv, y, members, groups)))

        return cls(
            {name: values[kept] for name, values in raw.items()},
            y[kept],
            weights[kept],
            None if groups is None else groups[kept],
            positions,
            index[kept],
            None if cv is None else splits,
        )

    def hold_out(
        self, targets: np.ndarray, members: int, share: float, same: bool, seed: int
    ) -> Holdout:
        """By the user's `cv`, or else as `deal_holdout` does."""
        if self.splits is None:
            return deal_holdout(targets, members, share, same, self.groups, seed)
        holdout = self.splits(members)
        if not holdout.trains.any(axis=0).all():
            raise InputError(
                "Every row of non-zero weight is held out. Check cv and sample_weight."
            )
        return holdout


def with_copies(X: Any, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """The groups, joined so that the copies of a row share one. Else a copy would vouch for it."""
    parts = [y, *(lined_up(X).values() if isinstance(X, Mapping) else [X])]
    copies = find_copies(pd.DataFrame(dict(enumerate(c for p in parts for c in _comparable(p)))))
    if copies.max(initial=-1) + 1 == len(y):
        return groups
    if groups is None:
        return copies
    shared = coo_array((np.ones(len(y)), (groups, len(y) + copies)), shape=(2 * len(y),) * 2)
    return pd.factorize(connected_components(shared, directed=False)[1][groups])[0]


def _comparable(part: Any) -> list[Any]:
    """Columns that are equal in two rows only if the part is. Of many, a few say how rare it is."""
    if not isinstance(part, pd.DataFrame | np.ndarray):
        part = pd.Series(list(part), dtype=object).to_frame()
    if isinstance(part, np.ndarray):
        part = pd.DataFrame(part.reshape(len(part), part[:1].size), copy=False)
    some = part.iloc[:, :: 1 + part.shape[1] // _MOST_COMPARED]
    columns = [
        column.map(lambda cell: cell if np.ndim(cell) == 0 else np.asarray(cell).tobytes()).array
        if column.dtype == object
        else column.array
        for _, column in some.items()
    ]
    if some.shape != part.shape:
        rows = np.ascontiguousarray(part.select_dtypes("number"))
        columns.append([hash(row.tobytes()) for row in rows])
    return columns


def some_rows(X: Any, positions: np.ndarray) -> Any:
    if isinstance(X, Mapping):
        return {name: some_rows(part, positions) for name, part in lined_up(X).items()}
    return _safe_indexing(X, positions)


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
    from sklearn.model_selection import GroupKFold, check_cv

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
