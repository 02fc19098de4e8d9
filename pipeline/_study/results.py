"""An outcome as predictions.csv, metrics.json and the body of the report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evaluation.comparison import compare
from evaluation.dataset import Dataset
from evaluation.metrics import score
from evaluation.study import Outcome
from evaluation.task import Task
from evaluation.two_sample import Shift
from models.forecast import Forecast
from pipeline._options import Forecasting
from pipeline._report import Report
from pipeline._run import Run
from pipeline._study.sections import accuracy, decisions, trust, uncertainty, verdict


def write_predictions(
    run: Run, arguments: Forecasting, outcome: Outcome, train: Dataset | None = None
) -> None:
    """The forecast rows and then, given `train`, those training rows that some members held out."""
    frames = [_frame(arguments, outcome.task, outcome.rows, outcome.forecast, "test")]
    if outcome.fold is not None:
        frames[0]["fold"] = pd.Series(outcome.fold, dtype="Int64").mask(outcome.fold == 0)
    if train is not None and len(held_out := outcome.model.held_out_rows_):
        rows = Dataset(None, train.ids, train.y)[held_out]
        frames.append(_frame(arguments, outcome.task, rows, outcome.model.held_out_, "train"))
    frame = pd.concat(frames, ignore_index=True)
    run.write_csv(
        "predictions.csv", frame if frame["target"].notna().any() else frame.drop(columns="target")
    )


def present(
    run: Run,
    arguments: Forecasting,
    report: Report,
    outcome: Outcome,
    drift: Mapping[str, Shift] | None = None,
) -> None:
    """Scores the model and its baselines on the same rows, and says what that shows."""
    y = np.where(outcome.known, outcome.rows.y, np.nan)
    run.metrics |= {
        "target": outcome.task.target,
        "test": score(y, outcome.forecast),
        "baselines": {name: score(y, forecast) for name, forecast in outcome.baselines.items()},
        "sources": outcome.model.sources_,
    }
    if outcome.task.folds:
        run.metrics["folds"] = outcome.task.folds
    if outcome.task.without:
        run.metrics["without"] = outcome.task.without
    if drift is not None:
        run.metrics["drift"] = drift
    comparison = compare(outcome)
    if comparison:
        run.metrics["intervals"] = comparison
    verdict.give_verdict(run, report, outcome, comparison, drift)
    if np.isnan(outcome.forecast.mean).all():
        return
    accuracy.add_accuracy(run, report, outcome, comparison)
    if drift is not None:
        trust.add_drift(report, outcome, drift)
    uncertainty.add_calibration(report, outcome)
    uncertainty.add_sources(run, report, outcome)
    trust.add_distrust(run, report, outcome, arguments.set_aside or outcome.model.set_aside)
    decisions.add_worth(run, report, outcome)
    decisions.add_deferral(run, report, outcome, arguments)


def _frame(
    arguments: Forecasting, task: Task, rows: Dataset, forecast: Forecast, split: str
) -> pd.DataFrame:
    who = pd.DataFrame({"id": rows.ids, "split": split, "target": rows.y})
    more = {"defer": forecast.defer(arguments.defer_width, arguments.defer_share)}
    more |= task.extra_columns(forecast) if task.extra_columns else {}
    parts = (who, forecast.to_frame(), pd.DataFrame(more))
    return pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")
