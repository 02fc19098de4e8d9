"""Where a run answers each item of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378).

The numbers are the guideline's, and the words are ours.
"""

import pandas as pd

from evaluation.scores import Scores

_METHODS, _COHORT, _FLOW = "tables/methods.txt", "tables/cohort.csv", "tables/flow.csv"
_AUTHORS = "The authors must supply this."


def tripod_table(scores: Scores, audit: str | None) -> pd.DataFrame:
    task = scores.outcome.task
    by_site = "by_site in metrics.json, and the forest plot" * bool(scores.by_site)
    groups = "the report's Bias audit" * bool(audit)
    results = "tables/results.csv" * bool(scores.comparison)
    checked = "the report's Accuracy and Calibration" * bool(scores.comparison)
    if scores.decision_curve is not None:
        checked += ", and the decision curve under Finding the cases"
    items = [
        # The item, its subject, where the run answers it, and what is still the authors' part.
        ("1", "A title that names the model, the people and the outcome", "", ""),
        ("2", "The abstract", "", ""),
        ("3a", "The clinical setting, and why a model is needed", "", ""),
        ("3b", "Whom the model is for, and who would use it", "", ""),
        ("3c", "Known inequalities in health between groups", "", ""),
        ("4", "The study's aims", "", ""),
        ("5a", "Where the data came from, and why these data", "", ""),
        ("5b", "When they were collected", "", ""),
        ("6a", "The kind and number of centres", "", ""),
        ("6b", "Who could take part", "", ""),
        ("6c", "Any treatments, and how they were handled", "", ""),
        ("7", "Cleaning and checking the data", f"{_METHODS}, {_FLOW}", "any earlier steps"),
        ("8a", "The outcome", _METHODS, "how and when it was assessed"),
        ("8b", "Who assessed the outcome", "", ""),
        ("8c", "Whether they were blind to the predictors", "", ""),
        ("9a", "How the predictors were chosen", _METHODS, "the reasons"),
        ("9b", "What each predictor is", "sources in metrics.json", "how and when it was recorded"),
        ("9c", "Who judged any subjective predictor", "", ""),
        ("10", "Why the study is large enough", "", ""),
        ("11", "Missing values", f"{_METHODS}, {_FLOW}", ""),
        ("12a", "How the data were split", _METHODS, ""),
        ("12b", "How the predictors were scaled or transformed", _METHODS, ""),
        (
            "12c",
            "The model, its tuning and its internal validation",
            f"{_METHODS}, config.yaml",
            "",
        ),
        ("12d", "How differences between centres were handled", _METHODS * bool(by_site), ""),
        ("12e", "The measures of performance", _METHODS, ""),
        ("12f", "Any updating of the model", "", ""),
        ("12g", "How the evaluated predictions were made", f"{_METHODS}, predictions.csv", ""),
        ("13", "Any correction for rare classes", "config.yaml", "any resampling before the run"),
        ("14", "How fairness was addressed", groups, "why these groups"),
        ("15", "What the model gives, and any threshold", _METHODS, ""),
        ("16", "How the evaluation data differ from the training data", _COHORT, "the settings"),
        ("17", "Ethical approval and consent", "", ""),
        ("18a", "Funding", "", ""),
        ("18b", "Conflicts of interest", "", ""),
        ("18c", "The protocol", "", ""),
        ("18d", "Registration", "", ""),
        ("18e", "Access to the data", "", ""),
        ("18f", "Access to the code", "config.yaml", "where it is published"),
        ("19", "How patients and the public were involved", "", ""),
        ("20a", "The flow of participants", _FLOW, "exclusions made before the run"),
        ("20b", "The participants' characteristics", _COHORT, ""),
        ("20c", "Training and evaluation data side by side", _COHORT * (not task.folds), ""),
        ("21", "The numbers in each analysis", f"{_FLOW}, {_COHORT}", ""),
        ("22", "The model, in a form that others can use", "model/", "where it is published"),
        (
            "23a",
            "Performance, with intervals",
            ", ".join(filter(None, [results, checked, groups])),
            "",
        ),
        ("23b", "Performance in each centre", by_site, ""),
        ("24", "The results of any updating", "", ""),
        ("25", "What the results mean", "", ""),
        ("26", "Limitations", "", ""),
        (
            "27a",
            "Poor or missing input in use",
            "the report's What to distrust",
            "what users should do",
        ),
        ("27b", "The skills that users need", "", ""),
        ("27c", "Next steps for research", "", ""),
    ]
    return pd.DataFrame(
        (
            (
                item,
                subject,
                f"See {where}." + f" The authors must add {rest}." * bool(rest)
                if where
                else _AUTHORS,
            )
            for item, subject, where, rest in items
        ),
        columns=["Item", "Subject", "Where"],
    )
