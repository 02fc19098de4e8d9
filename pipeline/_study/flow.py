"""A study from end to end, and a saved model applied to new rows."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from configs.errors import InputError, listing
from evaluation.audit import Audit
from evaluation.dataset import Dataset
from evaluation.drift import find_drift, save_reference
from evaluation.explanations import Norms, contributions, learn_norms
from evaluation.outcome import Outcome
from evaluation.screening import CaseRule
from evaluation.study import Study
from evaluation.task import Task
from evaluation.worth import ablate
from features.names import Names
from models.registry import find_methods
from pipeline._check_rows import save_check_rows
from pipeline._options import Forecasting, StudyOptions
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.cases import amended, new_rule
from pipeline._study.labels import check_target, match_labels
from pipeline._study.results import present
from pipeline._study.saved import read_saved
from pipeline._study.sections.audit import add_audit
from pipeline._study.sections.paper import add_paper
from pipeline._study.sections.training import add_latency, add_training

_RULE, _NORMS = "screening.json", "norms.json"
DEFAULT_FOLDS = 5
_CELLS_AT_ONCE = 25_000_000  # in all the fits that run side by side; keeps a run under 4 GB


def check_study(arguments: Forecasting, source_names: Iterable[str]) -> tuple[str, ...]:
    """The sources of --without as the model spells them. It needs no TensorFlow."""
    names = list(source_names)
    known = Names(names)
    without = dict.fromkeys(
        names[known.require(name, f"--without {name!r} is not a source.")]
        for name in arguments.without
    )
    if without and len(without) == len(names):
        raise InputError("--without names every source, which leaves nothing. Keep at least one.")
    return tuple(without)


def run_study(
    run: Run,
    arguments: StudyOptions,
    report: Report,
    task: Task,
    train: Dataset,
    test: Dataset | None = None,
) -> Outcome:
    """Fits, scores and saves a model, and fills in the run's files and the report.

    With no `test` rows, or with `task.folds`, the training rows are cross-validated by group.
    The caller adds its own sections, and then writes the report.
    """
    train = train[train.labelled]
    test = train[:0] if test is None else test
    task = _settled(arguments, task, train, test)
    check_target(task, train, test)
    rule = new_rule(arguments, task, train)
    with run.stage("features"):
        study = Study(task, train, test)
    sources = study.train.X if isinstance(study.train.X, Mapping) else task.sources
    study.task = task = replace(task, without=check_study(arguments, sources))
    audit = Audit(arguments.audit, task, train, test) if arguments.audit else None
    options = run.estimator_options(task.track) | {"set_aside": arguments.set_aside}
    options |= {"sources": task.sources, "bounds": task.bounds, "cv": task.cv}

    def estimators(method: str, **changes: Any) -> Any:
        return find_methods(head=task.head)[method].estimator(task.head)(**options | changes)

    with run.stage("import", "Loading TensorFlow"):
        trials = study.trials(estimators, {"label": rule.positive} if arguments.explain else None)
        transfer = audit.trials(estimators) if audit else []
    with run.stage("fit"):
        at_once = max(1, _CELLS_AT_ONCE // max(1, study.train.cells))
        measured = run.fit([*trials, *transfer], "Fitting", at_once)
    outcome = study.outcome(measured[: len(trials)])
    model, norms = outcome.model, learn_norms(study.train.X, outcome.model.sources_)

    with run.stage("save"):
        model.save(run.folder / "model")
        run.write_json(f"model/{_RULE}", rule.model_dump())
        run.write_json(f"model/{_NORMS}", norms)
        save_reference(run.folder, model, study.train)
        checked = outcome.once.rows
        checked = checked[checked.labelled] if checked.labelled.any() else checked
        save_check_rows(run.folder, model, checked.X, checked.y if checked.labelled.any() else None)
    with run.stage("evaluate", "Scoring"):
        drift = find_drift(run.folder, outcome) if task.ordered else None
        comparison = present(run, arguments, report, outcome, rule, norms, drift)
        if audit:
            transferred = {k: v for m in measured[len(trials) :] for k, v in m.value.items()}
            shifts = audit.shifts(model, study.train, study.test)
            add_audit(run, report, audit, outcome.once, shifts, transferred)
        add_training(report, outcome)
        add_paper(run, arguments, report, outcome, comparison, rule)
    if arguments.latency:
        with run.stage("latency"):
            add_latency(run, report, outcome)
    return outcome


def apply_model(
    run: Run,
    arguments: Forecasting,
    report: Report,
    task: Task,
    model: Any,
    rows: Dataset,
    trained_in: Path,
) -> Outcome:
    """Forecasts new rows, scores any that have a target, and looks for drift since training.

    `trained_in` is the model's own folder, or the run's that holds it.
    """
    folder = trained_in if (trained_in / "estimator.json").exists() else trained_in / "model"
    classes = list(getattr(model, "classes_", ()))
    task = replace(task, without=check_study(arguments, model.sources_))
    if classes:
        task, rows = replace(task, head="classes"), replace(rows, y=match_labels(rows.y, classes))
    rule = CaseRule(cutoff=task.cutoff, whole_scores=bool(task.whole_scores))
    rule = amended(read_saved(folder / _RULE, CaseRule, rule), arguments, task, classes)
    if arguments.set_aside:  # otherwise, as the model was made
        model = copy(model)
        model.set_aside = arguments.set_aside
    with run.stage("predict", "Forecasting"):
        outcome = Outcome(task, model, rows, model.predict_dist(rows.X, without=task.without))
        if arguments.explain:
            label = rule.label(outcome.forecast) if rule.positive else None
            outcome.contributions = contributions(model, rows, label=label, without=task.without)
    with run.stage("evaluate"):
        outcome.ablated = ablate(model, rows, task.without)
        norms = read_saved(folder / _NORMS, Norms, {})
        present(run, arguments, report, outcome, rule, norms, find_drift(folder.parent, outcome))
    return outcome


def _settled(arguments: StudyOptions, task: Task, train: Dataset, test: Dataset) -> Task:
    """The task with what the flags and the rows decide."""
    head: Any = "classes" if train.has_classes else "numbers"
    folds = task.folds or (0 if len(test) else DEFAULT_FOLDS)
    if arguments.repeats > 1 and not folds:
        raise InputError("--repeats reshuffles folds, but there is a test set. Add --folds 5.")
    if task.method not in (methods := find_methods(head=head)):
        raise InputError(f"--method {task.method} takes no {head}. Choose from {listing(methods)}.")
    task = replace(task, unified=arguments.unified or arguments.preset == "paper")
    if train.has_classes:
        task = replace(task, bounds=None, cutoff=None)
    return replace(task, head=head, folds=folds, repeats=arguments.repeats, seed=arguments.seed)
