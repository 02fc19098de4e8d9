"""Planning the bias audit: the groups, and the paper's experiment of training on one of them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from configs.errors import InputWarning, listing
from evaluation.audit import MOST_GROUPS, as_groups, group_sizes
from evaluation.two_sample import FEWEST_UNITS, Shift
from features.names import fold
from models.folds import deal_folds, sample_rows
from pipeline._options import StudyOptions
from pipeline._study.data import Rows, Task
from pipeline._study.fits import Recipe, Split, forecast_with
from pipeline._study.shifts import compare_sources, shift_features

_WOMEN = ("female", "f", "woman", "women", "w")  # the paper trains on them
_FEWEST_TO_TRAIN = 20
_TRANSFER_FOLDS = 4
_MOST_COMPARED = 2000  # rows of each group, in each of the training and test rows


@dataclass
class Transfer:
    """Train on the `familiar` group alone, and forecast `new` rows of every group."""

    familiar: str
    split: Split
    new: Rows


@dataclass
class Audit:
    column: str
    train: Rows
    test: Rows
    sides: np.ndarray
    """The group of each training row and then of each test row; None if it has none."""
    tested: list[str]
    """The groups that are large enough to compare."""
    transfer: Transfer | None = None

    def transfer_tasks(self, recipe: Recipe) -> list[Callable[[], Any]]:
        if self.transfer is None:
            return []
        recipe = replace(recipe, options={**recipe.options, "cv": None})  # it splits other rows
        methods = ("deep_ensemble", "deep_split")
        return [partial(forecast_with, name, recipe, self.transfer.split) for name in methods]

    def shifts(self, model: Any) -> dict[str, Shift]:
        """Whether each source differs between the groups. No target plays a part."""
        if len(self.tested) < 2:
            return dict.fromkeys(model.sources_, Shift())
        members = (np.flatnonzero(self.sides == name) for name in self.tested)
        rows = np.sort(np.concatenate([m[sample_rows(len(m), _MOST_COMPARED)] for m in members]))
        later = rows >= len(self.train)
        parts = (self.train[rows[~later]], self.test[rows[later] - len(self.train)])
        features = [shift_features(model, part.X) for part in parts if len(part)]
        return compare_sources(
            features, self.sides[rows], parts[0].followed_by(parts[1]).group_codes()
        )


def plan_audit(arguments: StudyOptions, task: Task, train: Rows, test: Rows) -> Audit | None:
    """Says before any training if the groups are too few or too small to show anything."""
    if arguments.audit is None:
        return None
    both = Rows(None, train.ids, None, train.groups, train.audit).followed_by(
        Rows(None, test.ids, None, test.groups, test.audit)
    )
    sides = as_groups(both.audit)
    sizes = group_sizes(sides, both.group_codes())
    tested = list(sizes.index[sizes >= FEWEST_UNITS][:MOST_GROUPS])
    units = f"{task.noun}s" if both.groups is None else f"independent {task.noun}s"
    problem = ""
    if len(sizes) < 2:
        found = f"only one group, {listing(sizes.index)}" if len(sizes) else "no values"
        problem = f"it has {found}, so there is nothing to compare. Choose another column."
    elif len(tested) < 2:
        problem = (
            f"a test takes two groups of at least {FEWEST_UNITS} {units}, so none was run. "
            "Merge small groups, or choose another column."
        )
    elif left_out := [name for name in sizes.index if name not in tested]:
        problem = (
            f"{listing(left_out)} took no part in the tests, which compare at most {MOST_GROUPS} "
            f"groups of at least {FEWEST_UNITS} {units} each."
        )
    if problem:
        warnings.warn(f"--audit {arguments.audit}: {problem}", InputWarning, stacklevel=2)
    audit = Audit(arguments.audit, train, test, sides, tested)
    if len(tested) > 1:
        audit.transfer = _plan_transfer(audit, task, arguments.seed)
    return audit


def _plan_transfer(audit: Audit, task: Task, seed: int) -> Transfer | None:
    familiar = next((name for name in audit.tested if fold(name) in _WOMEN), audit.tested[0])
    train, sides = audit.train, audit.sides[: len(audit.train)]
    fit = np.flatnonzero(sides == familiar)
    if len(fit) < _FEWEST_TO_TRAIN:
        return None
    if task.folds:  # there is no test set, so keep some of the familiar group back
        groups = train.group_codes()
        units = np.arange(len(train)) if groups is None else groups
        fit = np.delete(fit, deal_folds(len(fit), _TRANSFER_FOLDS, units[fit], seed)[0])
        pool, is_new = train, ~np.isin(units, units[fit])
    else:
        pool, sides = audit.test, audit.sides[len(train) :]
        is_new = np.ones(len(pool), bool)
    is_new &= np.isin(sides, audit.tested)
    new = pool[is_new]
    new.audit = sides[is_new]
    if not 0 < np.sum(new.audit == familiar) < len(new):
        return None
    return Transfer(familiar, Split.of(train, fit, new), new)
