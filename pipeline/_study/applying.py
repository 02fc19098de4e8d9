"""A saved model on new rows: the same flow, with no split and no fit."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from configs.errors import InputError
from evaluation.ablation import ablate
from evaluation.dataset import Dataset
from evaluation.drift import find_drift
from evaluation.explanations import Norms, contributions
from evaluation.outcome import Outcome
from evaluation.study import with_history
from evaluation.task import Task
from features.sources.history import HISTORY
from models.storage import inspect_model, load
from pipeline._options import Forecasting, PredictOptions
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.cases import saved_rule
from pipeline._study.flow import NORMS
from pipeline._study.labels import match_labels
from pipeline._study.measure import known_sources, with_facts
from pipeline._study.reader import Reader
from pipeline._study.results import present
from pipeline._study.roles import Roles, rows_of, task_of
from pipeline._study.saved import read_saved
from pipeline._study.trained_on import withhold_scores

Read = Callable[[Run, PredictOptions, Path, Any], Reader]
"""Makes the reader that suits a model, from the model's folder and the model itself."""


class NewData(NamedTuple):
    folder: Path
    """The model's."""
    model: Any
    reader: Reader
    roles: Roles
    task: Task
    rows: Dataset


def read_new_data(run: Run, arguments: PredictOptions, read: Read) -> NewData:
    """The model of --model, and the rows of --data as its training rows were read."""
    if len(studies := sorted(arguments.model.glob("targets/*/model"))) > 1:
        raise InputError(
            f"{arguments.model} has a model for each of several targets. Give --model one of them, "
            f"such as {studies[0].parent}."
        )
    folder, _ = inspect_model(arguments.model)
    with run.stage("load", "Loading the model"):
        model = load(folder)
    reader = read(run, arguments, folder, model)
    without = known_sources(list(model.sources_), arguments.without)
    roles, classes = Roles.saved_in(folder).found_in(reader), list(getattr(model, "classes_", ()))
    target = reader.target(arguments.target or reader.trained_target, bool(classes))
    target = target._replace(y=match_labels(target.y, classes)) if classes else target
    rows = rows_of(reader, roles, target, roles.history and HISTORY not in without, classes)
    if roles.history and rows.visits is None and HISTORY not in without:
        raise InputError(
            f"The model uses a person's earlier scores, so {reader.path} needs the columns that "
            "gave the person and the visit in training. Add them, or give --without history."
        )
    inputs = reader.measure(run, np.zeros(len(rows), bool), {})
    rows = replace(with_facts(reader, rows, [target.name]), X=inputs.X, groups=rows.participants)
    if roles.history:
        rows.X = with_history(rows.X, rows.tables[HISTORY])
    withhold_scores(folder, reader, roles, rows)
    task = replace(
        task_of(reader, roles, rows, target, classes),
        history=roles.history and HISTORY not in without,
        without=without,
        readable=inputs.readable,
    )
    return NewData(folder, model, reader, roles, task, rows)


def predict(run: Run, arguments: PredictOptions, read: Read) -> None:
    folder, model, reader, roles, task, rows = read_new_data(run, arguments, read)
    report = Report(f"Forecasts for {arguments.data.name}", f"By the model in {arguments.model}")
    outcome = apply_model(run, arguments, report, task, model, rows, folder, roles.change_factor)
    reader.describe(run, report, outcome)
    run.write_report(report)


def apply_model(
    run: Run,
    arguments: Forecasting,
    report: Report,
    task: Task,
    model: Any,
    rows: Dataset,
    folder: Path,
    change_factor: float = 1.0,
) -> Outcome:
    """Forecasts the rows, scores any that have a target, and looks for drift since training."""
    rule = saved_rule(folder, arguments, task, task.classes)
    if arguments.set_aside is not None:  # otherwise, as the model was made
        model = copy(model)
        model.set_aside = arguments.set_aside
    with run.stage("predict", "Forecasting"):
        outcome = Outcome(task, model, rows, model.predict_dist(rows.X, without=task.without))
        outcome.place["change_factor"] = change_factor
        if arguments.explain:
            label = rule.label(outcome.forecast) if rule.positive else None
            outcome.contributions = contributions(model, rows, label=label, without=task.without)
    with run.stage("evaluate"):
        outcome.ablated = ablate(model, rows, task.without)
        norms = read_saved(folder / NORMS, Norms, {})
        drift = find_drift(folder.absolute().parent, outcome)
        present(run, arguments, report, outcome, rule, norms, drift)
    return outcome
