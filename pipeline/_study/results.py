"""An outcome as the run's files and the body of the report."""

from collections.abc import Mapping

import numpy as np

from evaluation.comparison import Comparison, compare
from evaluation.explanations import Norms
from evaluation.metrics import score
from evaluation.outcome import OURS, Outcome
from evaluation.participants import averaged, occasions
from evaluation.periods import after_training, replay_monitor
from evaluation.screening import CaseRule
from evaluation.two_sample import Shift
from pipeline._options import Forecasting
from pipeline._report import Report, number
from pipeline._run import Run
from pipeline._study.cases import RULE_FILE
from pipeline._study.predictions import write_participants, write_predictions
from pipeline._study.sections import (
    accuracy,
    classes,
    decisions,
    explanations,
    screening,
    trust,
    uncertainty,
    verdict,
    visits,
)
from pipeline._study.sections.over_time import add_over_time
from pipeline._study.sections.wording import method_title


def present(
    run: Run,
    arguments: Forecasting,
    report: Report,
    outcome: Outcome,
    rule: CaseRule,
    norms: Norms,
    drift: Mapping[str, Shift] | None = None,
) -> Comparison | None:
    """Scores the model and its baselines on the same rows, and says what that shows."""
    task, once = outcome.task, outcome.once
    if outcome.fits:
        run.write_json(f"model/{RULE_FILE}", rule.model_dump())
    measures = trust.suspect_measures(outcome, norms)
    lines = write_predictions(run, arguments, outcome, rule, measures)
    comparison = compare(outcome)
    run.metrics |= {"target": task.target, "test": {"n": 0}, "baselines": {}}
    run.metrics |= comparison.as_metrics() if comparison else {}
    run.metrics["sources"] = outcome.model.sources_
    if outcome.has_classes:
        run.metrics |= {"classes": outcome.forecast.classes, "positive": rule.positive}
    if task.folds:
        run.metrics |= {"folds": task.folds, "repeats": task.repeats}
    if task.without:
        run.metrics["without"] = task.without
    if drift is not None:
        run.metrics["drift"] = drift
    people = by_person = None
    if task.noun == "participant":
        write_participants(run, arguments, outcome, rule, lines, np.arange(len(lines)))
    elif (codes := occasions(outcome)) is not None:
        people = averaged(outcome, codes)
        write_participants(run, arguments, people, rule, lines, codes)
        if by_person := compare(people):
            run.metrics["participants"] = by_person.as_metrics()

    verdict.give_verdict(run, report, outcome, comparison, drift)
    if not outcome.answered.any():
        return comparison
    section = accuracy.add_accuracy(report, outcome, comparison)
    if people and by_person:
        accuracy.add_participants(run, report, section, people, by_person)
    if rule.is_set:
        screening.add_screening(run, report, rule, outcome, people)
    if outcome.rows.facts is not None and outcome.rows.facts.filter(["time"]).dropna().size:
        _add_time(run, report, after_training(outcome), comparison)
    if drift is not None:
        trust.add_drift(report, outcome, drift)
    explanations.add_contributions(run, report, once, rule)
    explanations.add_cards(report, once, rule, norms)
    visits.add_visits(run, report, once, rule)
    if outcome.has_classes:
        classes.add_calibration(report, outcome, rule)
        classes.add_sources(run, report, outcome)
    else:
        uncertainty.add_calibration(report, once)
        uncertainty.add_sources(run, report, once)
    trust.add_distrust(run, report, once, measures[outcome.place["repeat"] <= 1])
    decisions.add_worth(run, report, once)
    decisions.add_deferral(run, report, once, arguments)
    return comparison


def _add_time(run: Run, report: Report, outcome: Outcome, comparison: Comparison | None) -> None:
    task, rows, forecast = outcome.task, outcome.rows, outcome.forecast
    assert rows.facts is not None
    rivals = {n: f for n, f in outcome.baselines.items() if comparison and n != comparison.guess}
    forecasts = {method_title(task, n): f for n, f in ({OURS: forecast} | rivals).items()}
    flags = {
        "Suspect source": forecast.suspect != "",
        "Column in conflict": forecast.suspect_column != "",
    }
    if (monitored := replay_monitor(outcome)) is not None:
        forecasts["Monitor, labels one row late"] = monitored
        flags = {"Monitor's alarm": monitored.alarm != ""} | flags
        scores = run.metrics["monitor"] = score(np.where(outcome.known, rows.y, np.nan), monitored)
        finding = (
            "Were each true value to arrive one row late, deepsplit monitor would bring the RMSE "
            f"to {number(scores['rmse'])} and coverage to {scores['coverage90']:.0%}."
        )
        run.say(finding)
        report.finding(finding)
    add_over_time(run, report, rows.facts["time"], rows.y, forecasts, flags)
