"""How close the estimates are, beside the baselines'."""

import re

import pandas as pd
from models.registry import find_methods

from evaluation.baselines import baselines
from evaluation.comparison import Comparison
from evaluation.plots.intervals import plot_estimates
from evaluation.study import OURS, Outcome
from evaluation.task import Task
from models.forecast_plots import MOST_INTERVALS, plot_forecast
from pipeline._report import Report, span
from pipeline._run import Run

_MOST_LISTED = 200


def title(task: Task, name: str) -> str:
    """Our model's or a baseline's, as a heading."""
    if name == OURS:
        return find_methods()[task.method].title
    return re.sub("^(an?|the) ", "", baselines()[name].title).capitalize()


def add_accuracy(run: Run, report: Report, outcome: Outcome, comparison: Comparison | None) -> None:
    task, noun = outcome.task, outcome.task.noun
    sampled = (
        f" {MOST_INTERVALS} are drawn, at random." if len(outcome.rows) > MOST_INTERVALS else ""
    )
    if comparison is None:
        section = report.section("Estimates")
        section.figure(
            plot_forecast(outcome.forecast, None, task.target),
            f"Estimates of {task.target}",
            f"The line is each {noun}'s estimate, from lowest to highest. The band should hold the "
            f"true value nine times in ten, if these {noun}s are like those in training.{sampled}",
        )
    else:
        section = report.section("Accuracy", _protocol(outcome))
        section.figure(
            plot_forecast(outcome.forecast, outcome.rows.y, task.target),
            "Estimates against the truth",
            f"Left: each dot is a {noun} and its bar the 90% interval; perfect estimates would lie "
            "on the diagonal. Right: the same, in order of estimate. Orange marks a true value "
            f"outside its interval, as one in ten should be.{sampled}",
        )
        section.table(
            _scores(run, comparison, task),
            "Scores",
            f"RMSE and MAE are the typical error, in the units of {task.target}. NLL and CRPS also "
            "judge the stated uncertainty. Lower is better for all four. R² is the share of "
            "variance explained. Coverage should be near 90%, with as small a width as possible.",
            formats={"R²": ".2f", "NLL": ".2f", "Coverage": ".0%"},
            highlight=[0] if outcome.baselines else [],
        )
    if comparison and outcome.baselines:
        gains = {"RMSE": comparison.rmse_gain, "NLL": comparison.nll_gain}
        panels = {
            f"{score}: baseline less model": {
                title(task, name): gain for name, gain in by_name.items()
            }
            for score, by_name in gains.items()
        }
        section.figure(
            plot_estimates(panels, references=dict.fromkeys(panels, 0.0)),
            "Is it really better?",
            "Right of the line, this run's model did better than that baseline. A bar is a "
            f"95% bootstrap interval on the same {noun}s; where it crosses the line, the "
            "difference may be luck. Another --seed would also move the networks' scores a little. "
            f"{_baselines(outcome)}",
        )
    section.table(
        _listing(outcome),
        f"Each {noun}"
        if len(outcome.rows) <= _MOST_LISTED
        else f"The first {_MOST_LISTED} {noun}s",
        "The estimate, and the ends of its 90% interval. predictions.csv has every column.",
        folded=True,
    )


def _protocol(outcome: Outcome) -> str:
    scored = outcome.task.count(outcome.known.sum())
    if not outcome.task.folds:
        return f"Scored on {scored}, whose targets had no part in this run's forecasts."
    whole = "" if outcome.rows.groups is None else ", with each participant or group kept whole"
    return (
        f"Scored on {scored} by {outcome.task.folds}-fold cross-validation{whole}: each forecast "
        "comes from a model fitted without its fold. The saved model was then fitted to all folds."
    )


def _baselines(outcome: Outcome) -> str:
    return " ".join(f"{title(outcome.task, n)}: {baselines()[n].about}" for n in outcome.baselines)


def _scores(run: Run, comparison: Comparison, task: Task) -> pd.DataFrame:
    scores = {OURS: run.metrics["test"]} | run.metrics["baselines"]
    return pd.DataFrame(
        {
            "Method": title(task, name),
            "RMSE": rmse.value,
            "95% interval": span(rmse.low, rmse.high),
            "MAE": scores[name]["mae"],
            "R²": scores[name]["r2"],
            "NLL": scores[name]["nll"],
            "CRPS": scores[name]["crps"],
            "Coverage": scores[name]["coverage90"],
            "Width": scores[name]["width90"],
        }
        for name, rmse in comparison.rmse.items()
    )


def _listing(outcome: Outcome) -> pd.DataFrame:
    first = slice(_MOST_LISTED)
    frame = outcome.forecast[first].to_frame()
    columns = {"mean": "Estimate", "lower": "Lower", "upper": "Upper"}
    table = frame[list(columns)].rename(columns=columns)
    if outcome.known.any():
        table.insert(0, "Truth", outcome.rows.y[first])
    table.insert(0, "ID", outcome.rows.ids[first].astype(str))
    for name in ("suspect", "missing"):
        if name in frame and (frame[name] != "").any():
            table[name.capitalize()] = frame[name]
    return table
