import numpy as np

from evaluation.baselines import Baseline
from evaluation.design import table_design
from evaluation.linear import linear_forecast

BASELINE = Baseline(
    "a linear model of the covariates",
    "It sees who speaks, by age, sex and schooling, and for how long, but nothing that is said.",
    lambda task, split, model: linear_forecast(task, *table_design("covariates", split)),
    applies=lambda task, train: np.size(train.tables.get("covariates", ())) > 0,
)
