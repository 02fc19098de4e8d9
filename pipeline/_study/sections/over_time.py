"""Error, coverage and alarms as time goes on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evaluation.metrics import score
from evaluation.outcome import OURS
from evaluation.periods import after_training, by_period, period_starts
from evaluation.plots.estimates import plot_periods
from evaluation.row_scores import answers, row_scores
from evaluation.scores import Scores
from features.names import label
from pipeline._report import Report, number
from pipeline._run import Run
from pipeline._study.sections.wording import FORMATS, TITLES, method_title

_MOST_REPLAYED = 20_000
_FLAGGED = "Rows with a warning"


def add_log(run: Run, report: Report, scores: Scores) -> None:
    """For a study whose rows have times."""
    facts, guess = scores.outcome.rows.facts, scores.comparison and scores.comparison.guess
    if facts is None or not facts.filter(["time"]).dropna().size:
        return
    outcome = after_training(scores.outcome)
    task, rows, forecast = outcome.task, outcome.rows, outcome.forecast
    assert rows.facts is not None
    rivals = {n: f for n, f in outcome.baselines.items() if scores.comparison and n != guess}
    forecasts = {method_title(task, n): f for n, f in ({OURS: forecast} | rivals).items()}
    flags = {
        "Suspect source": forecast.suspect != "",
        "Column in conflict": forecast.suspect_column != "",
    }
    is_one_log = rows.participants is None and len(rows) <= _MOST_REPLAYED and not task.without
    if is_one_log and outcome.train is not None and outcome.known.any() and not outcome.has_classes:
        monitored = outcome.model.monitor().replay(rows.X, rows.y)  # each from earlier labels
        forecasts["Monitor, labels one row late"] = monitored
        flags = {"Monitor's alarm": monitored.alarm != ""} | flags
        found = run.metrics["monitor"] = score(np.where(outcome.known, rows.y, np.nan), monitored)
        finding = (
            "If each true value arrived one row late, deepsplit monitor would bring the RMSE "
            f"to {number(found['rmse'])} and coverage to {found['coverage90']:.0%}."
        )
        run.say(finding)
        report.finding(finding)
    add_over_time(run, report, rows.facts["time"], rows.y, forecasts, flags)


def add_over_time(
    run: Run,
    report: Report,
    times: Any,
    y: np.ndarray,
    forecasts: Mapping[str, Any],
    flags: Mapping[str, np.ndarray],
) -> None:
    """`forecasts`, or their `answers`, go by title with ours first. So do `flags`."""
    starts = period_starts(pd.Series(np.asarray(times)))
    if starts.nunique() < 2:
        return
    answered = {n: f if isinstance(f, pd.DataFrame) else answers(f) for n, f in forecasts.items()}
    y = np.where(next(iter(answered.values()))["estimate"].notna(), y, np.nan)
    tables = {n: by_period(starts, row_scores(y, told), flags) for n, told in answered.items()}
    ours = next(iter(tables.values()))
    panels = {
        TITLES[key]: pd.DataFrame({name: table[key] for name, table in tables.items()})
        for key in (ours.columns[0], "coverage90")
        if ours["n"].any()
    }
    ours = ours.set_axis([label(start).removesuffix(" 00:00:00") for start in ours.index])
    run.metrics["over_time"] = ours.to_dict("index")
    panels[_FLAGGED] = next(iter(tables.values()))[list(flags)]
    listed = ours.dropna(axis="columns", how="all").rename(columns=TITLES | {"n": "Rows scored"})
    report.section(
        "Over time",
        "A model that is not corrected grows stale as its sensors age or its process changes.",
    ).figure(
        plot_periods(panels, {"Coverage": 0.9, "Error rate": None, _FLAGGED: None}),
        "Period by period",
        "Each dot stands at the start of its period. Coverage should stay near the dotted line. "
        "Warnings need no true values, so they can warn before the error is known.",
    ).table(
        listed.reset_index(names="From"),
        "The same as numbers",
        f"For the {next(iter(forecasts)).lower()}.",
        formats=FORMATS | dict.fromkeys(flags, ".1%"),
        folded=True,
    )
