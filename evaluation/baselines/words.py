from typing import Any

from evaluation.baselines import Baseline
from evaluation.dataset import Split
from evaluation.design import table_design
from evaluation.linear import linear_forecast
from evaluation.task import Task


def forecast(task: Task, split: Split, model: Any) -> Any:
    # Standardising would give a word that few said the weight of one that many did.
    return linear_forecast(task, *table_design("words", split, standardise=False))


BASELINE = Baseline(
    "a linear model of the words",
    "It sees which words were said, as TF-IDF: the usual method for this job.",
    forecast,
    applies=lambda task, train: "words" in {*task.baseline_features, *train.tables},
)
