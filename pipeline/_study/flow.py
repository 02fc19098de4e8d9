"""The one way through a study: read, roles, split, measure, fit, score and report."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from configs.errors import InputError, listing
from configs.settings import Regime
from evaluation.audit import Audit
from evaluation.dataset import Dataset
from evaluation.drift import find_drift, save_reference
from evaluation.explanations import learn_norms
from evaluation.outcome import Outcome
from evaluation.study import Study
from evaluation.task import Task
from features.names import fold
from features.outliers import FarValueWarning
from features.sources.history import HISTORY
from models.registry import find_methods
from pipeline._check_rows import save_check_rows
from pipeline._options import StudyOptions
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.cases import new_rule, own_flags
from pipeline._study.measure import known_sources, measure, with_facts
from pipeline._study.reader import Reader
from pipeline._study.results import present
from pipeline._study.roles import FILE, Roles, find_roles
from pipeline._study.sections.audit import add_audit
from pipeline._study.sections.overview import add_overview
from pipeline._study.sections.training import add_latency
from pipeline._study.split import Plan, plan_study
from pipeline._study.trained_on import save_trained_on

NORMS = "norms.json"

_CELLS_AT_ONCE = 25_000_000  # in all the fits that run side by side; keeps a run under 4 GB


def run_study(run: Run, arguments: StudyOptions, reader: Reader) -> None:
    """Every target's roles and split are checked before anything is measured."""
    run.settings(reader.regime)
    with run.stage("split"):
        roles, taken = find_roles(arguments, reader)
        targets = [reader.target(name, arguments.classes or None) for name in arguments.target]
        plans = [plan_study(arguments, reader, roles, taken, target) for target in targets]
        is_mixed = len({plan.task.head for plan in plans}) > 1
        options = [own_flags(arguments, plan.task) if is_mixed else arguments for plan in plans]
        for plan, own in zip(plans, options, strict=True):
            _check_options(own, reader, plan)
    if len(plans) == 1:
        _study(run, arguments, reader, roles, taken, plans[0])
        return
    studies = {}
    for plan, own, folder in zip(plans, options, _folder_names(arguments.target), strict=True):
        run.terminal.status(f"Studying {plan.task.target}")
        with run.within(f"targets/{folder}") as part:
            _study(part, own, reader, roles, taken, plan)
        studies[plan.task.target] = part.metrics | {"folder": folder}
    report = Report(f"Studies of {len(plans)} targets", f"From {reader.path.name}")
    add_overview(run, report, studies)
    run.write_report(report)


def _study(
    run: Run,
    arguments: StudyOptions,
    reader: Reader,
    roles: Roles,
    taken: Mapping[str, str],
    plan: Plan,
) -> None:
    task, train, test = measure(run, reader, plan, taken)
    report = reader.report(run, task.target)
    run.say(task.split)
    outcome = fit_and_report(run, arguments, report, task, train, test, reader.regime)
    roles = roles.model_copy(update={"change_factor": outcome.change_factor})
    run.write_json(f"model/{FILE}", roles.model_dump())
    save_trained_on(run.folder, reader, roles, plan.train, plan.fingerprints)
    reader.save(run, outcome)
    reader.describe(run, report, outcome)
    run.write_report(report)


def fit_and_report(
    run: Run,
    arguments: StudyOptions,
    report: Report,
    task: Task,
    train: Dataset,
    test: Dataset,
    regime: Regime = "usual",
) -> Outcome:
    """Fits and saves a model, scores it, and fills in the run's files and the report."""
    task = replace(task, method=arguments.method)
    rule = new_rule(arguments, task, train)
    with run.stage("features"):
        study = Study(task, train, test)
    sources = study.train.X if isinstance(study.train.X, Mapping) else task.sources
    study.task = task = replace(task, without=known_sources(list(sources), arguments.without))
    audit = Audit(arguments.audit, task, train, test) if arguments.audit else None
    options = run.estimator_options(regime)
    options |= arguments.model_dump(include={"set_aside"}, exclude_none=True)
    options |= {"sources": task.sources, "bounds": task.bounds, "cv": task.cv}
    options |= {"trusted": (HISTORY,)} if task.history else {}  # a true score is no broken sensor

    def estimators(method: str, **changes: Any) -> Any:
        return find_methods(head=task.head)[method].estimator(task.head)(**options | changes)

    trials = study.trials(estimators, {"label": rule.positive} if arguments.explain else None)
    transfer = audit.trials(estimators) if audit else []
    with run.stage("fit"), warnings.catch_warnings(action="ignore", category=FarValueWarning):
        at_once = max(1, _CELLS_AT_ONCE // max(1, study.train.cells))
        measured = run.fit([*trials, *transfer], "Fitting", at_once)
    outcome = study.outcome(measured[: len(trials)])
    model, norms = outcome.model, learn_norms(study.train.X, outcome.model.sources_)

    with run.stage("save"):
        run.record(set_aside=model.set_aside)
        model.save(run.folder / "model")
        run.write_json(f"model/{NORMS}", norms)
        save_reference(run.folder, model, study.train)
        checked = outcome.once.rows
        checked = checked[checked.labelled] if checked.labelled.any() else checked
        save_check_rows(run.folder, model, checked.X, checked.y if checked.labelled.any() else None)
    with run.stage("evaluate", "Scoring"):
        drift = find_drift(run.folder, outcome) if task.ordered else None
        present(run, arguments, report, outcome, rule, norms, drift)
        if audit:
            transferred = {k: v for m in measured[len(trials) :] for k, v in m.value.items()}
            shifts = audit.shifts(model, study.train, study.test)
            add_audit(run, report, audit, outcome.once, shifts, transferred)
    if arguments.latency:
        with run.stage("latency"):
            add_latency(run, report, outcome)
    return outcome


def _check_options(arguments: StudyOptions, reader: Reader, plan: Plan) -> None:
    """Those that depend on the target, so that a slip in one costs no measuring."""
    new_rule(arguments, plan.task, with_facts(reader, plan.rows, arguments.target)[plan.train])
    if arguments.method not in (methods := find_methods(head=plan.task.head)):
        raise InputError(
            f"--method {arguments.method} takes no {plan.task.head}. "
            f"Choose from {listing(methods)}."
        )


def _folder_names(targets: Iterable[str]) -> list[str]:
    """Each target's name, as any file system takes it."""
    names: list[str] = []
    for target in targets:
        name = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", target)[:100].strip(". ") or "target"
        names.append(f"{name}_{len(names) + 1}" if fold(name) in map(fold, names) else name)
    return names
