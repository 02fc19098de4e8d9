"""The bias audit: does the model serve one group of people, or of things, worse than another?"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from configs.errors import InputError, listing, warn
from evaluation.bootstrap import Estimate
from evaluation.dataset import Dataset, Split
from evaluation.drift import compare_sources, shift_features
from evaluation.experiment import Trial
from evaluation.row_scores import answers, estimate, row_scores
from evaluation.scoring import SCORINGS, scoring_of
from evaluation.splits import cross_validation
from evaluation.study import Estimators, for_workers, forecast_as, learn_features
from evaluation.task import Task
from evaluation.two_sample import FEWEST_UNITS, Shift
from features.names import fold, label
from features.tables.column import RawColumn
from models.folds import sample_rows

MOST_GROUPS = 12

_WOMEN = ("female", "f", "woman", "women", "w")  # the paper trains on them
_FEWEST_TO_TRAIN = 20
_TRANSFER_FOLDS = 4
_MOST_COMPARED = 2000  # rows of each group


class Transfer(NamedTuple):
    """Train on the `familiar` group alone, and forecast `new` rows of every group."""

    familiar: str
    split: Split
    new: Dataset


def as_groups(values: Any) -> np.ndarray:
    """Each row's group as text, or None. A measure such as age is cut in two at its median."""
    series = pd.Series(np.asarray(values, object)).infer_objects()
    is_fine = series.nunique() > MOST_GROUPS
    if is_fine and series.dtype.kind == "O":
        with suppress(InputError):  # text that is partly numbers stays text
            series = RawColumn.of(series).values("")
    if is_fine and series.dtype.kind in "iufM":
        cut = series.quantile(0.5, interpolation="lower")
        shown = f"{cut:%Y-%m-%d}" if series.dtype.kind == "M" else f"{cut:.10g}"
        halves = np.where(series <= cut, f"up to {shown}", f"over {shown}").astype(object)
        return np.where(series.isna(), np.array(None), halves)
    codes, distinct = pd.factorize(series)
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(fold(value), label(value)) or None for value in distinct]
    return np.array([*names, None], object)[codes]


def group_sizes(sides: np.ndarray, units: np.ndarray) -> pd.Series:
    """Independent units on each side, largest first."""
    return pd.Series(units).groupby(sides).nunique().sort_values(ascending=False, kind="stable")


def score_groups(
    y: np.ndarray, forecast: Any, sides: np.ndarray, units: np.ndarray
) -> dict[str, dict[str, Any]]:
    """By side, an `Estimate` of each score. A side of under `FEWEST_UNITS` gets no interval."""
    overall, each = scoring_of(forecast).entropies(forecast)
    scores = row_scores(y, answers(forecast)).iloc[:, :-1].assign(entropy=overall)
    by_source = pd.DataFrame(each, scores.index)

    def estimates(frame: pd.DataFrame, side: np.ndarray) -> dict[Any, Estimate]:
        found = {}
        for name, values in frame[side].items():
            is_enough = len(pd.unique(units[side][values.notna()])) >= FEWEST_UNITS
            value, *interval = estimate(values, units[side])
            found[name] = Estimate(value, *(interval if is_enough else (np.nan, np.nan)))
        return found

    return {
        name: {"n": int(np.sum(side := sides == name))}
        | estimates(scores, side)
        | {"entropy_by_source": estimates(by_source, side)}
        for name in sorted(group_sizes(sides, units).index[:MOST_GROUPS])
    }


class Audit:
    """Says at once, before any training, if the groups are too few or too small to show much."""

    def __init__(self, column: str, task: Task, train: Dataset, test: Dataset) -> None:
        self.column, self.task = column, task
        both = replace(train, X=None).followed_by(replace(test, X=None))
        self.units = both.units
        self.sides = as_groups(both.audit)
        """The group of each training row and then of each test row; None if it has none."""
        sizes = group_sizes(self.sides, self.units)
        self.tested = list(sizes.index[sizes >= FEWEST_UNITS][:MOST_GROUPS])
        """The groups that are large enough to compare."""
        if problem := self._problem(sizes, "independent " * (both.groups is not None) + task.noun):
            warn(f"--audit {column}: {problem}")
        self._methods = SCORINGS[task.head].transfer_methods
        is_possible = len(self.tested) > 1 and self._methods
        self.transfer = self._plan_transfer(train, test) if is_possible else None

    def trials(self, estimators: Estimators) -> list[Trial]:
        """The paper's experiment: a unified and a split ensemble, trained on one group alone."""
        if self.transfer is None:
            return []
        options = {"trust": False, "set_aside": False, "cv": None}  # `cv` splits other rows
        split, task = learn_features(self.task, self.transfer.split)[0], for_workers(self.task)
        return [
            Trial(estimators(m, **options), split, partial(forecast_as, m, task))
            for m in self._methods
        ]

    def shifts(self, model: Any, train: Dataset, test: Dataset) -> dict[str, Shift]:
        """Whether each source differs between the groups."""
        if len(self.tested) < 2:
            return dict.fromkeys(model.sources_, Shift())
        members = (np.flatnonzero(self.sides == name) for name in self.tested)
        rows = np.sort(np.concatenate([m[sample_rows(len(m), _MOST_COMPARED)] for m in members]))
        later = rows >= len(train)
        seen = shift_features(model, train.X, training=True)  # which takes all of the rows
        features = [{name: values[rows[~later]] for name, values in seen.items()}]
        if later.any():
            features.append(shift_features(model, test[rows[later] - len(train)].X))
        return compare_sources(features, self.sides[rows], self.units[rows])

    def _problem(self, sizes: pd.Series, unit: str) -> str:
        if len(sizes) < 2:
            found = f"only one group, {listing(sizes.index)}" if len(sizes) else "no values"
            return f"it has {found}, so there is nothing to compare. Choose another column."
        if len(self.tested) < 2:
            return (
                f"a test takes two groups of at least {FEWEST_UNITS} {unit}s, so none was run. "
                "Merge small groups, or choose another column."
            )
        if left_out := [name for name in sizes.index if name not in self.tested]:
            return (
                f"{listing(left_out)} took no part in the tests, which compare at most "
                f"{MOST_GROUPS} groups of at least {FEWEST_UNITS} {unit}s each."
            )
        return ""

    def _plan_transfer(self, train: Dataset, test: Dataset) -> Transfer | None:
        familiar = next((name for name in self.tested if fold(name) in _WOMEN), self.tested[0])
        fit = np.flatnonzero(self.sides[: len(train)] == familiar)
        if len(fit) < _FEWEST_TO_TRAIN:
            return None
        new = replace(test, audit=self.sides[len(train) :])
        if self.task.folds:  # there is no test set, so keep some of the familiar group back
            fit = fit[cross_validation(train[fit], _TRANSFER_FOLDS, self.task.seed)[0][0]]
            new = replace(train, audit=self.sides[: len(train)])
            new = new[~np.isin(train.units, train.units[fit])]
        new = new[np.isin(new.audit, self.tested)]
        if not 0 < np.sum(new.audit == familiar) < len(new):
            return None
        return Transfer(familiar, Split.blind(train, fit, new), new)
