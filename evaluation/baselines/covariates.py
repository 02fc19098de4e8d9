from typing import Any

import pandas as pd

from evaluation.baselines import Baseline
from evaluation.dataset import Split
from evaluation.linear import linear_forecast, standardised
from evaluation.task import Task


def forecast(task: Task, split: Split, model: Any) -> Any:
    if not split.pool.tables.get("covariates", pd.DataFrame()).size:
        return None
    train, new = split.train, split.new.tables.get("covariates", pd.DataFrame(index=split.new.ids))
    return linear_forecast(task, train, *standardised(train.tables["covariates"], new))


BASELINE = Baseline("ridge on covariates alone", "It sees who speaks, not what is said.", forecast)
