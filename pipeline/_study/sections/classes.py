"""For classes: which are confused, whether the probabilities hold, and what each source says."""

import numpy as np
import pandas as pd

from evaluation import classification
from evaluation.bootstrap import share_interval
from evaluation.comparison import as_arrays
from evaluation.outcome import Outcome
from evaluation.plots.diagnosis import plot_confusion, plot_frequencies, plot_roc
from evaluation.screening import CaseRule
from pipeline._report import Report, Section, joined, with_interval
from pipeline._run import Run
from pipeline._study.sections.wording import FORMATS, TITLES

_MOST_DRAWN = 12  # classes
_FEWEST_FOR_A_CURVE = 10


def add_confusion(section: Section, outcome: Outcome) -> None:
    known, noun, classes = outcome.known, outcome.task.noun, outcome.forecast.classes
    labels, proba = as_arrays(outcome.rows.y[known], outcome.forecast[known])
    repeats, said, units = outcome.task.repeats, proba.argmax(axis=1), outcome.units[known]
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (labels, said), 1)
    if len(classes) <= _MOST_DRAWN:
        section.figure(
            plot_confusion(counts / repeats, classes),
            "Confusion matrix",
            f"Each line is a true class, and its cells count what the model said of those {noun}s"
            f"{', on average over the repeats' * (repeats > 1)}. The diagonal is right.",
        )
    curves = {
        str(name): (proba[:, position], labels == position)
        for position, name in enumerate(classes)
        if 0 < np.sum(labels == position) < len(labels)
    }
    if 2 < len(classes) <= _MOST_DRAWN and curves:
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
        "Sensitivity is the share of the class that was named, and specificity the share of the "
        "rest that was not taken for it. The sets promise 90% overall, not in every class. "
        "Brackets hold 95% intervals.",
        formats=FORMATS,
    )


def add_calibration(report: Report, outcome: Outcome, rule: CaseRule) -> None:
    if (rows := outcome.once.known.sum()) < _FEWEST_FOR_A_CURVE:
        return
    y, forecast = outcome.rows.y[outcome.known], outcome.forecast[outcome.known]
    labels, proba = as_arrays(y, forecast)
    stated, happened, what = (
        proba.max(axis=1),
        proba.argmax(axis=1) == labels,
        "the likeliest class",
    )
    if rule.positive is not None:
        stated, happened, what = rule.chance(forecast), rule.is_case(y), rule.positive
    bins = int(np.clip(rows // 15, 3, 10))
    report.section(
        "Calibration",
        f"Of the {outcome.task.noun}s given a 70% chance of a class, about 70% should have it.",
    ).figure(
        plot_frequencies(
            classification.frequencies(stated, happened, outcome.units[outcome.known], bins), what
        ),
        "Reliability diagram",
        f"The {outcome.task.noun}s are put in {bins} groups by their stated chance of {what}. A "
        "dot on the diagonal means that chance was right; its bar is a 95% interval.",
    )


def add_sources(run: Run, report: Report, outcome: Outcome) -> None:
    if not (alone := outcome.forecast.source_proba) or not outcome.known.any():
        return
    labels, scores = as_arrays(outcome.rows.y, outcome.forecast)[0], {}
    for name, proba in alone.items():
        if (rows := outcome.known & proba.notna().all(axis="columns").to_numpy()).any():
            arrays = labels[rows], proba.to_numpy(float)[rows]
            scores[name] = {
                "accuracy": classification.accuracy(*arrays),
                "auroc": classification.class_auroc(*arrays),
                "log_loss": classification.class_nll(*arrays),
            }
    run.metrics["by_source"] = scores
    table = pd.DataFrame(scores).T.rename(columns=TITLES).reset_index(names="Source")
    table["Columns"] = [joined(outcome.model.sources_.get(name, ()), 4) for name in scores]
    report.section(
        "What each source says alone",
        "Each source gives its own probabilities, and the model's answer pools them.",
    ).table(table, "The sources", "Each is scored on the rows that have it.", formats=FORMATS)
