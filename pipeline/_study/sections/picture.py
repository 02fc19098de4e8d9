"""The one picture on the first screen."""

import pandas as pd

from evaluation.case_rules import CutoffRule
from evaluation.plots.diagnosis import plot_counts
from evaluation.plots.estimates import plot_against_truth
from evaluation.row_scores import answers
from evaluation.scores import Scores
from evaluation.screening import Screening
from models.forecast.plots import MOST_INTERVALS, plot_forecast
from pipeline._report import Section
from pipeline._study.sections.classes import MOST_DRAWN, add_confusion


def add_picture(section: Section, scores: Scores) -> None:
    outcome = scores.outcome.once
    if not outcome.has_classes:
        _add_estimates(section, scores.once)
    elif scores.screen:
        _add_counts(section, scores.screen, str(scores.rule.positive))
    elif outcome.known.any() and len(outcome.forecast.classes) <= MOST_DRAWN:
        add_confusion(section, scores.outcome)
    else:
        counts = pd.Series(outcome.forecast.predicted).value_counts().head(6).reset_index()
        counts.columns = ["Class", f"{outcome.task.noun.capitalize()}s"]
        section.table(counts, "The classes given most often", "predictions.csv has each line.")


def _add_estimates(section: Section, scores: Scores) -> None:
    outcome, rule, task, known = (
        scores.outcome,
        scores.rule,
        scores.outcome.task,
        scores.outcome.known,
    )
    is_sampled = (known.sum() or outcome.answered.sum()) > MOST_INTERVALS
    more = f" {MOST_INTERVALS} are drawn, at random." if is_sampled else ""
    if not known.any():
        figure = plot_forecast(outcome.forecast, None, task.target)
        figure.set_size_inches(4.4, 3.3)
        section.figure(
            figure,
            f"Estimates of {task.target}",
            f"The line is each {task.noun}'s estimate, from lowest to highest. The band should "
            f"hold the true value nine times in ten.{more}",
        )
        return
    y, cutoff = outcome.rows.y[known], None
    marked = {"True value outside the range": outcome.scores["coverage90"].to_numpy()[known] == 0}
    if isinstance(rule, CutoffRule) and rule.is_set:
        is_case, flagged = rule.is_case(y), scores.flagged[known]
        marked = {"Missed case": is_case & ~flagged, "False alarm": flagged & ~is_case}
        cutoff, more = rule.boundary, f" The dashed line is the cut-off.{more}"
    section.figure(
        plot_against_truth(y, answers(outcome.forecast[known]), task.target, marked, cutoff),
        "Estimates against the truth" + ", in the first repeat" * (task.repeats > 1),
        f"Each dot is a {task.noun}, and its bar the range given. Perfect estimates would lie on "
        f"the diagonal.{more}",
    )


def _add_counts(section: Section, screen: Screening, positive: str) -> None:
    bars = {}
    if cases := screen.cases:
        missed = round(screen.missed)
        bars[f"{cases:,} cases ({positive})"] = {"found": cases - missed, "missed": missed}
    if others := screen.others:
        wrong = round(screen.false_alarms)
        bars[f"{others:,} others"] = {"cleared": others - wrong, "wrongly flagged": wrong}
    section.figure(plot_counts(bars), "Cases found and missed", "Blue is right, and red is wrong.")
