"""`calibrate`: a saved model, corrected by a new site's rows and scored on them in folds."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from evaluation.ablation import ablate
from evaluation.case_rules import FEWEST_TO_BALANCE, CaseRule
from evaluation.dataset import Dataset
from evaluation.drift import save_reference
from evaluation.explanations import Norms
from evaluation.outcome import Outcome, units_of
from evaluation.scores import Scores, score_study
from evaluation.splits import cross_validation
from evaluation.task import Task
from pipeline._check_rows import save_check_rows
from pipeline._options import PredictOptions
from pipeline._report import Report, number
from pipeline._run import Run
from pipeline._study import trained_on
from pipeline._study.applying import Read, read_new_data
from pipeline._study.cases import RULE_FILE, saved_rule
from pipeline._study.flow import NORMS
from pipeline._study.results import present
from pipeline._study.saved import read_saved
from pipeline._study.sections.wording import score_name

_FEWEST_ROWS, _FEWEST_PEOPLE = 24, 12  # so that each fold leaves enough to correct by
_FOLDS = 10
_IF_RENUMBERED = " If this site gives other people the same IDs as training had, change them."


def calibrate(run: Run, arguments: PredictOptions, read: Read) -> None:
    folder, model, reader, roles, task, rows = read_new_data(run, arguments, read)
    if not hasattr(model, "recalibrated"):
        raise InputError(f"A {type(model).__name__} cannot be calibrated. Give a run of tabular.")
    positions = np.flatnonzero(rows.labelled)
    rows = rows[positions]
    if len(rows) < _FEWEST_ROWS or len(set(rows.units)) < _FEWEST_PEOPLE:
        people = f", of {_FEWEST_PEOPLE} {task.person}s" * (rows.groups is not None)
        raise InputError(
            f"{reader.path} has {task.count(len(rows))} with a value of {task.target!r} that the "
            f"model was not trained on, and calibrating takes at least {_FEWEST_ROWS}{people}. "
            "Label more; about 40 is enough." + _IF_RENUMBERED * bool(roles.person or reader.inputs)
        )
    splits = cross_validation(rows, _FOLDS, seed=0)
    rule = saved_rule(folder, arguments, task, task.classes)
    with run.stage("fit", "Calibrating"):
        adapted = model.recalibrated(rows.X, rows.y, groups=rows.groups)
        before = Outcome(task, model, rows, model.predict_dist(rows.X, without=task.without))
        outcome = _cross_validated(replace(task, folds=len(splits)), model, rows, splits, rule)
        rule = rule.model_copy(update={"threshold": _threshold(rule, adapted, rows, task)})
        outcome.model, outcome.ablated = adapted, ablate(adapted, rows, task.without)
    with run.stage("save"):
        adapted.save(run.folder / "model")
        run.write_json(f"model/{RULE_FILE}", rule.model_dump())
        _copy_what_predict_needs(folder, run.folder)
        trained_on.save_trained_on(run.folder, reader, roles, positions, reader.fingerprints({}))
        save_reference(run.folder, adapted, rows, training=False)
        save_check_rows(run.folder, adapted, rows.X, rows.y)
    report = Report(
        f"{task.target} at a new site", f"{arguments.model}, adapted to {reader.path.name}"
    )
    with run.stage("evaluate", "Scoring"):
        present(run, arguments, report, outcome, rule, read_saved(folder / NORMS, Norms, {}), None)
        _add_correction(run, report, score_study(before, rule), adapted.site_correction_)
    reader.describe(run, report, outcome)
    run.write_report(report)


def _cross_validated(
    task: Task, model: Any, rows: Dataset, splits: list[Any], rule: CaseRule
) -> Outcome:
    """Each row's forecast and flag come from a correction that was learnt without it."""
    parts, thresholds = [], []
    for fit, held in splits:
        known = rows[fit]
        adapted = model.recalibrated(known.X, known.y, groups=known.groups)
        parts.append(adapted.predict_dist(rows[held].X, without=task.without))
        thresholds.append(_threshold(rule, adapted, known, task))
    order = np.argsort(np.concatenate([held for _, held in splits]))
    fold = np.repeat(np.arange(len(splits)) + 1, [len(held) for _, held in splits])[order]
    place = pd.DataFrame({"unit": units_of(task, rows), "repeat": 1, "fold": fold})
    if None not in thresholds:
        place["threshold"] = np.array(thresholds)[fold - 1]
    return Outcome(task, model, rows, type(parts[0]).concat(parts)[order], place=place)


def _threshold(rule: CaseRule, adapted: Any, rows: Dataset, task: Task) -> float | None:
    """Corrected chances need their own: where cases are rarer, the old one would miss them."""
    if not rule.is_set or np.bincount(rule.is_case(rows.y), minlength=2).min() < FEWEST_TO_BALANCE:
        return rule.threshold
    return rule.learn_threshold(rows.y, rows.y, adapted.predict_dist(rows.X, without=task.without))


def _copy_what_predict_needs(model_folder: Path, run_folder: Path) -> None:
    """The commands' own files in model/, and the arrays beside it, which recognise people."""
    pairs = [(path, run_folder / "model" / path.name) for path in model_folder.glob("*.json")]
    if (earlier := model_folder.absolute().parent).joinpath("metrics.json").is_file():
        pairs += [(path, run_folder / path.name) for path in earlier.glob("*.npz")]
    for path, copy in pairs:
        if not copy.exists():
            shutil.copyfile(path, copy)


def _add_correction(run: Run, report: Report, before: Scores, correction: dict[str, float]) -> None:
    scores, after = before.as_metrics()["test"], run.metrics["test"]
    run.metrics |= {"before": scores, "correction": correction}
    error = run.metrics["compared_by"]
    finding = (
        f"Calibrating took the {score_name(error)} from "
        f"{number(scores[error])} to {number(after[error])}, and the 90% coverage from "
        f"{scores['coverage90']:.0%} to {after['coverage90']:.0%}."
    )
    run.say(finding)
    report.notice(finding)
    table = pd.DataFrame({"Part": list(correction), "Value": list(correction.values())})
    report.section(
        "The correction",
        f"It was learnt from {before.outcome.count(len(before.outcome.rows))}. Each was scored by "
        "a correction from the others. The networks themselves are unchanged.",
    ).table(table, "What was changed", "metrics.json has these under correction.")
