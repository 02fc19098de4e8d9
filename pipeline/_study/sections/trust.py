"""Which source, column or row to distrust, and which source has drifted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evaluation.explanations import Norms, unusual_measures
from evaluation.outcome import Outcome
from evaluation.row_scores import answers, averages
from evaluation.two_sample import FEWEST_UNITS, Shift, shifted_sources
from pipeline._report import Report, Section, joined
from pipeline._run import Run
from pipeline._study.sections.wording import FORMATS, TITLES

_MOST_FLAGGED = 15


def add_distrust(run: Run, report: Report, outcome: Outcome, measures: np.ndarray) -> None:
    forecast, noun = outcome.forecast, outcome.task.noun
    intro = (
        f"Novelty says how unlike the training {noun}s one source looks. A source is called "
        f"suspect when it is so strange that only {outcome.model.false_alarm_rate * 100:g}% of "
        f"clean {noun}s would raise the alarm. The stated uncertainty does not show this: a broken "
        "source often looks sure of itself. "
    )
    if len(forecast.conflict.columns):
        intro += (
            "Conflict marks a value that is plausible alone but does not fit the other columns. "
        )
    if len(forecast.dissent.columns):
        intro += (
            "A dissenting source looks ordinary but contradicts the others, as when a file is "
            "attached to the wrong person. "
        )
    intro += (
        "Where a suspect source was set aside, the forecast was made without it."
        if outcome.model.set_aside
        else "This model uses suspect sources all the same. --set-aside leaves them out."
    )
    section = report.section("What to distrust", intro)
    run.metrics["flags"] = flags = {
        "suspect": _counts(forecast.suspect),
        "set_aside": _counts(forecast.set_aside),
        "suspect_column": _counts(forecast.suspect_column),
        "dissenter": _counts(forecast.dissenter),
        "missing": {name: count for name, count in forecast.missing.sum().items() if count},
    }
    if not any(flags.values()):
        section.text(f"No source was suspect or missing in any {noun}.")
        return
    section.table(
        _conditions(outcome),
        "How forecasts fared",
        "Without a source the model still answers, and should grow less sure, enough to keep its "
        f"coverage. Figures from a handful of {noun}s are mostly chance.",
        formats=FORMATS,
    )
    _add_flagged(section, outcome, measures)


def add_drift(report: Report, outcome: Outcome, drift: Mapping[str, Shift]) -> None:
    noun = outcome.task.noun
    section = report.section(
        "Drift",
        f"For each source, a classifier tries to tell these {noun}s from those in training. If it "
        "can, that source has changed, and the intervals may no longer hold.",
    )
    if all(np.isnan(shift.shift_auroc) for shift in drift.values()):
        section.text(
            f"Not tested: that takes at least {FEWEST_UNITS} independent {noun}s. "
            f"Novelty, under What to distrust, judges each {noun} on its own."
        )
    else:
        add_shifts(section, drift, "Has a source changed since training?")


def add_shifts(section: Section, shifts: Mapping[str, Shift], title: str) -> None:
    shifted = shifted_sources(shifts)

    def reading(name: str) -> str:
        if np.isnan(shifts[name].shift_auroc):
            return "too little data to test"
        return "differs" if name in shifted else "no clear difference"

    table = pd.DataFrame(shifts.values()).set_axis(["AUROC", "p-value"], axis="columns")
    table.insert(0, "Source", list(shifts))
    section.table(
        table.assign(Reading=[reading(name) for name in shifts]),
        title,
        "AUROC is 0.5 when the classifier can only guess, and 1 when it is never wrong. The "
        "p-value is how often shuffled labels did as well; 0.001 is the least it can be. A source "
        "differs if its AUROC is at least 0.6 and its p-value is under 0.05 shared among sources.",
        formats={"AUROC": ".2f", "p-value": ".3f"},
        highlight=[position for position, name in enumerate(shifts) if name in shifted],
    )


def _counts(names: np.ndarray) -> dict[str, int]:
    return pd.Series(names[names != ""]).value_counts().to_dict()


def _conditions(outcome: Outcome) -> pd.DataFrame:
    forecast = outcome.forecast
    missing = forecast.missing.drop(columns=list(outcome.task.without))
    conditions = {"A column in conflict": forecast.suspect_column != ""}
    conditions |= {f"Suspect: {name}": forecast.suspect == name for name in missing}
    conditions |= {f"Dissenting: {name}": forecast.dissenter == name for name in missing}
    conditions |= {f"Missing: {name}": missing[name].to_numpy() for name in missing}
    conditions = {"No problem found": ~np.any(list(conditions.values()), axis=0)} | conditions
    lines = pd.DataFrame(
        {"Condition": name, f"{outcome.task.noun.capitalize()}s": count}
        | averages(outcome.scores[rows])
        for name, rows in conditions.items()
        if (count := np.sum(rows & outcome.answered))
    )
    return lines.dropna(axis="columns", how="all").rename(columns=TITLES)


def suspect_measures(outcome: Outcome, norms: Norms) -> np.ndarray:
    """For each row, the column of its suspect source that lies furthest from its norm, or ""."""
    suspects, measures = outcome.forecast.suspect, np.full(len(outcome.rows), "", object)
    flagged = np.flatnonzero(suspects != "")
    found = unusual_measures(outcome.rows[flagged].X, norms, 1)
    rows = flagged[found["row"].to_numpy(int)]
    own = found["source"].to_numpy() == suspects[rows]
    measures[rows[own]] = found["measure"].to_numpy()[own]
    return measures


def _add_flagged(section: Section, outcome: Outcome, measures: np.ndarray) -> None:
    forecast = outcome.forecast
    flagged = np.flatnonzero(forecast.suspect + forecast.suspect_column + forecast.dissenter != "")
    if not len(flagged):
        return
    novelty = forecast.novelty.iloc[flagged].max(axis="columns").to_numpy()
    rows = flagged[np.argsort(-novelty, kind="stable")[:_MOST_FLAGGED]]
    table = pd.DataFrame(
        {
            "ID": outcome.rows.ids[rows].astype(str),
            "Suspect source": forecast.suspect[rows],
            "Its most unusual measure": measures[rows],
            "Set aside": forecast.set_aside[rows],
            "Column in conflict": forecast.suspect_column[rows],
            "Dissenting source": forecast.dissenter[rows],
            "Estimate": answers(forecast[rows])["estimate"],
            "Truth": outcome.rows.y[rows],
        }
    )
    reading = (
        "The most novel come first. Each is a reason to look at the input, not proof of a fault."
    )
    if columns := _counts(forecast.suspect_column):
        counts = joined(f"{name} ({count:,})" for name, count in columns.items())
        reading += f" Columns named, with how often: {counts}."
    section.table(
        table.mask(table.eq("")).dropna(axis="columns", how="all"),
        f"Check these first ({len(rows)} of {len(flagged):,})",
        reading,
    )
