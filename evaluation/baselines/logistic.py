from evaluation.baselines import Baseline
from evaluation.design import model_design
from evaluation.linear import linear_forecast

BASELINE = Baseline(
    "logistic regression",
    "A linear model of the same features, with every step of any sequence.",
    lambda task, split, model: linear_forecast(task, *model_design(task, split, model)),
    applies=lambda task, train: task.head == "classes",
)
