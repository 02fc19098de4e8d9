"""What `adress`, `tabular` and `predict` share: from rows to forecasts, scores and a report."""

from pipeline._options import StudyOptions
from pipeline._study.data import Outcome, Rows, Task
from pipeline._study.flow import apply_model, check_study, run_study

__all__ = ["Outcome", "Rows", "StudyOptions", "Task", "apply_model", "check_study", "run_study"]
