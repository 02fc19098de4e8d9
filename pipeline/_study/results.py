"""The last two stages of a study: its outcome is scored, and becomes files and a report."""

from collections.abc import Mapping

from evaluation.case_rules import CaseRule
from evaluation.explanations import Norms
from evaluation.outcome import Outcome
from evaluation.scores import score_study
from evaluation.two_sample import Shift, shifted_sources
from evaluation.verdict import judge
from pipeline._options import Forecasting
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.cases import RULE_FILE
from pipeline._study.predictions import write_predictions
from pipeline._study.sections import (
    accuracy,
    calibration,
    deferral,
    explanations,
    first_screen,
    kinds,
    over_time,
    paper,
    screening,
    sites,
    sources,
    summary,
    training,
    trust,
    visits,
)


def present(
    run: Run,
    arguments: Forecasting,
    report: Report,
    outcome: Outcome,
    rule: CaseRule,
    norms: Norms,
    drift: Mapping[str, Shift] | None = None,
) -> None:
    """Writes predictions.csv, the metrics and the report's sections; for a new model, its rule."""
    scores = score_study(outcome, rule)
    task, once, measures = outcome.task, scores.once, trust.suspect_measures(outcome, norms)
    verdict = judge(scores, scores.comparison) if scores.comparison else None

    if outcome.fits:
        run.write_json(f"model/{RULE_FILE}", scores.rule.model_dump())
    write_predictions(run, arguments, scores, measures)
    run.metrics |= {"target": task.target, "sources": outcome.model.sources_, **scores.as_metrics()}
    if task.folds:
        run.metrics |= {"folds": task.folds, "repeats": task.repeats}
    if task.without:
        run.metrics["without"] = task.without
    if drift is not None:
        run.metrics["drift"] = drift

    first_screen.add_first_screen(run, report, scores, verdict, shifted_sources(drift or {}))
    if not outcome.answered.any():
        return
    explanations.add_cards(report, once, norms)
    report.fold("The statistics in brief")
    summary.add_summary(run, report, scores, verdict)
    accuracy.add_accuracy(report, scores)
    screening.add_screening(report, scores)
    accuracy.add_added_value(report, scores)
    sites.add_sites(report, scores)
    visits.add_visits(run, report, once.outcome, rule)
    over_time.add_log(run, report, scores)
    calibration.add_calibration(report, scores)
    if drift is not None:
        trust.add_drift(report, outcome, drift)
    trust.add_distrust(run, report, once.outcome, measures[outcome.place["repeat"] <= 1])
    explanations.add_contributions(run, report, once.outcome, rule)
    kinds.add_kinds(report, outcome)
    sources.add_sources(run, report, outcome)
    deferral.add_deferral(run, report, once.outcome, arguments)
    if outcome.fits:
        training.add_training(report, outcome)
        paper.add_paper(run, report, scores, getattr(arguments, "audit", None))
