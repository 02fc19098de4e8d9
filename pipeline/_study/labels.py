"""Reading a target as numbers or as classes, and refusing labels that no study could use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, listing, warn
from evaluation.dataset import Dataset
from evaluation.task import Task
from features.names import fold, label
from features.tables.column import RawColumn

_MOST_CLASSES = 100
_FEW_VALUES = 5
_IF_CLASSES = "If it holds classes, add --classes."


def read_target(values: pd.Series | RawColumn, as_classes: bool, place: str) -> np.ndarray:
    """Floats, or for text and `as_classes` the labels as objects, with None where there is none.

    Numbers with a stray word among them are refused by row, not taken for classes.
    """
    column = RawColumn.of(values) if isinstance(values, pd.Series) else values
    if not as_classes:
        try:
            return column.numbers(_IF_CLASSES).to_numpy(float)
        except InputError:
            if column.values(_IF_CLASSES).dtype.kind == "M":
                message = f"{place} holds dates, but a target is a number or a class."
                raise InputError(f"{message} {_IF_CLASSES}") from None
    is_given = column.categories().notna().to_numpy()
    # Whole numbers gain a point wherever their column has a gap.
    text = column.text().str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    spellings: dict[str, list[str]] = {}
    for spelling in text[is_given].unique():
        spellings.setdefault("".join(fold(spelling).split()), []).append(spelling)
    if twins := [listing(alike) for alike in spellings.values() if len(alike) > 1]:
        raise InputError(
            f"{place} has labels that differ only by case or spaces: {'; '.join(twins[:5])}. "
            "Spell each class one way."
        )
    return np.where(is_given, text.to_numpy(object), np.array(None))


def check_target(task: Task, train: Dataset, test: Dataset, are_people: bool = False) -> None:
    """With `are_people`, the participants are known to be people and not, say, households."""
    if task.head == "numbers":
        if len(values := np.unique(train.y)) == 1:
            raise InputError(
                f"The target {task.target!r} is {label(values[0])} in every training {task.noun}, "
                "so there is nothing to learn. Check --target."
            )
        if len(values) <= _FEW_VALUES and not np.any(values % 1):
            warn(
                f"The target {task.target!r} has only the values {', '.join(map(label, values))}. "
                "If they stand for classes, add --classes."
            )
        return
    counts = pd.Series(train.units).groupby(train.y).nunique()
    place, unit = f"The target {task.target!r}", task.noun if train.groups is None else task.person
    if not 2 <= len(counts) <= _MOST_CLASSES:
        found = "only one class" if len(counts) == 1 else f"{len(counts):,} classes"
        raise InputError(
            f"{place} has {found} in training: {listing(counts.index)}. It takes 2 to "
            f"{_MOST_CLASSES}. Check --target."
        )
    if task.leave_out:
        sites = pd.Series(train.sites).groupby(train.y).nunique()
        if len(alone := sites.index[sites < 2]):
            raise InputError(
                f"{place} is {listing(alone)} at only one {task.leave_out}, so a model of the "
                "others could not give it. Merge or remove that class, or use --folds."
            )
    elif len(rare := counts[counts < max(task.folds, 2)]):
        needs = f"{task.folds} folds need {task.folds}" if task.folds else "it takes 2"
        raise InputError(
            f"{place} has too few training {unit}s of {listing(rare.index)} ({rare.min()}): "
            f"{needs} of each class. Merge or remove rare "
            f"classes{', or lower --folds' * int(rare.min() > 1)}."
        )
    if unseen := sorted(set(test.y[test.labelled]) - set(counts.index)):
        raise InputError(
            f"{place} has the label {listing(unseen)} only in the test {task.noun}s, so no model "
            f"could give it. Training has {listing(counts.index)}. Correct it, or leave it empty."
        )
    _check_participants(task, train, are_people)


def match_labels(y: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
    """The labels as a saved model spells them. One that it never met is not scored."""
    known, given = {fold(name): name for name in classes}, pd.unique(y[pd.notna(y)])
    matched = {name: known.get(fold(name)) for name in given}
    if unseen := [label(name) for name in given if matched[name] is None]:
        warn(
            f"The model knows the classes {listing(classes)}, but not {listing(unseen)}. Rows with "
            "another label are forecast, but not scored."
        )
    return np.array([matched.get(name) for name in y], object)


def _check_participants(task: Task, train: Dataset, are_people: bool) -> None:
    """A diagnosis may change between visits. A table's groups, such as batches, may be mixed."""
    if train.participants is None:
        return
    visit = None if train.facts is None else train.facts.get("visit")
    visit = None if visit is None else visit.to_numpy(object)
    keys = [train.participants] if visit is None else [train.participants, visit]
    labels = pd.Series(train.y).groupby(keys, dropna=visit is None).nunique()
    if not len(mixed := labels[labels > 1]):
        return
    who = mixed.index.get_level_values(0).unique()
    first = pd.unique(train.y[train.participants == who[0]])
    message = (
        f"Some participants have more than one {task.target}: {listing(who)}. The first has "
        f"{listing(first)}. Correct the labels or, if they changed, add a `visit` column."
    )
    if are_people:
        raise InputError(message)
    if len(mixed) < len(labels) / 4 and not task.ordered:
        warn(message)
