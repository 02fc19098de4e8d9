"""Why each row got its estimate: the sources' contributions, and a card for each row."""

from typing import Any

import numpy as np
import pandas as pd

from evaluation.explanations import BASE, MOST_EXPLAINED, Norms, unusual_measures
from evaluation.outcome import Outcome
from evaluation.plots.people import plot_contributions
from evaluation.row_scores import answers
from evaluation.screening import CaseRule
from features.names import label
from pipeline._report import Card, Report, joined, number, span
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._study.predictions import explained_class

_MOST_PARTS = 8
_MOST_MEASURES = 3
_UNUSUAL = 1.5  # robust standard deviations
_CAVEAT = "This explains the model, not the disease or the process behind the data."


def add_contributions(run: Run, report: Report, outcome: Outcome, rule: CaseRule) -> None:
    parts = outcome.contributions.drop(columns=BASE, errors="ignore").dropna(how="all")
    if not parts.size:
        return
    noun, sizes = outcome.task.noun, parts.abs().mean().sort_values(ascending=False)
    run.metrics["contributions"] = sizes.to_dict()
    what = f"estimate of {outcome.task.target}"
    if outcome.has_classes:
        explained = set(explained_class(outcome, rule)[outcome.answered])
        what = f"chance of {explained.pop() if len(explained) == 1 else 'its likeliest class'}"
    some = f" The first {MOST_EXPLAINED:,} {noun}s of each split are explained."
    report.section(
        "What drives the estimates",
        f"Each {noun}'s {what} is a base value plus a contribution from each source: its Shapley "
        f"value, from asking the model with and without it. {sizes.index[0]} moves it most, by "
        f"{number(sizes.iloc[0])} on average. {_CAVEAT}"
        + some
        * (len(outcome.contributions) < len(outcome.rows)),
    ).figure(
        plot_contributions(parts[sizes.index], what),
        "Contributions by source",
        f"Each dot is a {noun}, the line the median and the box the middle half. A source whose "
        "dots spread widely does most to tell them apart. predictions.csv has every value.",
    )


def add_cards(report: Report, outcome: Outcome, rule: CaseRule, norms: Norms) -> None:
    task, total = outcome.task, len(outcome.rows)
    if total > MOST_EXPLAINED:
        outcome = outcome[np.arange(MOST_EXPLAINED)]
    rows, forecast = outcome.rows, outcome.forecast
    measures: dict[int, list[Any]] = {}
    for measure in unusual_measures(rows.X, norms, _MOST_MEASURES).itertuples():
        measures.setdefault(measure.row, []).append(measure)
    people = rows.ids if rows.participants is None else rows.participants
    if rows.participants is None and rows.facts is not None and "time" in rows.facts:
        people = rows.facts["time"].map(label, na_action="ignore").to_numpy()
    cards = []
    for row, ((estimate, notes), (base, parts)) in enumerate(
        zip(
            _estimates(outcome, rule),
            _parts(outcome, rule),
            strict=True,
        )
    ):
        found = measures.get(row, [])
        readable = [m for m in found if task.readable is None or m.source in task.readable]
        cards.append(
            Card(
                name=str(rows.ids[row]),
                owner=""
                if pd.isna(people[row]) or people[row] == rows.ids[row]
                else str(people[row]),
                estimate=estimate,
                truth=_truth(rows.y[row]),
                notes=[notes],
                base=base,
                parts=parts,
                measures=[_measure(m) for m in readable[:_MOST_MEASURES] if abs(m.z) >= _UNUSUAL],
                doubts=_doubts(forecast, row, found),
            )
        )
    report.section(
        f"Each {task.noun}",
        "Open a card for what each source contributed, the measures furthest from the training "
        f"{task.noun}s' median, and what to distrust. {_CAVEAT}"
        + " Forecasts are those of the first repeat." * (task.repeats > 1)
        + f" These are the first {len(cards):,} of {total:,}." * (total > len(cards)),
    ).cards(cards)


def _estimates(outcome: Outcome, rule: CaseRule) -> list[tuple[str, str]]:
    """For each row, its estimate in a few words, and a sentence more."""
    forecast, told = outcome.forecast, []
    if outcome.has_classes:
        for proba, inside in zip(
            forecast.proba.to_numpy(), forecast.prediction_set().to_numpy(), strict=True
        ):
            order = np.argsort(-proba)
            ranked = [f"{forecast.classes[c]} ({_chance(proba[c])})" for c in order[:4]]
            names = joined(forecast.classes[order[inside[order]]])
            told.append((ranked[0], f"Then {joined(ranked[1:])}. The 90% set holds {names}."))
    else:
        chances = rule.chance(forecast) if rule.is_set else np.zeros(len(forecast))
        for (mean, low, high), chance in zip(answers(forecast).to_numpy(), chances, strict=True):
            note = (
                f"Chance of {rule.describe(outcome.task.target)}: {_chance(chance)}."
                if rule.is_set
                else ""
            )
            told.append((f"{number(mean, spec_for(low, high))} (90%: {span(low, high)})", note))
    return [
        both if ok else ("No estimate", "") for both, ok in zip(told, outcome.answered, strict=True)
    ]


def _parts(outcome: Outcome, rule: CaseRule) -> list[tuple[str, list[tuple[str, str, int]]]]:
    """For each row, a sentence on its base, and the `parts` of its card."""
    table = outcome.contributions.reindex(range(len(outcome.rows)))
    if BASE not in table:
        return [("", [])] * len(table)
    scale = 100 if outcome.has_classes else 1
    bases, names, values = scale * table.pop(BASE), table.columns, scale * table.to_numpy(float)
    longest = np.quantile(np.nan_to_num(np.abs(values)).max(axis=1), 0.95) or 1.0
    spec, unit = "+" + spec_for(longest), " points" * outcome.has_classes
    subjects = explained_class(outcome, rule) if outcome.has_classes else bases
    told: list[tuple[str, list[tuple[str, str, int]]]] = []
    for base, row, subject in zip(bases, values, subjects, strict=True):
        if np.isnan(base):
            told.append(("", []))
            continue
        order = np.argsort(-np.abs(row), kind="stable")
        named = [(str(names[source]), row[source]) for source in order if row[source]]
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


def _doubts(forecast: Any, row: int, measures: list[Any]) -> list[str]:
    doubts = []
    if suspect := forecast.suspect[row]:
        worst = next((f" Above all, {_measure(m)}." for m in measures if m.source == suspect), "")
        doubts.append(f"{suspect} is unlike anything in training.{worst}")
    if column := forecast.suspect_column[row]:
        doubts.append(f"{column} does not fit the other columns.")
    if dissenter := forecast.dissenter[row]:
        doubts.append(f"{dissenter} contradicts the other sources. Check that it belongs here.")
    return doubts


def _measure(measure: Any) -> str:
    name = measure.measure.removeprefix(f"{measure.source}.")
    return (
        f"{name} ({measure.source}) is {number(measure.value)}, where {number(measure.usual)} "
        f"is usual ({number(measure.z, '+,.1f')} s.d.)"
    )


def _truth(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.6g}" if isinstance(value, float) else str(value)


def _chance(chance: float) -> str:
    """No model of ours can be certain."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
