"""predictions.csv and participants.csv."""

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from evaluation.explanations import BASE
from evaluation.outcome import Outcome
from evaluation.screening import CaseRule
from pipeline._options import Forecasting
from pipeline._run import Run

_GATHERED = ["sigma", "noise", "disagreement", "suspect", "suspect_column", "missing", "dissenter"]


def write_predictions(
    run: Run, arguments: Forecasting, outcome: Outcome, rule: CaseRule, measures: np.ndarray
) -> pd.DataFrame:
    """The forecast rows, which it returns; then, without folds, every training row."""
    frames = [_lines(arguments, outcome, rule).assign(suspect_measure=measures)]
    if outcome.train is not None and not outcome.task.folds:
        frames.append(_training_lines(arguments, outcome, rule))
    _write(run, "predictions.csv", pd.concat(frames, ignore_index=True))
    return frames[0]


def write_participants(
    run: Run,
    arguments: Forecasting,
    people: Outcome,
    rule: CaseRule,
    lines: pd.DataFrame,
    codes: np.ndarray,
) -> None:
    """The same columns. Those that an averaged forecast lacks are gathered from its `lines`."""
    own = _lines(arguments, people, rule)
    own = own.drop(columns=own.columns.intersection(_GATHERED))
    for name in lines.columns.difference(own.columns):
        by_person = lines[name].groupby(codes)
        own[name] = by_person.mean() if lines[name].dtype.kind == "f" else by_person.agg(_united)
    _write(run, "participants.csv", own[lines.columns].assign(recordings=np.bincount(codes)))


def _lines(arguments: Forecasting, outcome: Outcome, rule: CaseRule) -> pd.DataFrame:
    rows, forecast = outcome.rows, outcome.forecast
    more = {"defer": deferred(arguments, outcome)}
    if rule.cutoff is not None:
        more[f"p_{rule.cases}_cutoff"] = rule.chance(forecast)
    if outcome.task.folds:
        more |= {n: outcome.place[n].astype("Int64").replace(0, pd.NA) for n in ("fold", "repeat")}
    if rows.participants is not None:
        more["participant"] = rows.participants
    parts = outcome.contributions
    parts = parts.rename(columns=lambda name: "base" if name == BASE else f"contribution_{name}")
    if len(parts) and outcome.has_classes:
        parts["explained"] = explained_class(outcome, rule)[parts.index]
    who = pd.DataFrame({"id": rows.ids, "split": "test", "target": rows.y})
    told = forecast.to_frame().reset_index(drop=True)
    return pd.concat([who, told, pd.DataFrame(more), parts], axis="columns")


def deferred(arguments: Forecasting, outcome: Outcome) -> np.ndarray:
    """A share is taken of each repeat."""
    marked, repeat = np.zeros(len(outcome.rows), bool), outcome.place["repeat"].clip(lower=1)
    for rows in repeat.groupby(repeat).indices.values():
        marked[rows] = outcome.forecast[rows].defer(arguments.defer_width, arguments.defer_share)
    return marked


def explained_class(outcome: Outcome, rule: CaseRule) -> np.ndarray:
    """Whose probability each row's contributions add up to."""
    classes = outcome.forecast.classes
    if rule.positive is None and len(classes) > 2:
        return outcome.forecast.predicted
    return np.full(len(outcome.rows), rule.positive or classes[1], object)


def _training_lines(arguments: Forecasting, outcome: Outcome, rule: CaseRule) -> pd.DataFrame:
    """A row that every network learnt from has no honest forecast, so its line has none."""
    train, model = outcome.train, outcome.model
    rows = Dataset(None, train.ids, train.y, participants=train.participants)
    lines = pd.DataFrame({"id": rows.ids, "split": "train", "target": rows.y})
    if rows.participants is not None:
        lines["participant"] = rows.participants
    if outcome.task.without or not len(held := model.held_out_rows_):
        return lines.assign(defer=False)
    told = _lines(arguments, Outcome(outcome.task, model, rows[held], model.held_out_), rule)
    lines = lines.join(told.drop(columns=lines.columns).set_axis(held))
    return lines.assign(defer=lines["defer"].eq(True))


def _united(cells: pd.Series) -> str:
    names = (name for cell in cells.dropna() for name in str(cell).split(";"))
    return ";".join(filter(None, dict.fromkeys(names)))


def _write(run: Run, name: str, frame: pd.DataFrame) -> None:
    run.write_csv(name, frame if frame["target"].notna().any() else frame.drop(columns="target"))
