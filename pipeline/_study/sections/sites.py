"""Whether the model holds at a site that it never saw."""

import pandas as pd

from evaluation.plots.estimates import plot_estimates
from evaluation.row_scores import estimate
from evaluation.scores import Scores
from pipeline._report import Report
from pipeline._study.sections.wording import TITLES, score_name, shown

_MOST_DRAWN = 40


def add_sites(report: Report, scores: Scores) -> None:
    if not (sites := scores.by_site):
        return
    outcome, column = scores.outcome, scores.outcome.task.leave_out
    overall = {k: estimate(v, outcome.units) for k, v in outcome.scores.iloc[:, :-1].items()}
    keys = list(map(str, overall))
    error = {name: site[keys[0]].value for name, site in sites.items()}
    best, worst = (pick(error, key=error.__getitem__) for pick in (min, max))
    finding = (
        f"By {column}, the {score_name(keys[0])} runs from {shown(keys[0], error[best])} ({best}) "
        f"to {shown(keys[0], error[worst])} ({worst})."
    )
    report.finding(finding)
    lines = {f"{name} ({site['n']:,})": site for name, site in list(sites.items())[:_MOST_DRAWN]}
    panels = {
        TITLES[key]: {name: site[key] for name, site in (lines | {"All": overall}).items()}
        for key in keys
    }
    references = {TITLES[keys[0]]: overall[keys[0]].value, "Signed error": 0, "Coverage": 0.9}
    report.section(
        f"Each {column} in turn",
        f"Each {column} was forecast by a model that never saw it. {finding}",
    ).figure(
        plot_estimates(panels, references=references, shares=("Coverage", "Error rate")),
        f"Forest plot by {column}",
        f"Bars are 95% intervals, and the number of {outcome.task.noun}s is in brackets. "
        + "A signed error above zero means that the estimates there are too high. "
        * (not outcome.has_classes)
        + "Where a bar is far from its line, deepsplit calibrate can adapt the model.",
    ).table(
        pd.DataFrame(
            {column: name, f"{outcome.task.noun.capitalize()}s": site["n"]}
            | {TITLES[key]: shown(key, site[key]) for key in keys}
            for name, site in sites.items()
        ),
        "The same as numbers",
        "Brackets hold 95% intervals.",
        folded=True,
    )
