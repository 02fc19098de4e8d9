"""The one flow of `adress`, `tabular`, `predict` and `calibrate`. It begins in flow.py."""

# TEMPORARY: all below
from dataclasses import replace
from typing import Any

from evaluation.dataset import Dataset as Dataset
from evaluation.outcome import Outcome as Outcome
from evaluation.task import Task as Task


def check_study(arguments: Any, names: Any) -> Any:
    from pipeline._study.measure import known_sources

    return known_sources(list(names), arguments.without)


def run_study(
    run: Any, arguments: Any, report: Any, task: Any, train: Any, test: Any = None
) -> Any:
    from pipeline._study.flow import fit_and_report
    from pipeline._study.labels import check_target

    train = train[train.labelled]
    test = train[:0] if test is None else test
    folds = task.folds or (0 if len(test) else 5)
    task = replace(task, folds=folds, repeats=arguments.repeats, seed=arguments.seed)
    task = replace(task, unified=arguments.unified or arguments.preset == "paper")
    if train.has_classes:
        task = replace(task, head="classes", bounds=None, cutoff=None)
    check_target(task, train, test)
    regime: Any = "few_rows" if task.track == "speech" else "usual"
    return fit_and_report(run, arguments, report, task, train, test, regime)


def apply_model(
    run: Any, arguments: Any, report: Any, task: Any, model: Any, rows: Any, trained_in: Any
) -> Any:
    from pipeline._study import applying
    from pipeline._study.labels import match_labels

    folder = trained_in if (trained_in / "estimator.json").exists() else trained_in / "model"
    task = replace(task, without=check_study(arguments, model.sources_))
    if classes := list(getattr(model, "classes_", ())):
        task, rows = replace(task, head="classes"), replace(rows, y=match_labels(rows.y, classes))
    return applying.apply_model(run, arguments, report, task, model, rows, folder)
