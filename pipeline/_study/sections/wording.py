"""What the sections call the methods and the scores."""

import re
from collections.abc import Sequence

from evaluation.baselines import baselines
from evaluation.outcome import OURS
from evaluation.task import Task
from models.registry import find_methods
from pipeline._report import number, with_interval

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


def count_of(rows: float) -> str:
    """A count, which need not be whole if it is a mean over repeats."""
    return f"{'about ' * int(abs(rows - round(rows)) > 1e-6)}{rows:,.0f}"
