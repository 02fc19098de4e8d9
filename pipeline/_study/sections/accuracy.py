"""How close the estimates are, beside the baselines'."""

import pandas as pd

from evaluation.baselines import baselines
from evaluation.comparison import Comparison, holm
from evaluation.outcome import OURS, Outcome
from evaluation.plots.intervals import plot_estimates
from evaluation.task import Task
from models.forecast.plots import MOST_INTERVALS, plot_forecast
from pipeline._report import Report, Section, number, span
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._study.sections.classes import add_confusion
from pipeline._study.sections.wording import TITLES, method_title, p_value, score_name, shown

_COLUMNS = {
    "numbers": ("rmse", "mae", "r2", "nll", "crps", "coverage90", "width90"),
    "classes": (
        "accuracy",
        "balanced_accuracy",
        "auroc",
        "log_loss",
        "ece",
        "coverage90",
        "set_size",
    ),
}
_READINGS = {
    "numbers": "RMSE and MAE are the typical error, in the target's units. NLL and CRPS also judge "
    "the stated uncertainty. Lower is better for all four. R² is the share of variance explained. "
    "Coverage should be near 90%, with as small a width as possible.",
    "classes": "Balanced accuracy gives each class the same weight. AUROC is 0.5 for guessing and "
    "1 for a perfect ranking. Log loss and ECE judge the stated probabilities: lower is better. "
    "Coverage is how often the 90% set held the true class, with as small a set as possible.",
}


def add_accuracy(report: Report, outcome: Outcome, comparison: Comparison | None) -> Section:
    task, noun, once = outcome.task, outcome.task.noun, outcome.once
    sampled = f" {MOST_INTERVALS} are drawn, at random." * (len(once.rows) > MOST_INTERVALS)
    if comparison is None:
        section = report.section("Estimates")
        if outcome.has_classes:
            counts = pd.Series(once.forecast.predicted).value_counts().reset_index()
            counts.columns = ["Class", f"{noun.capitalize()}s"]
            return section.table(counts, "The likeliest class", "predictions.csv has each line.")
        return section.figure(
            plot_forecast(once.forecast, None, task.target),
            f"Estimates of {task.target}",
            f"The line is each {noun}'s estimate, from lowest to highest. The band should hold the "
            f"true value nine times in ten, if these {noun}s are like those in training.{sampled}",
        )
    section = report.section("Accuracy", _protocol(outcome))
    if outcome.has_classes:
        add_confusion(section, outcome)
    else:
        section.figure(
            plot_forecast(once.forecast, once.rows.y, task.target),
            "Estimates against the truth" + ", in the first repeat" * (task.repeats > 1),
            f"Left: each dot is a {noun} and its bar the 90% interval; perfect estimates would lie "
            "on the diagonal. Right: the same, in order of estimate. Orange marks a true value "
            f"outside its interval, as one in ten should be.{sampled}",
        )
    _add_scores(section, task, comparison, "Scores")
    if comparison.tests:
        _add_tests(section, task, comparison)
    return section


def add_participants(
    run: Run, report: Report, section: Section, people: Outcome, comparison: Comparison
) -> None:
    keys = ("accuracy", "auroc") if people.has_classes else ("rmse",)
    scores = (f"{score_name(key)} is {shown(key, comparison.intervals[key][OURS])}" for key in keys)
    finding = f"Over {people.count(people.once.known.sum())}, {' and '.join(scores)}."
    run.say(finding)
    report.finding(finding)
    section.heading("By participant").text(
        "Each participant's forecasts are averaged, so that everyone counts once. "
        "participants.csv has them."
    )
    _add_scores(section, people.task, comparison, "Scores by participant")


def scores_table(task: Task, comparison: Comparison) -> pd.DataFrame:
    """As text. The first score, and AUROC, have their 95% intervals."""
    keys = _COLUMNS[task.head]
    return pd.DataFrame(
        {"Method": method_title(task, name)}
        | {TITLES[key]: shown(key, comparison.scores[name][key]) for key in keys}
        | {
            TITLES[key]: shown(key, comparison.intervals[key][name])
            for key in (keys[0], "auroc")
            if key in keys
        }
        for name in (OURS, *comparison.tests)
    )


def tests_table(task: Task, comparison: Comparison) -> pd.DataFrame:
    adjusted = holm([test.p_value for test in comparison.tests.values()])
    return pd.DataFrame(
        {
            "Method": method_title(task, name),
            f"{TITLES[comparison.error]} less ours": number(
                test.difference, spec_for(*test.estimate)
            ),
            "95% interval": f"({span(test.low, test.high, spec_for(*test.estimate))})",
            "p": p_value(test.p_value),
            "p (Holm)": p_value(p),
        }
        for (name, test), p in zip(comparison.tests.items(), adjusted, strict=True)
    )


def _add_scores(section: Section, task: Task, comparison: Comparison, title: str) -> None:
    reading = f"{_READINGS[task.head]} Brackets hold 95% intervals."
    highlight = [0] if comparison.tests else []
    section.table(scores_table(task, comparison), title, reading, highlight=highlight)


def _add_tests(section: Section, task: Task, comparison: Comparison) -> None:
    gains = {
        key.removesuffix("_gain"): v for key, v in comparison.intervals.items() if "_gain" in key
    }
    if "accuracy" in gains:  # so that the model is better to the right in both panels
        gains["error_rate"] = {
            name: gain._replace(value=-gain.value, low=-gain.high, high=-gain.low)
            for name, gain in gains.pop("accuracy").items()
        }
    panels = {
        f"{TITLES[key]}: baseline less model": {
            method_title(task, name): by_name[name] for name in comparison.tests
        }
        for key, by_name in gains.items()
    }
    section.figure(
        plot_estimates(panels, references=dict.fromkeys(panels, 0.0)),
        "Is it really better?",
        "Right of the line, this run's model did better than that baseline. A bar is a 95% "
        f"interval on the same {task.noun}s; where it crosses the line, the difference may be "
        "chance.",
    )
    section.table(
        tests_table(task, comparison),
        "Paired tests",
        "A t-test on each participant's or independent row's loss, allowing for overlapping folds. "
        "A repeat adds no new rows. Holm's p-value also allows for testing several baselines. "
        "Another --seed would move the networks' scores a little.",
    ).items(f"{method_title(task, name)}. {baselines()[name].about}" for name in comparison.tests)


def _protocol(outcome: Outcome) -> str:
    task, scored = outcome.task, outcome.count(outcome.once.known.sum())
    if not task.folds:
        return f"Scored on {scored}, whose targets had no part in this run's forecasts."
    whole = "" if outcome.rows.groups is None else ", with each participant or group kept whole"
    again = f" It was shuffled {task.repeats} times, and scores are over all." * (task.repeats > 1)
    return (
        f"Scored on {scored} by {task.folds}-fold cross-validation{whole}: each forecast comes "
        f"from a model fitted without its fold.{again} The saved model was then fitted to all "
        "folds."
    )
