"""What the sections call the methods, the scores and those who were studied."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from evaluation.baselines import baselines
from evaluation.outcome import OURS, Outcome
from evaluation.task import Task
from features.names import fold, label
from models.registry import find_methods
from pipeline._report import counted, joined, number, span, with_interval

_SCORES = {
    "rmse": ("RMSE", ""),
    "mae": ("MAE", ""),
    "r2": ("R²", ".2f"),
    "nll": ("NLL", ".2f"),
    "crps": ("CRPS", ""),
    "signed_error": ("Signed error", ""),
    "width90": ("Width", ""),
    "coverage90": ("Coverage", ".0%"),
    "accuracy": ("Accuracy", ".1%"),
    "error_rate": ("Error rate", ".1%"),
    "balanced_accuracy": ("Balanced accuracy", ".1%"),
    "auroc": ("AUROC", ".2f"),
    "log_loss": ("Log loss", ".3f"),
    "ece": ("ECE", ".1%"),
    "set_size": ("Set size", ".2f"),
}
TITLES = {key: title for key, (title, _) in _SCORES.items()}
SPECS = {key: spec for key, (_, spec) in _SCORES.items()}
FORMATS = dict(_SCORES.values())


def method_title(task: Task, name: str) -> str:
    """Our model's or a baseline's, as a heading."""
    if name == OURS:
        return find_methods()[task.method].title
    title = re.sub("^(an?|the) ", "", baselines()[name].title)
    return title[0].upper() + title[1:]


def source_title(outcome: Outcome, name: str, most: int = 3) -> str:
    """A cluster's number means nothing to a reader, so its columns follow it."""
    columns = outcome.model.sources_.get(name)
    return f"{name} ({joined(columns, most)})" if columns and name.startswith("cluster_") else name


def visit_name(visit: Any) -> str:
    return "" if pd.isna(visit) else label(visit).removesuffix(" 00:00:00")


def score_name(key: str) -> str:
    """As it reads within a sentence."""
    return TITLES[key] if TITLES[key].isupper() else TITLES[key].lower()


def shown(key: str, value: float | Sequence[float]) -> str:
    """A score, or an estimate of it with its interval."""
    if isinstance(value, Sequence):
        return with_interval(value, SPECS[key])
    return number(value, SPECS[key])


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, ".3f")


def in_whom(outcome: Outcome) -> str:
    """Such as: 120 recordings of 60 participants aged 61 to 89. Of the rows that were scored."""
    task, once = outcome.task, outcome.once
    rows = once.rows[once.known if once.known.any() else once.answered]
    who = task.count(len(rows))
    people = 0 if rows.participants is None else len(set(rows.participants))
    if task.person == "participant" and people == len(rows):
        who = counted(people, task.person)
    elif 0 < people < len(rows):
        if rows.visits is not None and not task.inputs:
            visits = set(zip(rows.participants, rows.visits, strict=True))
            who = counted(len(rows), "visit") if len(visits) == len(rows) else who
        who += f" of {counted(people, task.person)}"
    known = (name for name in task.covariates if fold(name) == "age" and rows.facts is not None)
    if task.person == "participant" and (name := next(known, None)):
        ages = pd.to_numeric(rows.facts[name], errors="coerce")  # type: ignore[index]
        who += f" aged {span(ages.min() // 1, ages.max() // 1, '.0f')}" * int(ages.nunique() > 1)
    return who


def chance_of(chance: float) -> str:
    """No model of ours can be certain."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def count_of(rows: float) -> str:
    """A count, which need not be whole if it is a mean over repeats."""
    if rows < 1e-6:
        return "none"
    return f"{'about ' * int(abs(rows - round(rows)) > 1e-6)}{rows:,.0f}"
