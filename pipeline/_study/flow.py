"""A study from end to end, and a saved model applied to new rows."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.names import Names
from features.schema import Schema
from models.folds import deal_folds
from models.forecast import Forecast
from pipeline._check_rows import save_check_rows
from pipeline._options import Forecasting, StudyOptions
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.audit import plan_audit
from pipeline._study.data import Outcome, Rows, Task
from pipeline._study.fits import Fitted, Recipe, Split, ablate_some, fit_ours, forecast_with
from pipeline._study.results import present, write_predictions
from pipeline._study.sections.audit import add_audit
from pipeline._study.sections.training import add_latency, add_training
from pipeline._study.shifts import find_drift, save_reference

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
    train: Rows,
    test: Rows | None = None,
) -> Outcome:
    """Fits, scores and saves a model, and fills in the run's files and the report.

    With no `test` rows, or with `task.folds`, the training rows are cross-validated by group.
    The caller adds its own sections, and then writes the report.
    """
    train = train[np.isfinite(train.y)]
    test = train[:0] if test is None else test
    task = replace(task, folds=task.folds or (0 if len(test) else _DEFAULT_FOLDS))
    folds = _deal(task, train, arguments.seed)
    sources, without = _settle_sources(arguments, task, train)
    options = run.estimator_options(task.track)
    options |= {"sources": sources, "bounds": task.bounds, "cv": task.cv}
    recipe = Recipe(task.method, options, without, arguments.set_aside, task.ordered)
    audit = plan_audit(arguments, task, train, test)

    everything = np.arange(len(train))
    splits = [Split.of(train, np.setdiff1d(everything, held), train[held]) for held in folds]
    splits.append(Split.of(train, None, test))
    is_scored = bool(folds) or np.isfinite(test.y).any()
    tasks: dict[str, list[Callable[[], Any]]] = {
        "ours": [partial(fit_ours, recipe, split) for split in splits],
        "unified": [
            partial(forecast_with, "deep_ensemble", recipe, split)
            for split in splits
            if is_scored and len(split.new) and task.method != "deep_ensemble"
        ],
        "transfer": audit.transfer_tasks(recipe) if audit else [],
    }
    done = _run_all(run, tasks, max(1, _CELLS_AT_ONCE // max(1, train.cells)))
    outcome = _pool(task, train, test, folds, done["ours"], done["unified"])
    outcome.without = without

    with run.stage("save"):
        outcome.model.save(run.folder / "model")
        save_reference(run.folder, outcome.model, train)
        save_check_rows(run.folder, outcome.model, outcome.rows.X, outcome.rows.y)
        write_predictions(run, arguments, outcome, None if folds or without else train)
    with run.stage("evaluate", "Scoring"):
        present(run, arguments, report, outcome)
        if audit:
            add_audit(run, report, audit, outcome, done["transfer"])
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
    rows: Rows,
    trained_in: Path | None = None,
) -> Outcome:
    """Forecasts new rows, scores any that have a target, and looks for drift since training."""
    without = check_study(arguments, model.sources_)
    with run.stage("predict", "Forecasting"):
        set_aside = arguments.set_aside or None  # None: as the model was made
        forecast = model.predict_dist(rows.X, without=without, set_aside=set_aside)
        outcome = Outcome(task, model, rows, forecast, without=without)
        write_predictions(run, arguments, outcome)
    with run.stage("evaluate"):
        outcome.ablated = ablate_some(model, rows, without)
        present(run, arguments, report, outcome, find_drift(trained_in, outcome))
    return outcome


def _run_all(
    run: Run, tasks: Mapping[str, list[Callable[[], Any]]], at_once: int
) -> dict[str, list[Any]]:
    with run.stage("import", "Loading TensorFlow"):
        import_module("models.regressors")  # here, or threads would race to import it
    with run.stage("fit"):
        everything = list(chain(*tasks.values()))
        results = iter(run.gather(operator.call, everything, "Fitting", at_once=at_once))
    return {kind: list(islice(results, len(listed))) for kind, listed in tasks.items()}


def _pool(
    task: Task,
    train: Rows,
    test: Rows,
    folds: list[np.ndarray],
    ours: list[Fitted],
    unified: list[Forecast],
) -> Outcome:
    """The forecasts of all splits as one, in the order of the rows."""
    rows = test if not folds else train.followed_by(test) if len(test) else train
    positions = [*folds, np.arange(len(rows) - len(test), len(rows))]
    order = np.argsort(np.concatenate(positions))

    def pooled(forecasts: Iterable[Forecast | None]) -> Forecast:
        return Forecast.concat([forecast for forecast in forecasts if forecast])[order]

    outcome = Outcome(task, ours[-1].model, rows, pooled(fitted.forecast for fitted in ours))
    outcome.ablated = pd.concat(
        fitted.ablated.set_axis(held[fitted.ablated.index])
        for fitted, held in zip(ours, positions, strict=True)
    )
    if outcome.known.any():
        for name in ours[0].baselines:
            outcome.baselines[name] = pooled(fitted.baselines.get(name) for fitted in ours)
    if unified:
        outcome.baselines["deep_ensemble"] = pooled(unified)
    if folds:
        outcome.fold = np.repeat([*range(1, len(folds) + 1), 0], list(map(len, positions)))[order]
    return outcome


def _deal(task: Task, train: Rows, seed: int) -> list[np.ndarray]:
    if not task.folds:
        return []
    groups = train.group_codes()
    units = len(train) if groups is None else len(np.unique(groups))
    if not 2 <= task.folds <= units:
        what = f"{task.noun}s" if train.groups is None else f"groups of {task.noun}s"
        raise InputError(
            f"{task.folds} folds cannot be made from {units} {what} with a known {task.target}. "
            "Ask for at least 2 folds, and no more than that; or give more data."
        )
    return deal_folds(len(train), task.folds, groups, seed)


def _settle_sources(arguments: Forecasting, task: Task, train: Rows) -> tuple[Any, tuple[str, ...]]:
    """The `sources` for every fit, and --without. Folds must agree on what the sources are."""
    if isinstance(train.X, Mapping):
        return task.sources, check_study(arguments, train.X)
    if not task.folds and not arguments.without:
        return task.sources, ()
    sources = {
        source.name: [column.name for column in source.columns]
        for source in Schema.infer(train.X, task.sources).sources
    }
    return (sources if task.folds else task.sources), check_study(arguments, sources)
