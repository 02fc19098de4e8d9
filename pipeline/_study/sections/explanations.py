"""Why each row got its estimate: the sources' contributions, and a card for each row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evaluation.case_rules import CaseRule
from evaluation.explanations import BASE, MOST_EXPLAINED, Norms, unusual_measures
from evaluation.outcome import Outcome
from evaluation.plots.estimates import plot_spreads
from evaluation.row_scores import answers
from evaluation.scores import Scores
from evaluation.scoring import ClassScoring
from features.names import label
from pipeline._report import Card, Report, joined, number, span
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._study.sections.wording import chance_of, source_title, visit_name

_MOST_PARTS = 8
_MOST_MEASURES = 3
_UNUSUAL = 1.5  # robust standard deviations
_CAVEAT = "This explains the model, not what causes the outcome."


def add_contributions(run: Run, report: Report, outcome: Outcome, rule: CaseRule) -> None:
    parts = outcome.contributions.drop(columns=BASE, errors="ignore").dropna(how="all")
    if not parts.size:
        return
    noun, sizes = outcome.task.noun, parts.abs().mean().sort_values(ascending=False)
    run.metrics["contributions"] = sizes.to_dict()
    what = f"estimate of {outcome.task.target}"
    if outcome.has_classes:
        explained = set(ClassScoring.explained(outcome.forecast, rule.positive)[outcome.answered])
        what = f"chance of {explained.pop() if len(explained) == 1 else 'its likeliest class'}"
    some = f" The first {MOST_EXPLAINED:,} {noun}s of each split are explained."
    report.section(
        "What drives the estimates",
        f"Each {noun}'s {what} is a base value plus a contribution from each source: its Shapley "
        f"value, from asking the model with and without it. The source "
        f"{source_title(outcome, sizes.index[0])} moves it most, by {number(sizes.iloc[0])} on "
        f"average. {_CAVEAT}{some * (len(outcome.contributions) < len(outcome.rows))}",
    ).figure(
        plot_spreads(parts[sizes.index], f"Added to the {what}"),
        "Contributions by source",
        f"Each dot is a {noun}, the line the median and the box the middle half. A source whose "
        "dots spread widely does most to tell them apart. predictions.csv has every value.",
    )


def add_cards(report: Report, scores: Scores, norms: Norms) -> None:
    outcome, task, total = scores.outcome, scores.outcome.task, len(scores.outcome.rows)
    if total > MOST_EXPLAINED:
        scores = Scores(outcome := outcome[np.arange(MOST_EXPLAINED)], scores.rule)
    rows, forecast = outcome.rows, outcome.forecast
    measures: dict[int, list[Any]] = {}
    for measure in unusual_measures(rows.X, norms, _MOST_MEASURES).itertuples():
        measures.setdefault(measure.row, []).append(measure)
    people = rows.ids if rows.participants is None else rows.participants
    if rows.participants is None and rows.facts is not None and "time" in rows.facts:
        people = rows.facts["time"].map(label, na_action="ignore").to_numpy()
    visits = [""] * len(rows)
    if rows.facts is not None and "visit" in rows.facts:
        visits = [visit_name(visit) for visit in rows.facts["visit"]]
    sources, gaps = forecast.missing.columns.to_numpy(), forecast.missing.to_numpy(bool)
    told = zip(_estimates(outcome), _flags(scores), _parts(outcome, scores.rule), strict=True)
    cards = []
    for row, ((estimate, note), (is_flagged, flag), (base, parts)) in enumerate(told):
        found, missing = measures.get(row, []), joined(sources[gaps[row]])
        readable = [m for m in found if task.readable is None or m.source in task.readable]
        is_own = pd.isna(people[row]) or people[row] == rows.ids[row]
        notes = [flag, note, missing and f"Missing: {missing}."]
        cards.append(
            Card(
                name=str(rows.ids[row]),
                owner="" if is_own else str(people[row]),
                estimate=estimate if outcome.answered[row] else "No estimate",
                visit=visits[row],
                truth=_truth(rows.y[row]),
                flagged=is_flagged,
                notes=[line for line in notes if line and outcome.answered[row]],
                base=base,
                parts=parts,
                measures=[_measure(m) for m in readable[:_MOST_MEASURES] if abs(m.z) >= _UNUSUAL],
                doubts=_doubts(outcome, row, found),
            )
        )
    report.section(
        f"Each {task.noun}",
        f"Open a card to see how its estimate came about, or to print it. {_CAVEAT}"
        + " The estimates are those of the first repeat." * (task.repeats > 1)
        + f" These are the first {len(cards):,} of {total:,}." * (total > len(cards)),
    ).cards(cards)


def _estimates(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """For each row, its estimate in a few words, and a sentence more."""
    forecast, target = outcome.forecast, outcome.task.target
    if not outcome.has_classes:
        for mean, low, high in answers(forecast).to_numpy():
            ends, estimate = span(low, high), number(mean, spec_for(low, high))
            note = f"The estimate of {target} is {estimate}, with a 90% range of {ends}."
            yield f"{estimate} ({ends})", note
        return
    classes, sets = forecast.classes, forecast.prediction_set().to_numpy()
    for proba, inside in zip(forecast.proba.to_numpy(), sets, strict=True):
        order = np.argsort(-proba)
        ranked = [f"{classes[c]} ({chance_of(proba[c])})" for c in order[:4]]
        note = (
            f"The likeliest {target} is {ranked[0]}, then {joined(ranked[1:])}. The shortlist, "
            f"which holds the truth nine times in ten, is {joined(classes[order[inside[order]]])}."
        )
        yield ranked[0], note


def _flags(scores: Scores) -> list[tuple[bool, str]]:
    """For each row, whether the screen flags it, and why."""
    rule, outcome = scores.rule, scores.outcome
    if not rule.is_set:
        return [(False, "")] * len(outcome.rows)
    case, told = rule.describe(outcome.task.target), []
    thresholds = np.broadcast_to(outcome.place.get("threshold", rule.threshold), len(outcome.rows))
    for is_flagged, chance, threshold in zip(
        scores.flagged, scores.chance, thresholds, strict=True
    ):
        line = "Flagged" if is_flagged else "Not flagged"
        line += f": the chance of {case} is {chance_of(chance)}"
        if threshold is not None:
            line += f", and the screen flags from {chance_of(threshold)}"
        told.append((bool(is_flagged), f"{line}."))
    return told


def _parts(outcome: Outcome, rule: CaseRule) -> list[tuple[str, list[tuple[str, str, int]]]]:
    """For each row, a sentence on its base, and the `parts` of its card."""
    table = outcome.contributions.reindex(range(len(outcome.rows)))
    if BASE not in table:
        return [("", [])] * len(table)
    scale = 100 if outcome.has_classes else 1
    bases, values = scale * table.pop(BASE), scale * table.to_numpy(float)
    names = [source_title(outcome, name) for name in table.columns]
    longest = np.quantile(np.nan_to_num(np.abs(values)).max(axis=1), 0.95) or 1.0
    spec, unit = "+" + spec_for(longest), " points" * outcome.has_classes
    subjects = (
        ClassScoring.explained(outcome.forecast, rule.positive) if outcome.has_classes else bases
    )
    told: list[tuple[str, list[tuple[str, str, int]]]] = []
    for base, row, subject in zip(bases, values, subjects, strict=True):
        if np.isnan(base):
            told.append(("", []))
            continue
        order = np.argsort(-np.abs(row), kind="stable")
        named = [(names[source], row[source]) for source in order if row[source]]
        if len(named) > _MOST_PARTS:
            rest = named[_MOST_PARTS - 1 :]
            named[_MOST_PARTS - 1 :] = [(f"{len(rest)} others", sum(value for _, value in rest))]
        start = f"The estimate starts at {number(base)}"
        if outcome.has_classes:
            start = f"The chance of {subject} starts at {base:.0f}%"
        bars = [
            (n, number(v, spec) + unit, round(max(-100, min(100, 100 * v / longest))))
            for n, v in named
        ]
        told.append((f"{start}, and the sources add:", bars))
    return told


def _doubts(outcome: Outcome, row: int, measures: list[Any]) -> list[str]:
    forecast, doubts = outcome.forecast, []
    if suspect := forecast.suspect[row]:
        worst = next((f" Above all, {_measure(m)}." for m in measures if m.source == suspect), "")
        doubts.append(f"{source_title(outcome, suspect)} is unlike anything in training.{worst}")
    if left_out := forecast.set_aside[row]:
        doubts.append(f"{left_out} was set aside, so the estimate rests on the other sources.")
    if column := forecast.suspect_column[row]:
        doubts.append(f"{column} does not fit the other columns.")
    if dissenter := forecast.dissenter[row]:
        dissenter = source_title(outcome, dissenter)
        doubts.append(f"{dissenter} contradicts the other sources. Check that it belongs here.")
    return doubts


def _measure(measure: Any) -> str:
    name = measure.measure.removeprefix(f"{measure.source}.")
    return (
        f"{name} ({measure.source}) is {number(measure.value)}, where {number(measure.usual)} "
        f"is usual"
    )


def _truth(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.6g}" if isinstance(value, float) else str(value)
