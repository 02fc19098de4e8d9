from evaluation.baselines import Baseline
from evaluation.design import table_design
from evaluation.linear import linear_forecast

BASELINE = Baseline(
    "a linear model of the silences",
    "It hears only the stretches in which nobody speaks, so it should do no better than guessing.",
    lambda task, split, model: linear_forecast(task, *table_design("silence", split)),
    applies=lambda task, train: "silence" in {*task.baseline_features, *train.tables},
    alarm="The silent stretches alone beat guessing, so the recording conditions give the answer "
    "away: a room or a microphone may be passing for the speaker. Distrust every acoustic source.",
)
