"""Where a run answers each item of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378).

The numbers are the guideline's, and the words are ours.
"""

import pandas as pd

from evaluation.scores import Scores
from pipeline._report import joined

_SUBJECTS = {
    "1": "A title that names the model, the people and the outcome",
    "2": "The abstract",
    "3a": "The clinical setting, and why a model is needed",
    "3b": "Whom the model is for, and who would use it",
    "3c": "Known inequalities in health between groups",
    "4": "The study's aims",
    "5a": "Where the data came from, and why these data",
    "5b": "When they were collected",
    "6a": "The kind and number of centres",
    "6b": "Who could take part",
    "6c": "Any treatments, and how they were handled",
    "7": "Cleaning and checking the data",
    "8a": "The outcome",
    "8b": "Who assessed the outcome",
    "8c": "Whether they were blind to the predictors",
    "9a": "How the predictors were chosen",
    "9b": "What each predictor is",
    "9c": "Who judged any subjective predictor",
    "10": "Why the study is large enough",
    "11": "Missing values",
    "12a": "How the data were split",
    "12b": "How the predictors were scaled or transformed",
    "12c": "The model, its tuning and its internal validation",
    "12d": "How differences between centres were handled",
    "12e": "The measures of performance",
    "12f": "Any updating of the model",
    "12g": "How the evaluated predictions were made",
    "13": "Any correction for rare classes",
    "14": "How fairness was addressed",
    "15": "What the model gives, and any threshold",
    "16": "How the evaluation data differ from the training data",
    "17": "Ethical approval and consent",
    "18a": "Funding",
    "18b": "Conflicts of interest",
    "18c": "The protocol",
    "18d": "Registration",
    "18e": "Access to the data",
    "18f": "Access to the code",
    "19": "How patients and the public were involved",
    "20a": "The flow of participants",
    "20b": "The participants' characteristics",
    "20c": "Training and evaluation data side by side",
    "21": "The numbers in each analysis",
    "22": "The model, in a form that others can use",
    "23a": "Performance, with intervals",
    "23b": "Performance in each centre",
    "24": "The results of any updating",
    "25": "What the results mean",
    "26": "Limitations",
    "27a": "Poor or missing input in use",
    "27b": "The skills that users need",
    "27c": "Next steps for research",
}
_AUTHORS_ADD = {
    "7": "any earlier steps",
    "8a": "how and when it was assessed",
    "9a": "the reasons",
    "9b": "how and when it was recorded",
    "13": "any resampling before the run",
    "14": "why these groups",
    "16": "the settings",
    "18f": "where it is published",
    "20a": "exclusions made before the run",
    "22": "where it is published",
    "27a": "what users should do",
}


def tripod_table(scores: Scores, audit: str | None) -> pd.DataFrame:
    answered, lines = _answered(scores, audit), []
    for item, subject in _SUBJECTS.items():
        where = "The authors must supply this."
        if places := [place for place, items in answered.items() if item in items.split()]:
            where = f"See {joined(places)}."
            where += f" The authors must add {_AUTHORS_ADD[item]}." if item in _AUTHORS_ADD else ""
        lines.append((item, subject, where))
    return pd.DataFrame(lines, columns=["Item", "Subject", "Where"])


def _answered(scores: Scores, audit: str | None) -> dict[str, str]:
    """By a file or a section of this run, the items that it answers."""
    places = {
        "tables/methods.txt": "7 8a 9a 11 12a 12b 12c 12e 12g 15" + " 12d" * bool(scores.by_site),
        "tables/flow.csv": "7 11 20a 21",
        "tables/cohort.csv": "20b 21" if scores.outcome.task.folds else "16 20b 20c 21",
        "sources in metrics.json": "9b",
        "config.yaml": "12c 13 18f",
        "predictions.csv": "12g",
        "model/": "22",
        "the report's What to distrust": "27a",
    }
    if scores.comparison:
        places |= {"tables/results.csv": "23a", "the report's Calibration": "23a"}
    if scores.screen:
        places["the report's Finding the cases"] = "23a"
    if audit:
        places["the report's Bias audit"] = "14 23a"
    if scores.by_site:
        places["by_site in metrics.json, with the report's forest plot"] = "23b"
    return places
