"""What `adress`, `tabular` and `predict` share: from rows to forecasts, scores and a report."""

from evaluation.dataset import Dataset
from evaluation.outcome import Outcome
from evaluation.task import Task
from pipeline._study.flow import apply_model, check_study, run_study

__all__ = ["Dataset", "Outcome", "Task", "apply_model", "check_study", "run_study"]
