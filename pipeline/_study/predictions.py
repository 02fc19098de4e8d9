"""predictions.csv and participants.csv."""

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from evaluation.explanations import BASE
from evaluation.outcome import Outcome
from evaluation.scores import Scores
from evaluation.scoring import scoring_of
from pipeline._options import Forecasting
from pipeline._run import Run

_GATHERED = ["sigma", "noise", "disagreement", "suspect", "suspect_column", "missing"]
_GATHERED += ["dissenter", "set_aside"]


def write_predictions(
    run: Run, arguments: Forecasting, scores: Scores, measures: np.ndarray
) -> None:
    """The forecast rows and then, without folds, every training row."""
    outcome = scores.outcome
    lines = everything = _lines(arguments, scores).assign(suspect_measure=measures)
    if outcome.fits and not outcome.task.folds:
        everything = pd.concat([lines, _training_lines(arguments, scores)], ignore_index=True)
        marks = lines.columns.intersection(["defer", "flagged"])
        everything[marks] = everything[marks].eq(True)
    _write(run, "predictions.csv", everything)
    if outcome.task.noun == "participant":
        _write(run, "participants.csv", lines.assign(recordings=1))
    elif scores.by_person and (codes := scores.person_codes) is not None:
        people = _gathered(_lines(arguments, scores.by_person), lines, codes)
        _write(run, "participants.csv", people.assign(recordings=np.bincount(codes)))


def _lines(arguments: Forecasting, scores: Scores) -> pd.DataFrame:
    outcome, rule = scores.outcome, scores.rule
    rows, forecast = outcome.rows, outcome.forecast
    lines = pd.DataFrame({"id": rows.ids, "split": "test", "target": rows.y})
    lines = lines.join(forecast.to_frame().reset_index(drop=True))
    lines["defer"] = _deferred(arguments, outcome)
    if rule.is_set:
        lines[rule.column], lines["flagged"] = scores.chance, scores.flagged
        if (threshold := outcome.place.get("threshold", rule.threshold)) is not None:
            lines["threshold"] = threshold
    if outcome.task.folds:
        for name in ("fold", "repeat"):
            lines[name] = outcome.place[name].astype("Int64").replace(0, pd.NA)
    if "site" in outcome.place:
        lines["site"] = outcome.place["site"]
    if rows.participants is not None:
        lines["participant"] = rows.participants
    parts = outcome.contributions
    parts = parts.rename(columns=lambda name: "base" if name == BASE else f"contribution_{name}")
    explained = scoring_of(forecast).explained(forecast, rule.positive)
    if len(parts) and explained is not None:
        parts["explained"] = explained[parts.index]
    return pd.concat([lines, parts], axis="columns")


def _deferred(arguments: Forecasting, outcome: Outcome) -> np.ndarray:
    """A share is taken of each repeat."""
    marked, repeat = np.zeros(len(outcome.rows), bool), outcome.place["repeat"].clip(lower=1)
    for rows in repeat.groupby(repeat).indices.values():
        marked[rows] = outcome.forecast[rows].defer(arguments.defer_width, arguments.defer_share)
    return marked


def _training_lines(arguments: Forecasting, scores: Scores) -> pd.DataFrame:
    """A row that every network learnt from has no honest forecast, so its line has none."""
    outcome, fit = scores.outcome, scores.outcome.fits[-1]
    train = outcome.train
    rows = Dataset(None, train.ids, train.y, participants=train.participants)
    lines = pd.DataFrame({"id": rows.ids, "split": "train", "target": rows.y})
    if rows.participants is not None:
        lines["participant"] = rows.participants
    if outcome.task.without or not len(fit.held):
        return lines
    held = Outcome(outcome.task, outcome.model, rows[fit.held], fit.held_out)
    told = _lines(arguments, Scores(held, scores.rule))
    return lines.join(told.drop(columns=lines.columns).set_axis(pd.Index(fit.held)))


def _gathered(people: pd.DataFrame, lines: pd.DataFrame, codes: np.ndarray) -> pd.DataFrame:
    """The columns that an averaged forecast lacks are gathered from the participant's lines."""
    people = people.drop(columns=people.columns.intersection(_GATHERED))
    for name in lines.columns.difference(people.columns):
        own = lines[name].groupby(codes)
        people[name] = own.mean() if lines[name].dtype.kind == "f" else own.agg(_united)
    return people[lines.columns]


def _united(cells: pd.Series) -> str:
    names = (name for cell in cells.dropna() for name in str(cell).split(";"))
    return ";".join(filter(None, dict.fromkeys(names)))


def _write(run: Run, name: str, frame: pd.DataFrame) -> None:
    run.write_csv(name, frame if frame["target"].notna().any() else frame.drop(columns="target"))
