"""A monitor run's files, summary and report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from configs.plot_style import ACCENT, ALERT, INK, MUTED, canvas, label
from evaluation import metrics
from models.forecast.conformal import LEVEL
from models.forecast.coverage import coverage
from pipeline._monitor.arguments import Arguments
from pipeline._monitor.episodes import episodes
from pipeline._report import Report, counted, number
from pipeline._run import Run
from pipeline._study.sections.over_time import add_over_time

_LATEST_ROWS = 300
_MOSTLY = 0.5


@dataclass
class Log:
    X: pd.DataFrame
    y: np.ndarray
    ids: np.ndarray | None
    times: pd.Series | None
    target: str


def present(
    run: Run, arguments: Arguments, log: Log, forecast: Any, alone: Any, level: float, first: int
) -> None:
    """`alone` is the uncorrected forecast, and `first` the number of the log's first row."""
    rows = first + pd.RangeIndex(len(forecast))
    when = pd.Series(rows if log.times is None else log.times.to_numpy(), rows)
    who = {"id": rows if log.ids is None else log.ids, "split": "test", "target": log.y}
    lines = pd.concat([pd.DataFrame(who, rows), forecast.to_frame().set_axis(rows)], axis="columns")
    run.write_csv("predictions.csv", lines if log.times is None else lines.assign(time=when))
    found = episodes(lines)
    if log.times is not None:  # a fault may have begun in an earlier file
        for name in ("began", "first", "last"):
            found[name] = [str(when[n]) if n >= first else f"row {n}" for n in found[name]]
    run.write_csv("alarms.csv", found)

    alarmed = forecast.alarm != ""
    run.metrics |= {
        "rows": len(rows),
        "level": level,
        "label_delay": arguments.label_delay,
        "test": metrics.score(log.y, forecast),
        "uncorrected": metrics.score(log.y, alone),
        "alarms": {"share": alarmed.mean(), "episodes": len(found)},
    }
    report = Report(f"Monitoring {log.target}", f"{arguments.data.name}, by {arguments.model}")
    _add_verdict(run, report, log, forecast, found)
    if alarmed.mean() > _MOSTLY:
        report.notice(
            "Most rows are under alarm. Either the sensors or the process have changed for good, "
            "or the rows that set the alarms were not a normal run in time order. If the present "
            "state is acceptable, give --normal a recent stretch of it."
        )
    _add_alarms(report, found)
    if level == LEVEL:
        forecasts = {"Monitor": forecast, "Never corrected": alone}
    else:  # the section speaks of 90% intervals
        lower, upper = forecast.interval(LEVEL)
        ours = pd.DataFrame({"estimate": forecast.mean, "lower": lower, "upper": upper})
        forecasts = {"Monitor": ours, "Never corrected": alone}
    add_over_time(run, report, when, log.y, forecasts, {"Alarms": alarmed})
    report.section("The latest rows").figure(
        _plot_latest(when, lines, log.target),
        "Estimates and labels",
        f"The band is the {level:.0%} interval. Each estimate used only labels from at least "
        f"{counted(arguments.label_delay, 'row')} earlier. Ticks at the foot mark alarms.",
    )
    run.write_report(report)


def _add_verdict(run: Run, report: Report, log: Log, forecast: Any, found: pd.DataFrame) -> None:
    ours, alone, level = run.metrics["test"], run.metrics["uncorrected"], run.metrics["level"]
    share, sentences = run.metrics["alarms"]["share"], []
    if ours["n"]:
        known = np.isfinite(log.y + forecast.mean)
        held = ours["coverage"] = coverage(log.y[known], *forecast[known].interval())
        sentences.append(
            f"With labels {counted(run.metrics['label_delay'], 'row')} late, the RMSE over "
            f"{counted(ours['n'], 'row')} is {number(ours['rmse'])}, against "
            f"{number(alone['rmse'])} uncorrected. The {level:.0%} intervals held {held:.1%}."
        )
        report.stat("RMSE", number(ours["rmse"]), f"{number(alone['rmse'])} uncorrected")
        report.stat("Coverage", f"{held:.1%}", f"of {level:.0%} intervals")
    report.stat("Rows under alarm", f"{share:.1%}", counted(len(found), "episode"))
    if forecast.alarm[-1]:
        column, source = forecast.alarm[-1], forecast.alarm_source[-1]
        place = column if source == column else f"{column} in {source}"
        headline = f"The log ends under alarm. Check {place}: {forecast.alarm_kind[-1]}."
    else:
        headline = "The log ends with no alarm."
    sentences.append(f"Alarms cover {share:.1%} of {counted(len(forecast), 'row')}.")
    report.verdict(headline, *sentences, tone="bad" if forecast.alarm[-1] else "good")
    for line in (headline, *sentences):
        run.say(line)


def _add_alarms(report: Report, found: pd.DataFrame) -> None:
    if len(found):
        longest = found.sort_values("rows", ascending=False, kind="stable").head(20).sort_index()
        titles = ["Column", "Source", "Kind", "Began", "First alarm", "Last", "Rows"]
        report.section("Alarms").table(
            longest.drop(columns="also_named").set_axis(titles, axis="columns"),
            "The longest episodes",
            "A shift or a ramp is a lasting break in how the columns move together, and the column "
            "is the one that best accounts for it. Noise is a break that keeps to no side, "
            "frozen means that a reading stopped changing, and dead that its cells are empty. "
            "A few short episodes are expected by "
            "chance. alarms.csv has them all.",
        )


def _plot_latest(when: pd.Series, lines: pd.DataFrame, target: str) -> Any:
    from matplotlib import dates

    when, lines = when.tail(_LATEST_ROWS), lines.tail(_LATEST_ROWS)
    with canvas(height=3.2) as (figure, (ax,)):
        figure.set_figwidth(9)
        ax.fill_between(when, lines["lower"], lines["upper"], color=ACCENT, alpha=0.2, linewidth=0)
        ax.plot(when, lines["mean"] - lines["correction"], color=MUTED, lw=1, label="Uncorrected")
        ax.plot(when, lines["mean"], color=ACCENT, lw=1.2, label="Monitor")
        ax.plot(when, lines["target"], ".", color=INK, markersize=3, label="Label")
        alarmed = when[lines["alarm"] != ""]
        ax.plot(
            alarmed, [0.015] * len(alarmed), "|", color=ALERT, transform=ax.get_xaxis_transform()
        )
        if when.dtype.kind == "M":
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
        ax.set_ylabel(label(target))
        figure.legend(loc="outside upper right", ncols=3)
    return figure
