"""A model's forecasts for rows that had no part in making them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from evaluation.row_scores import answers, row_scores
from evaluation.task import Task

OURS = "model"
"""Our model's name among those of its baselines."""


class Fit(NamedTuple):
    """One split's model: what it learnt from, and what it forecast."""

    train: np.ndarray
    """Positions in the outcome's `train`."""
    held: np.ndarray
    """Positions in the outcome's `train` too: the rows that have an out-of-fold forecast."""
    held_out: Any
    """That forecast, or None."""
    rows: np.ndarray
    """Positions in the outcome's `rows`."""


@dataclass
class Outcome:
    task: Task
    model: Any
    rows: Dataset
    """Under repeated folds, each comes once in each repeat."""
    forecast: Any
    baselines: dict[str, Any] = field(default_factory=dict)
    ablated: pd.DataFrame = field(default_factory=pd.DataFrame)
    """From `evaluation.ablation.ablate`, for a sample of `once`, indexed by their positions."""
    contributions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """From the models' `explain`, indexed by position. A great many rows are not all explained."""
    place: Any = None
    """For each row: its `unit`, which it shares with rows that are not independent of it, and its
    `repeat` and `fold` from 1. Both are 0 where the final model forecast it. With sites, its
    `site`."""
    transformer: Any = None
    """The task's `features`, as fitted for the final model."""
    train: Any = None
    """With `test`, the rows as the final model had them."""
    test: Any = None
    fits: tuple[Fit, ...] = ()
    """One for each split, the final model's last. A saved model's outcome has none."""
    change_factor: float = 1.0
    """The final model's, from `evaluation.visits`. `place` has that of each row's own model."""

    def __post_init__(self) -> None:
        if self.place is None:
            self.place = pd.DataFrame(
                {"unit": units_of(self.task, self.rows), "repeat": 0, "fold": 0}
            )

    def __getitem__(self, rows: np.ndarray) -> Outcome:
        """Those at these positions."""
        parts = self.contributions
        return replace(
            self,
            rows=self.rows[rows],
            forecast=self.forecast[rows],
            baselines={name: forecast[rows] for name, forecast in self.baselines.items()},
            contributions=parts.reindex(rows).reset_index(drop=True) if len(parts) else parts,
            place=self.place.iloc[rows].reset_index(drop=True),
            fits=(),
        )

    @cached_property
    def once(self) -> Outcome:
        """Each row once, from the first repeat: what is counted, listed and drawn."""
        is_first = self.place["repeat"].to_numpy() <= 1
        return self if is_first.all() else self[np.flatnonzero(is_first)]

    @cached_property
    def scores(self) -> pd.DataFrame:
        return row_scores(self.rows.y, answers(self.forecast))

    @cached_property
    def answered(self) -> np.ndarray:
        return self.scores.iloc[:, -1].notna().to_numpy()

    @cached_property
    def known(self) -> np.ndarray:
        """Which rows have both a truth and a forecast."""
        return self.rows.labelled & self.answered

    @property
    def units(self) -> np.ndarray:
        return self.place["unit"].to_numpy()

    @property
    def has_classes(self) -> bool:
        return self.task.head == "classes"

    def count(self, rows: Any) -> str:
        return self.task.count(rows)


def units_of(task: Task, rows: Dataset) -> np.ndarray:
    """Rows that share a number are not independent: a group, or neighbours in time."""
    in_blocks = task.ordered and rows.groups is None
    return rows.units // (max(1, round(len(rows) ** 0.5)) if in_blocks else 1)
