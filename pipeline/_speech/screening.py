"""The report's section on screening: who may score below the cut-off, and how often that holds."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evaluation.bootstrap import Estimate
from evaluation.plots import ACCENT, ALERT, MUTED, canvas, label
from evaluation.screening import FLAG_FROM, Screening, screen
from features.speech.corpora.facts import IMPAIRED
from pipeline._report import Report, number, span
from pipeline._run import Run
from pipeline._speech.data import SpeechData
from pipeline._study.data import Outcome

_FIGURES = ("sensitivity", "specificity", "auroc")


def add_screening(run: Run, report: Report, data: SpeechData, outcome: Outcome) -> None:
    cutoff, target, y = data.recipe.cutoff, outcome.task.target, outcome.rows.y
    assert cutoff is not None
    low_score = f"{target} below {cutoff:g}"
    chance = outcome.forecast.cdf(data.boundary)
    estimated, flagged = np.isfinite(chance), int((chance >= FLAG_FROM).sum())
    truths = {"score": (y < cutoff, outcome.known)}
    diagnosis = data.facts["diagnosis"][outcome.rows.ids]
    truths["diagnosis"] = (np.array(diagnosis == IMPAIRED), np.array(diagnosis.notna()) & estimated)
    results = {
        name: screen(chance[known], is_case[known], outcome.units[known])
        for name, (is_case, known) in truths.items()
        if known.any()
    }
    run.metrics["screening"] = {"cutoff": cutoff, "flagged": flagged} | {
        name: _record(result) for name, result in results.items()
    }

    section = report.section(
        "Screening",
        f"Each recording has a chance of {low_score}, in the column p_below_cutoff of "
        f"predictions.csv. It is flagged when that chance is at least {FLAG_FROM:.0%}: here "
        f"{flagged:,} of {outcome.count(estimated.sum())}. A flag is a reason to look closer, and "
        "no diagnosis.",
        after="Accuracy",
    )
    if not results:
        section.text("No true scores or diagnoses are known, so the flags could not be checked.")
        return
    titles = {"score": f"True {low_score}", "diagnosis": "The corpus's diagnosis"}
    section.table(
        pd.DataFrame(_row(titles[name], result) for name, result in results.items()),
        "How well the flags find the cases",
        "Sensitivity is the share of cases that were flagged, and specificity the share of the "
        "others that were not. AUROC is the chance that a case ranks above one of the others: 0.5 "
        "is guessing. Brackets hold 95% intervals. The model never sees a diagnosis.",
    )
    if "score" in results:
        known, result = outcome.known, results["score"]
        section.figure(
            _plot_chances(y[known], chance[known], data.boundary, target),
            f"Chance of {low_score}, against the true score",
            "Each dot is a recording. Those at the top left and bottom right are on the correct "
            "side. A cross at the bottom left is a missed case; at the top right, a false alarm.",
        )
        run.say(
            f"Screening for {low_score}: sensitivity {number(result.sensitivity.value, '.0%')}, "
            f"specificity {number(result.specificity.value, '.0%')}, "
            f"AUROC {number(result.auroc.value, '.2f')}."
        )


def _record(result: Screening) -> dict[str, object]:
    record: dict[str, object] = {"cases": result.cases, "others": result.others}
    for name in _FIGURES:
        value, low, high = getattr(result, name)
        record |= {name: value, f"{name}_interval": [low, high]}
    return record


def _row(title: str, result: Screening) -> dict[str, object]:
    def shown(estimate: Estimate, spec: str) -> str:
        interval = f" ({span(estimate.low, estimate.high, spec)})" * bool(np.isfinite(estimate.low))
        return number(estimate.value, spec) + interval

    return {
        "Checked against": title,
        "Cases": result.cases,
        "Others": result.others,
        "Sensitivity": shown(result.sensitivity, ".0%"),
        "Specificity": shown(result.specificity, ".0%"),
        "AUROC": shown(result.auroc, ".2f"),
    }


def _plot_chances(y: np.ndarray, chance: np.ndarray, cutoff: float, target: str) -> Figure:
    right = (chance >= FLAG_FROM) == (y < cutoff)
    with canvas(panels=1, columns=1, height=3.0) as (figure, (ax,)):
        ax.axvline(cutoff, color=MUTED, linestyle="--", linewidth=1)
        ax.axhline(FLAG_FROM, color=MUTED, linestyle="--", linewidth=1)
        ax.scatter(y[right], chance[right], s=22, color=ACCENT, alpha=0.7, linewidths=0)
        ax.scatter(y[~right], chance[~right], s=30, color=ALERT, marker="x")
        ax.set(xlabel=f"True {label(target)}", ylabel="Chance of a low score", ylim=(-0.04, 1.04))
    return figure
