"""The rows that an estimator learns from."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from models.inputs.checks import checked_groups
from models.inputs.holdout import Holdout, deal_holdout, split_holdout
from models.missing import presence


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
        groups: Any,
        cv: Any,
        index: pd.Index,
    ) -> Self:
        has_input = presence(list(raw.values())).any(axis=1)
        groups = checked_groups(groups, len(y))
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


def index_of(X: Any, raw: dict[str, np.ndarray]) -> pd.Index:
    rows = len(next(iter(raw.values())))
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(rows)
