from evaluation.baselines import Baseline

BASELINE = Baseline(
    "a unified deep ensemble",
    "It has one sigma for all sources together.",
    method="deep_ensemble",
)
