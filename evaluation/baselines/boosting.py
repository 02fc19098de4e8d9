"""Trees. The latest training rows choose how many and calibrate them; then they learn all rows."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from evaluation.baselines import Baseline
from evaluation.classification import class_nll
from evaluation.dataset import Split
from evaluation.design import model_design
from evaluation.linear import gaussian
from evaluation.metrics import rmse
from evaluation.task import Task
from models.forecast.classes import ClassForecast

_VALIDATION_SHARE = 0.2


def _number(task: Task, split: Split, model: Any) -> Any:
    train, seen, new = model_design(task, split, model)
    cut, y = round((1 - _VALIDATION_SHARE) * len(train)), train.y
    trees = HistGradientBoostingRegressor(max_iter=300, early_stopping=False)
    stages = trees.set_params(random_state=task.seed).fit(seen[:cut], y[:cut]).staged_predict
    errors = [rmse(y[cut:], estimates) for estimates in stages(seen[cut:])]
    trees.set_params(max_iter=1 + int(np.argmin(errors))).fit(seen, y)
    return gaussian(task, train, trees.predict(new), min(errors))


def _class(task: Task, split: Split, model: Any) -> Any:
    train, seen, new = model_design(task, split, model)
    cut, y = round((1 - _VALIDATION_SHARE) * len(train)), train.y
    classes, codes = np.unique(y, return_inverse=True)
    # A class first met in the latest rows must be known to the earlier fit too.
    fit = np.union1d(np.arange(cut), np.unique(codes, return_index=True)[1])
    trees = HistGradientBoostingClassifier(early_stopping=False, random_state=task.seed)
    stages = list(trees.fit(seen[fit], codes[fit]).staged_predict_proba(seen[cut:]))
    best = int(np.argmin([class_nll(codes[cut:], proba) for proba in stages]))
    trees.set_params(max_iter=1 + best).fit(seen, codes)
    return ClassForecast.from_proba(trees.predict_proba(new), classes, stages[best], y[cut:])


BASELINE = Baseline(
    "gradient boosting",
    "Trees on the same features: the usual choice for a log, though they cannot follow a trend "
    "beyond their training range.",
    {"numbers": _number, "classes": _class},
    applies=lambda task, train: task.ordered,
)
