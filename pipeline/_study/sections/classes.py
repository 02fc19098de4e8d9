"""For classes: which are confused, and how well each is found."""

import numpy as np
import pandas as pd

from evaluation import classification
from evaluation.bootstrap import share_interval
from evaluation.outcome import Outcome
from evaluation.plots.diagnosis import plot_confusion, plot_roc
from evaluation.scores import Scores
from evaluation.scoring import as_arrays
from pipeline._report import Section, with_interval
from pipeline._study.sections.wording import FORMATS

MOST_DRAWN = 12
"""Classes in a figure."""


def add_confusion(section: Section, outcome: Outcome) -> None:
    known, repeats, classes = outcome.known, outcome.task.repeats, outcome.forecast.classes
    labels, proba = as_arrays(outcome.rows.y[known], outcome.forecast[known])
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (labels, proba.argmax(axis=1)), 1)
    section.figure(
        plot_confusion(counts / repeats, classes),
        "Which classes were confused",
        f"Each line counts the {outcome.task.noun}s of one true class by the class that the model "
        f"found likeliest{', on average over the repeats' * (repeats > 1)}. The diagonal is right.",
    )


def add_classes(section: Section, scores: Scores) -> None:
    outcome = scores.outcome
    known, noun, classes = outcome.known, outcome.task.noun, outcome.forecast.classes
    labels, proba = as_arrays(outcome.rows.y[known], outcome.forecast[known])
    repeats, said, units = outcome.task.repeats, proba.argmax(axis=1), outcome.units[known]
    if scores.screens and len(classes) <= MOST_DRAWN:  # otherwise it is on the first screen
        add_confusion(section, outcome)
    curves = {
        str(name): (proba[:, position], labels == position)
        for position, name in enumerate(classes)
        if 0 < np.sum(labels == position) < len(labels)
    }
    if 2 < len(classes) <= MOST_DRAWN and curves:
        section.figure(
            plot_roc(curves),
            "ROC curves: each class against the rest",
            "How many of a class are found as more false alarms are accepted. The top left corner "
            "is perfect, and the diagonal is guessing.",
        )
    right, covered = said == labels, outcome.scores["coverage90"].to_numpy()[known]
    shares = {
        name: {
            "Sensitivity": share_interval(right[own], units[own]),
            "Specificity": share_interval(said[~own] != position, units[~own]),
            "In its 90% set": share_interval(covered[own], units[own]),
        }
        for position, name in enumerate(classes)
        if (own := labels == position).any()
    }
    section.table(
        pd.DataFrame(
            {
                "Class": str(name),
                f"{noun.capitalize()}s": round(np.sum(outcome.rows.y[known] == name) / repeats),
            }
            | {title: with_interval(share, ".0%") for title, share in shares[name].items()}
            | {
                "AUROC": classification.auroc(*curves[str(name)]).item()
                if str(name) in curves
                else np.nan
            }
            for name in shares
        ),
        "Class by class",
        "Here each row gets its likeliest class. "
        "Sensitivity is the share of the class that was named, and specificity the share of the "
        "rest that was not taken for it. The sets promise 90% overall, not in every class. "
        "Brackets hold 95% intervals.",
        formats=FORMATS,
    )
