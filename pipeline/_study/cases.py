"""From the flags and the training rows to the rule for who counts as a case."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from configs.errors import InputError, warn
from evaluation.case_rules import CaseRule, ClassRule, CutoffRule
from evaluation.classification import auroc
from evaluation.dataset import Dataset
from evaluation.task import Task
from features.names import Names, fold
from pipeline._options import Forecasting
from pipeline._study.saved import read_saved

RULE_FILE = "screening.json"

_Options = TypeVar("_Options", bound=Forecasting)

_MOST_CASES = 2 / 3
_HEALTHY = re.compile(
    r"(?:c|k)ontrol\w*|health\w*|norma(?:l\w*|ux)|(?:neuro)?typical|volunteers?|well|fine|intact"
    r"|comparisons?|euthymic|surviv\w*|sham|hv|wnl|nein"
    r"|hcs?|cc|cn|cu|nc|nd|nl|td|ctl|ctrl|ctr|con|none|neg|negativ\w*|false|n|0|-1|absent|benign"
    r"|un(?:impaired|affected|diagnosed|demented)|asymptomatic"
    r"|ok|good|pass(?:ed)?|stable|safe|alive|clean|legit\w*|genuine|ham"
    r"|gesund\w*|gezond|sain\w*|témoins?|san[oa]s?|saud[aá]ve\w*|здоров\w*|контрол\w*|норма"
    r"|.*(?:健康|健常|正常|对照|対照|정상).*"
)
_ILL = re.compile(
    r"cases?|patients?|ill|sick|disease\w*|impair\w*|dement\w*|alzheimer\w*|ad|mci|pd|malignant"
    r"|yes|y|true|pos|positiv\w*|present|bad|poor|fault\w*|fail\w*|fraud\w*|dead|died|death|defect\w*"
)
_NOT = re.compile(r"non|not|no|never|without|free|sin|sem|sans|não|nicht|kein\w*|ohne")
_PREFIXES = ("un", "in", "ab", "a", "非", "不")


def new_rule(arguments: Forecasting, task: Task, train: Dataset) -> CaseRule:
    """It has no threshold yet: each fit learns its own."""
    return _KINDS[task.head].new(arguments, task, train)


def saved_rule(
    folder: Path, arguments: Forecasting, task: Task, classes: Sequence[Any]
) -> CaseRule:
    """The rule of the model in `folder`, with the flags laid over it.

    The saved threshold suits the saved cases only. Others are flagged from their share of the
    training rows, which balances the two errors if the chances are calibrated.
    """
    kind = _KINDS[task.head].rule
    absent = kind.model_validate({"cutoff": task.cutoff, "whole_scores": bool(task.whole_scores)})
    saved = read_saved(folder / RULE_FILE, kind, absent)
    rule = _with_flags(saved, arguments, task, classes)
    if not rule.is_set or (saved.is_set and rule.describe("") == saved.describe("")):
        return rule
    return rule.model_copy(update={"threshold": rule.training_share(), "sensitivity": None})


def own_flags(arguments: _Options, task: Task) -> _Options:
    """Without those that are for the other kind of target."""
    given = arguments.model_dump(include=_KINDS[task.head].foreign)
    return arguments.model_copy(update=dict.fromkeys(given))


def _class_rule(arguments: Forecasting, task: Task, train: Dataset) -> CaseRule:
    """Of two classes, the cases are the one named less like the healthy; or else the rarer."""
    names, rule = list(pd.Series(train.y).value_counts(ascending=True).index), ClassRule()
    if len(names) == 2:
        rarer, commoner = _health(*names), _health(*reversed(names))
        rule = ClassRule(positive=str(names[rarer > commoner]), is_guess=rarer == commoner)
    return _with_flags(rule, arguments, task, sorted(names))


def _health(name: str, other: str) -> float:
    """From -1 to 1, how much a class's name says that nothing is wrong, beside the other's."""
    words, others = _words(name), _words(other)
    if "".join(words) in (prefix + "".join(others) for prefix in _PREFIXES):
        return -_health(other, name) or 1.0  # "unimpaired" is healthy, but "unstable" is not
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if _NOT.fullmatch(word):
            return -1.0 if _HEALTHY.fullmatch(following) else 1.0
    return float(np.mean([bool(_HEALTHY.fullmatch(w)) - bool(_ILL.fullmatch(w)) for w in words]))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    spaced = re.sub(r"-(?:ve)?$", " negative", re.sub(r"\bnon(?=\w\w)", "non ", fold(spaced)))
    return re.findall(r"^-1$|\d+\.\d+|[^\W_]+", spaced) or [spaced]


def _cutoff_rule(arguments: Forecasting, task: Task, train: Dataset) -> CaseRule:
    """Without --cases, the cases lie below unless the rows show that they lie above."""
    rule = CutoffRule(cutoff=task.cutoff, whole_scores=not np.any(train.y % 1))
    rule = _with_flags(rule, arguments, task, ())
    if not rule.is_set:
        return rule
    side = _side_of_diagnosed(train)
    if arguments.cases is not None:
        if side not in (None, arguments.cases):
            warn(
                f"As asked, the cases are those with {rule.describe(task.target)}. But those with "
                f"a diagnosis tend to lie on the other side: --cases {side} would find them."
            )
    elif task.cutoff is None:  # a score with a usual cut-off has a usual side too
        if side := side or ("above" if set(train.y) == {0, 1} else None):
            return rule.model_copy(update={"cases": side})
        if (share := rule.is_case(train.y).mean()) > _MOST_CASES:
            raise InputError(
                f"{share:.0%} of the training {task.noun}s have {rule.describe(task.target)}, so "
                "it is unclear on which side of --cutoff the cases lie. Add --cases below or "
                "--cases above."
            )
    return rule


def _side_of_diagnosed(train: Dataset) -> str | None:
    """Where those with a diagnosis score, if that is plain."""
    if train.facts is None or train.facts.get("case", pd.Series()).nunique() != 2:
        return None
    known = train.facts["case"].notna().to_numpy()
    higher = auroc(train.y[known], train.facts["case"][known].to_numpy(bool))
    return "above" if higher > 0.65 else "below" if higher < 0.35 else None


def _with_flags(rule: Any, arguments: Forecasting, task: Task, classes: Sequence[Any]) -> Any:
    kind, names = _KINDS[task.head], {"positive", "cutoff", "cases", "prevalence", "sensitivity"}
    flags = arguments.model_dump(include=names, exclude_none=True)
    for flag in arguments.model_dump(include=kind.foreign, exclude_none=True):
        raise InputError(kind.complaint.format(target=task.target, flag=flag))
    if "positive" in flags:
        complaint = f"--positive {arguments.positive!r} is not a class of {task.target!r}."
        flags["positive"] = str(classes[Names(classes).require(arguments.positive, complaint)])
        flags["is_guess"] = False
    rule = rule.model_copy(update=flags)
    if flags and not rule.is_set:
        raise InputError(f"--{next(iter(flags))} needs {kind.flag}, to say who the cases are.")
    return rule


class _Kind(NamedTuple):
    rule: type[CaseRule]
    new: Callable[[Forecasting, Task, Dataset], CaseRule]
    flag: str  # the one that names the cases
    foreign: set[str]  # flags for the other kind of target, which get the `complaint`
    complaint: str


_KINDS = {
    "numbers": _Kind(
        CutoffRule,
        _cutoff_rule,
        "--cutoff",
        {"positive"},
        "--positive names a class, but {target!r} is a number. Train with --classes, or give "
        "--cutoff.",
    ),
    "classes": _Kind(
        ClassRule,
        _class_rule,
        "--positive",
        {"cutoff", "cases", "bounds"},
        "{target!r} holds classes, so it has no --{flag}. Drop that; --positive names the cases.",
    ),
}
