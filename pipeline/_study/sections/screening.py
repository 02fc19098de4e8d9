"""How well the flags find the cases, and what acting on them would gain."""

import pandas as pd

from evaluation.plots.diagnosis import plot_decision_curve, plot_roc
from evaluation.scores import Scores
from pipeline._report import Report, Section, number, with_interval
from pipeline._study.sections.wording import chance_of

_FIGURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


def add_screening(report: Report, scores: Scores) -> None:
    rule, task, once = scores.rule, scores.outcome.task, scores.once
    if not rule.is_set:
        return
    case = rule.describe(task.target)
    section = report.section(
        "Finding the cases",
        f"Each {task.noun} has a chance of {case}, in the column {rule.column} of predictions.csv. "
        f"{threshold_method(scores)} Here {once.flagged.sum():,} of "
        f"{task.count(once.outcome.answered.sum())} are flagged"
        + " in the first repeat" * (task.repeats > 1)
        + ". A flag is a reason to look closer, and no diagnosis.",
    )
    if (first := scores.screen) is None:
        section.text("No true values or diagnoses are known, so the flags could not be checked.")
        return
    titles = dict.fromkeys(scores.screens, "Against the diagnosis")
    if scores.outcome.known.any():
        titles[next(iter(titles))] = f"Each {task.noun}"
    _add_table(section, scores, titles)
    report.finding(
        f"For {case}, sensitivity is {with_interval(first.sensitivity, '.0%')}, specificity "
        f"{with_interval(first.specificity, '.0%')} and AUROC {with_interval(first.auroc, '.2f')}."
    )
    if scores.decision_curve is None:
        return
    curves = {
        titles[name]: (scores.chance[known], is_case[known])
        for name, (known, is_case) in scores.truths.items()
        if len(set(is_case[known])) > 1
    }
    section.figure(
        [plot_roc(curves), plot_decision_curve(scores.decision_curve)],
        "ROC curve and decision curve",
        "The ROC curve shows how many cases are found as more false alarms are accepted. Its top "
        "left corner is perfect, and its diagonal is guessing. In the decision curve, acting from "
        "a chance of 20% means accepting four false alarms for each case found. Net benefit is "
        f"the cases found for each {task.noun}, less the false alarms weighed in that way. The "
        "model is of use where its line is above both of the others.",
    )


def threshold_method(scores: Scores) -> str:
    """Sentences on when a row is flagged, and why there."""
    rule, task = scores.rule, scores.outcome.task
    if rule.threshold is None:
        return f"A {task.noun} is flagged when it is likeliest to be a case."
    aim = "balance sensitivity and specificity"
    if rule.sensitivity is not None:
        aim = f"find {rule.sensitivity:.0%} of the cases"
    text = (
        f"The saved model flags a chance of {chance_of(rule.threshold)} or more. That threshold "
        f"was set on the training {task.noun}s alone, to {aim}."
    )
    if task.folds and scores.outcome.fits:
        text += f" Each fold was flagged by a threshold from its own training {task.noun}s."
    return text


def _add_table(section: Section, scores: Scores, titles: dict[str, str]) -> None:
    screens = {titles[name]: found for name, found in scores.screens.items()}
    if scores.by_person and scores.by_person.screen:
        screens["Each participant"] = scores.by_person.screen
    among = "among these. --prevalence gives them for another share of cases"
    if (prevalence := scores.rule.prevalence) is not None:
        among = f"where {number(prevalence * 100, 'g')}% are cases"
    section.table(
        pd.DataFrame(
            {
                title: {"Cases": f"{found.cases:,}", "Others": f"{found.others:,}"}
                | {t: with_interval(getattr(found, key), ".0%") for key, t in _FIGURES.items()}
                | {"AUROC": with_interval(found.auroc, ".2f")}
                for title, found in screens.items()
            }
        ).reset_index(names=""),
        "How well the flags find the cases",
        "Sensitivity is the share of cases that were flagged, and specificity the share of the "
        "others that were not. The predictive values are how often a flag is right and how "
        f"often its absence is, {among}. AUROC is the chance that a case ranks above one of "
        "the others: 0.5 is guessing. Brackets hold 95% intervals.",
    )
