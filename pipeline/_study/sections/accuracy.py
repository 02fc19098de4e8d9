"""How close the estimates are, beside the baselines' and the covariates'."""

import pandas as pd

from evaluation.baselines import baselines
from evaluation.comparison import Comparison, holm
from evaluation.outcome import OURS, Outcome
from evaluation.plots.estimates import plot_estimates
from evaluation.scores import Scores
from evaluation.task import Task
from pipeline._report import Report, Section, joined, number, span, with_interval
from pipeline._report.numbers import spec_for
from pipeline._study.sections.classes import add_classes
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
_HEADLINE = {"numbers": ("rmse",), "classes": ("accuracy", "auroc")}
_READINGS = {
    "numbers": "RMSE and MAE are the typical error, in the target's units. NLL and CRPS also judge "
    "the stated uncertainty. Lower is better for all four. R² is the share of variance explained. "
    "Coverage should be near 90%, with as small a width as possible.",
    "classes": "Balanced accuracy gives each class the same weight. AUROC is 0.5 for guessing and "
    "1 for a perfect ranking. Log loss and ECE judge the stated probabilities: lower is better. "
    "Coverage is how often the 90% set held the true class, with as small a set as possible.",
}


def add_accuracy(report: Report, scores: Scores) -> None:
    outcome, task, comparison = scores.outcome, scores.outcome.task, scores.comparison
    if comparison is None:
        return
    section = report.section("Accuracy", _protocol(outcome))
    _add_scores(section, task, comparison, "Scores")
    if comparison.tests:
        _add_tests(section, task, comparison)
    if outcome.has_classes:
        add_classes(section, scores)
    if scores.by_person and (by_person := scores.by_person.comparison):
        people, keys = scores.by_person.outcome, _HEADLINE[task.head]
        found = (
            f"{score_name(key)} is {shown(key, by_person.intervals[key][OURS])}" for key in keys
        )
        report.finding(f"Over {people.count(people.once.known.sum())}, {' and '.join(found)}.")
        section.heading("By participant").text(
            "Each participant's forecasts are averaged, so that everyone counts once. "
            "participants.csv has them."
        )
        _add_scores(section, people.task, by_person, "Scores by participant")
    for name, at_visits in scores.by_visit.items():
        count = task.count(at_visits.scores[OURS]["n"])
        _add_scores(section, task, at_visits, f"Scores at {name.replace('_', ' ')} ({count})")


def add_added_value(report: Report, scores: Scores) -> None:
    if (added := scores.added_value) is None:
        return
    key, known = added.score, joined(added.covariates)
    finding = (
        f"From {known} alone the {score_name(key)} is {shown(key, added.alone)}, and with the "
        f"model's estimate too it is {shown(key, added.with_model)}. The gain is "
        f"{with_interval(added[:3])}, and its p-value is {p_value(added.p_value)}."
    )
    report.finding(finding)
    report.section("Added value", f"Does the model tell more than {known} would?").text(
        finding
    ).text(
        "Both figures come from linear models, fitted and scored on the same splits as the model. "
        "A measure such as age may act along a bent line. The estimates that they learn from are "
        "out of fold. Brackets hold the 95% interval: added value is shown only if all of it is "
        "above zero."
    )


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
    title = f"{TITLES[comparison.error]}: baseline less model"
    gains = {method_title(task, name): test.estimate for name, test in comparison.tests.items()}
    section.figure(
        plot_estimates({title: gains}, references={title: 0}),
        "Is it really better?",
        "To the right of the line, the model did better than that baseline. A bar is a 95% "
        "interval. Where it crosses the line, the difference may be chance.",
    )
    section.table(
        tests_table(task, comparison),
        "Paired tests",
        f"A paired t-test in which each independent {task.noun}, or {task.person}, counts once. It "
        "allows for folds that share training rows. Holm's p-value also allows for testing several "
        "baselines. "
        "Another --seed would move the networks' scores a little.",
    ).items(f"{method_title(task, name)}. {baselines()[name].about}" for name in comparison.tests)


def _protocol(outcome: Outcome) -> str:
    task, scored = outcome.task, outcome.count(outcome.once.known.sum())
    if not (task.folds or outcome.fits):
        return f"Scored on {scored}. Any that the model was trained on would flatter it."
    if not (task.folds and outcome.fits):
        return f"Scored on {scored}. No {task.noun}'s own target had a part in its forecast."
    if task.leave_out:
        return (
            f"Scored on {scored}. Each {task.leave_out} was forecast by a model fitted to the "
            "others. The saved model was then fitted to all."
        )
    whole = "" if outcome.rows.groups is None else f", with each {task.person} kept whole"
    again = f" It was shuffled {task.repeats} times, and scores are over all." * (task.repeats > 1)
    return (
        f"Scored on {scored} by {task.folds}-fold cross-validation{whole}: each forecast comes "
        f"from a model fitted without its fold.{again} The saved model was then fitted to all "
        "folds."
    )
