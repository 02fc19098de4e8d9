"""What `adress`, `tabular` and `predict` share: from rows to forecasts, scores and a report."""

from typing import Any

from evaluation.dataset import Dataset
from evaluation.study import Outcome
from evaluation.task import Task
from pipeline._study.flow import apply_model, check_study, run_study

__all__ = ["Dataset", "Outcome", "Task", "apply_model", "check_study", "run_study"]


class Rows(Dataset):
    def __init__(self, *parts: Any, covariates: Any, **known: Any) -> None:
        super().__init__(*parts, **known)
        self.tables = {"covariates": covariates}
