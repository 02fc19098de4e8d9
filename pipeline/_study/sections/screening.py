"""Who may be a case, and how well the flags find the cases."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evaluation.outcome import Outcome
from evaluation.plots.diagnosis import plot_chances, plot_roc
from evaluation.screening import FLAG_FROM, CaseRule, Screening, screen
from pipeline._report import Report, number, with_interval
from pipeline._run import Run
from pipeline._study.sections.wording import count_of

_RARE = 0.3  # a class this rare is seldom the likeliest, so a lower threshold is shown too
_FIGURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


class _Check(NamedTuple):
    """The flags against one truth. Counts are those of one repeat."""

    title: str
    cases: int
    others: int
    result: Screening
    curve: tuple[np.ndarray, np.ndarray]


def add_screening(
    run: Run, report: Report, rule: CaseRule, outcome: Outcome, people: Outcome | None
) -> None:
    task, once, case = outcome.task, outcome.once, rule.describe(outcome.task.target)
    flagged = int(rule.flagged(once.forecast).sum())
    checks = _checks(rule, outcome, people)
    run.metrics["screening"] = rule.model_dump(exclude={"whole_scores"}, exclude_none=True)
    run.metrics["screening"] |= {"flagged": flagged} | {n: _record(c) for n, c in checks.items()}
    when = f"that chance is at least {FLAG_FROM:.0%}"
    column = f"p_{rule.cases}_cutoff"
    if outcome.has_classes:
        when, column = "that is its likeliest class", f"p_{rule.positive}"
    section = report.section(
        "Finding the cases",
        f"Each {task.noun} has a chance of {case}, in the column {column} of predictions.csv. It "
        f"is flagged when {when}: here {flagged:,} of {outcome.count(once.answered.sum())}"
        + " in the first repeat" * (task.repeats > 1)
        + ". A flag is a reason to look closer, and no diagnosis.",
    )
    if not checks:
        section.text("No true values or diagnoses are known, so the flags could not be checked.")
        return
    among = "among these; --prevalence gives them for another share of cases"
    if rule.prevalence is not None:
        among = f"where {rule.prevalence * 100:g}% are cases"
    section.table(
        pd.DataFrame(
            {
                check.title: {"Cases": f"{check.cases:,}", "Others": f"{check.others:,}"}
                | {t: with_interval(getattr(check.result, k), ".0%") for k, t in _FIGURES.items()}
                | {"AUROC": with_interval(check.result.auroc, ".2f")}
                for check in checks.values()
            }
        ).reset_index(names=""),
        "How well the flags find the cases",
        "Sensitivity is the share of cases that were flagged, and specificity the share of the "
        "others that were not. The predictive values are how often a flag is right and how "
        f"often its absence is, {among}. AUROC is the chance that a case ranks above one of "
        "the others: 0.5 is guessing. Brackets hold 95% intervals.",
    )
    curves = {
        c.title: c.curve for n, c in checks.items() if c.cases and c.others and n != "lenient"
    }
    if curves:
        section.figure(
            plot_roc(curves),
            f"ROC curve for {case}",
            "How many cases are found as the threshold falls and more false alarms are accepted. "
            "The top left corner is perfect, and the diagonal is guessing.",
        )
    if "score" in checks:
        y, forecast = once.rows.y[once.known], once.forecast[once.known]
        right = rule.flagged(forecast) == rule.is_case(y)
        section.figure(
            plot_chances(y, rule.chance(forecast), right, rule.boundary, task.target),
            f"Chance of {case}, against the true score",
            f"Each dot is a {task.noun}. A cross below the line is a missed case, and one above it "
            "a false alarm.",
        )
    finding = _finding(case, next(iter(checks.values())), rule, outcome)
    if lenient := checks.get("lenient"):
        finding += (
            f" {lenient.title}, the cases' share in training, finds "
            f"{number(lenient.result.sensitivity.value, '.0%')} at a specificity of "
            f"{number(lenient.result.specificity.value, '.0%')}."
        )
    run.say(finding)
    report.finding(finding)


def _checks(rule: CaseRule, outcome: Outcome, people: Outcome | None) -> dict[str, _Check]:
    def check(title: str, scored: Outcome, truth: Any = None, flags: Any = None) -> _Check:
        known = scored.known if truth is None else truth.notna().to_numpy() & scored.answered
        is_case = (rule.is_case(scored.rows.y) if truth is None else truth.isin([1]).to_numpy())[
            known
        ]
        flagged = (rule.flagged(scored.forecast) if flags is None else flags)[known]
        chance, first = rule.chance(scored.forecast)[known], scored.place["repeat"][known] <= 1
        result = screen(chance, flagged, is_case, scored.units[known], rule.prevalence)
        counts = int(np.sum(is_case & first)), int(np.sum(~is_case & first))
        return _Check(title, *counts, result, (chance, is_case))

    key, facts = "diagnosis" if outcome.has_classes else "score", outcome.rows.facts
    checks = {key: check(f"Each {outcome.task.noun}", outcome)}
    if people:
        checks["participants"] = check("Each participant", people)
    if not outcome.has_classes and facts is not None and "case" in facts:
        checks["diagnosis"] = check("Against the diagnosis", outcome, truth=facts["case"])
    if "commonest" in outcome.baselines:  # whose chance is the share in that split's training rows
        share = rule.chance(outcome.baselines["commonest"])
        if share.mean() < _RARE:
            flags = rule.chance(outcome.forecast) > share
            checks["lenient"] = check(
                f"Flagging any chance over {share.mean():.0%}", outcome, flags=flags
            )
    return {name: each for name, each in checks.items() if each.cases + each.others}


def _record(check: _Check) -> dict[str, Any]:
    record: dict[str, Any] = {"cases": check.cases, "others": check.others}
    for name, (value, low, high) in check.result._asdict().items():
        record |= {name: value, f"{name}_interval": [low, high]}
    return record


def _finding(case: str, check: _Check, rule: CaseRule, outcome: Outcome) -> str:
    result, clauses = check.result, []
    if check.cases:
        found = count_of(result.sensitivity.value * check.cases)
        clauses.append(
            f"flags {found} of {outcome.count(check.cases)} with {case} "
            f"(sensitivity {result.sensitivity.value:.0%})"
        )
    if check.others:
        alarms = count_of((1 - result.specificity.value) * check.others)
        clauses.append(
            f"wrongly flags {alarms} of {check.others:,} without (specificity "
            f"{result.specificity.value:.0%})"
        )
    finding = f"It {', and '.join(clauses)}."
    if rule.prevalence is not None and np.isfinite(result.ppv.value):
        finding += (
            f" Where {rule.prevalence * 100:g}% are cases, {number(result.ppv.value, '.0%')} of "
            "its flags would be right."
        )
    return finding
