"""From --cutoff, --cases, --positive and --prevalence to the rule for who counts as a case."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from evaluation.classification import auroc
from evaluation.dataset import Dataset
from evaluation.screening import CaseRule
from evaluation.task import Task
from features.names import Names, fold
from pipeline._options import Forecasting
from pipeline._study.saved import read_saved

RULE_FILE = "screening.json"

_NOT_CASES = {"control", "controls", "healthy", "hc", "cc", "cn", "nc", "ctl", "ctrl", "normal"}
_NOT_CASES |= {"no", "none", "negative", "false", "0", "ok", "good", "pass", "benign", "absent"}
_MOST_CASES = 2 / 3


def new_rule(arguments: Forecasting, task: Task, train: Dataset) -> CaseRule:
    if task.head == "classes":
        counts = pd.Series(train.y).value_counts(ascending=True)
        # Of two classes, the cases are those not named like controls, or else the rarer.
        usual = min(counts.index, key=lambda name: fold(name) in _NOT_CASES)
        rule = CaseRule(positive=usual if len(counts) == 2 else None)
        return amended(rule, arguments, task, sorted(counts.index))
    rule = CaseRule(cutoff=task.cutoff, whole_scores=not np.any(train.y % 1))
    rule = amended(rule, arguments, task, ())
    if rule.cutoff is not None and (doubt := _doubt(rule, train, arguments.cases is not None)):
        other = "above" if rule.cases == "below" else "below"
        message = f"The cases are taken to have {rule.describe(task.target)}, but {doubt}."
        warnings.warn(f"{message} --cases {other} turns it round.", InputWarning, stacklevel=2)
    return rule


def saved_rule(
    folder: Path, arguments: Forecasting, task: Task, classes: Sequence[Any]
) -> CaseRule:
    """The rule of the model in `folder`, with the flags laid over it."""
    absent = CaseRule(cutoff=task.cutoff, whole_scores=bool(task.whole_scores))
    return amended(read_saved(folder / RULE_FILE, CaseRule, absent), arguments, task, classes)


def amended(rule: CaseRule, arguments: Forecasting, task: Task, classes: Sequence[Any]) -> CaseRule:
    """The rule with the flags laid over it."""
    flags = arguments.model_dump(include=set(CaseRule.model_fields), exclude_none=True)
    if task.head == "classes" and flags.keys() & {"cutoff", "cases"}:
        raise InputError(
            f"{task.target!r} holds classes, so it has no --cutoff. Name the cases with --positive."
        )
    if "positive" in flags:
        if task.head != "classes":
            raise InputError(
                f"--positive names a class, but {task.target!r} is a number. Train with --classes, "
                "or give --cutoff."
            )
        complaint = f"--positive {arguments.positive!r} is not a class of {task.target!r}."
        flags["positive"] = str(classes[Names(classes).require(arguments.positive, complaint)])
    rule = rule.model_copy(update=flags)
    if flags and not rule.is_set:
        needed = "--positive" if task.head == "classes" else "--cutoff"
        raise InputError(f"--{next(iter(flags))} needs {needed}, to say who the cases are.")
    return rule


def _doubt(rule: CaseRule, train: Dataset, is_chosen: bool) -> str:
    """Why the cases seem to lie on the other side, if they do."""
    is_case = rule.is_case(train.y)
    if train.facts is not None and train.facts.get("case", pd.Series()).nunique() == 2:
        known = train.facts["case"].notna().to_numpy()
        is_higher = auroc(train.y[known], train.facts["case"][known].to_numpy(bool)) > 0.5
        if is_higher == (rule.cases == "below"):
            return f"those with a diagnosis tend to score {'higher' if is_higher else 'lower'}"
    elif not is_chosen and set(train.y) == {0, 1}:
        return "1 usually marks the cases"
    elif not is_chosen and is_case.mean() > _MOST_CASES:
        return (
            f"that is {is_case.mean():.0%} of the training rows, so they may lie on the other side"
        )
    return ""
