"""A study from end to end, and a saved model applied to new rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from models.registry import find_methods

from configs.errors import InputError
from evaluation.audit import Audit
from evaluation.dataset import Dataset
from evaluation.drift import find_drift, save_reference
from evaluation.study import Outcome, Study
from evaluation.task import Task
from evaluation.worth import ablate
from features.names import Names
from pipeline._check_rows import save_check_rows
from pipeline._options import Forecasting, StudyOptions
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.results import present, write_predictions
from pipeline._study.sections.audit import add_audit
from pipeline._study.sections.training import add_latency, add_training

_DEFAULT_FOLDS = 5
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
    train = train[np.isfinite(train.y)]
    test = train[:0] if test is None else test
    folds = task.folds or (0 if len(test) else _DEFAULT_FOLDS)
    without = check_study(arguments, train.X if isinstance(train.X, Mapping) else task.sources)
    task = replace(task, folds=folds, without=without, seed=arguments.seed)
    study = Study(task, train, test)
    audit = Audit(arguments.audit, task, train, test) if arguments.audit else None
    options = run.estimator_options(task.track) | {"set_aside": arguments.set_aside}
    options |= {"sources": task.sources, "bounds": task.bounds, "cv": task.cv}

    def estimators(method: str, **changes: Any) -> Any:
        return find_methods()[method].estimator()(**options | changes)

    with run.stage("import", "Loading TensorFlow"):
        trials, transfer = study.trials(estimators), audit.trials(estimators) if audit else []
    with run.stage("fit"):
        at_once = max(1, _CELLS_AT_ONCE // max(1, train.cells))
        measured = run.fit([*trials, *transfer], "Fitting", at_once)
    outcome = study.outcome(measured[: len(trials)])

    with run.stage("save"):
        outcome.model.save(run.folder / "model")
        save_reference(run.folder, outcome.model, train)
        save_check_rows(run.folder, outcome.model, outcome.rows.X, outcome.rows.y)
        write_predictions(run, arguments, outcome, None if folds or without else train)
    with run.stage("evaluate", "Scoring"):
        present(run, arguments, report, outcome)
        if audit:
            transferred = {k: v for m in measured[len(trials) :] for k, v in m.value.items()}
            shifts = audit.shifts(outcome.model, train, test)
            add_audit(run, report, audit, outcome, shifts, transferred)
        add_training(report, outcome, len(train))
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
    """Forecasts new rows, scores any that have a target, and looks for drift since training."""
    task = replace(task, without=check_study(arguments, model.sources_))
    with run.stage("predict", "Forecasting"):
        set_aside = arguments.set_aside or None  # None: as the model was made
        forecast = model.predict_dist(rows.X, without=task.without, set_aside=set_aside)
        outcome = Outcome(task, model, rows, forecast)
        write_predictions(run, arguments, outcome)
    with run.stage("evaluate"):
        outcome.ablated = ablate(model, rows, task.without)
        present(run, arguments, report, outcome, find_drift(trained_in, outcome))
    return outcome
