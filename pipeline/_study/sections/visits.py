"""Each participant's course, and the change between visits."""

import pandas as pd

from evaluation.case_rules import CaseRule
from evaluation.outcome import Outcome
from evaluation.plots.estimates import plot_courses
from evaluation.visits import class_courses, courses
from pipeline._report import Report, counted, with_interval
from pipeline._run import Run
from pipeline._study.sections.wording import visit_name

_MOST_DRAWN = 6


def add_visits(run: Run, report: Report, outcome: Outcome, rule: CaseRule) -> None:
    if outcome.rows.visits is None:
        return
    if not len(visits := class_courses(outcome) if outcome.has_classes else courses(outcome)):
        return
    visits["visit"] = visits["visit"].map(visit_name)
    run.write_csv("visits.csv", visits)
    people, column = visits["participant"].unique(), "mean"
    what, who = f"Estimated {outcome.task.target}", counted(len(people), outcome.task.person)
    text = f"{who} came more than once. visits.csv lists each visit."
    table = visits[["participant", "visit"]].rename(columns=str.capitalize)
    if outcome.has_classes:
        name = rule.positive or outcome.forecast.classes[-1]
        column, what = f"p_{name}", f"Chance of {name}"
        table[what] = visits[column].map("{:.0%}".format)
        table = table.assign(**{"90% set": visits["set"], "Truth": visits["target"]})
        reading = "A change is clear only where two visits' sets have no class in common."
    else:
        changes = visits.dropna(subset="change")
        is_clear = (changes["change_lower"] > 0) | (changes["change_upper"] < 0)
        text += f" The interval excludes zero for {is_clear.sum():,} of {len(changes):,} changes."
        run.metrics["visits"] = {"changes": len(changes), "clear": is_clear.sum()}
        if len(checked := changes.dropna(subset="true_change")):
            held = checked["true_change"].between(checked["change_lower"], checked["change_upper"])
            run.metrics["visits"]["coverage90"] = held.mean()
            text += f" The intervals held {held.mean():.0%} of the true changes."
        table["Estimate"] = _intervals(visits[["mean", "lower", "upper"]])
        table["Change"] = _intervals(visits[["change", "change_lower", "change_upper"]])
        table = table.assign(**{"Truth": visits["target"], "True change": visits["true_change"]})
        reading = (
            "Each change is since the visit before. Its 90% interval allows for the part of the "
            "error that one person's visits share."
        )
        if outcome.task.history:
            reading = (
                "Each change is from the true score at the visit before, with its 90% interval."
            )
    report.section("Visits", text).figure(
        plot_courses(visits[visits["participant"].isin(people[:_MOST_DRAWN])], column, what),
        f"The course of {'each' if len(people) <= _MOST_DRAWN else f'the first {_MOST_DRAWN}'}",
        "Visits run from left to right. Each is forecast "
        + ("knowing the earlier true scores." if outcome.task.history else "on its own."),
    ).table(
        table.dropna(axis="columns", how="all"), "Visit by visit", reading, folded=len(table) > 20
    )


def _intervals(estimates: pd.DataFrame) -> list[str]:
    return [with_interval(estimate) for estimate in estimates.to_numpy().tolist()]
