from evaluation.baselines import Baseline

BASELINE = Baseline(
    "a unified deep ensemble",
    "The same network and settings, with one uncertainty for all sources. A tie is to be expected: "
    "it shows that an uncertainty for each source costs no accuracy, not that it adds any.",
    method="deep_ensemble",
    applies=lambda task, train: task.unified and task.method != "deep_ensemble",
)
