"""The verdict as a statistician would put it, and the headline figures."""

import numpy as np

from evaluation.baselines import baselines
from evaluation.comparison import Comparison
from evaluation.outcome import OURS, Outcome
from evaluation.scores import CARRY_FORWARD, Scores
from evaluation.verdict import Verdict
from pipeline._report import Report, joined, number, span
from pipeline._run import Run
from pipeline._study.sections.wording import SPECS, TITLES, score_name, shown

_COVERAGE = {
    "too low": "they are too narrow, so trust them less than they claim",
    "right": "that is consistent with 90%, or near it",
    "too high": "that is more than they promise",
}


def add_summary(run: Run, report: Report, scores: Scores, verdict: Verdict | None) -> None:
    outcome, comparison = scores.outcome, scores.comparison
    if comparison and verdict:
        key = comparison.error
        others = (_scored(comparison, name) for name in comparison.tests if name != CARRY_FORWARD)
        line = f"The {score_name(key)} is {shown(key, comparison.scores[OURS][key])}"
        run.say(f"{line}{', against ' * bool(comparison.tests)}{joined(others, 9)}.")
        report.finding(*_comparisons(comparison, verdict))
        if carried := verdict.standings.get(CARRY_FORWARD):
            later = scores.by_visit["later_visits"]
            finding = (
                f"At later visits the {score_name(key)} is {shown(key, later.scores[OURS][key])}, "
                f"and the model {carried} {_scored(later, CARRY_FORWARD)}."
            )
            run.say(finding)
            report.finding(finding)
        held, what = (
            comparison.intervals["coverage90"],
            "sets" if outcome.has_classes else "intervals",
        )
        report.finding(
            f"The 90% {what} held {held.value:.0%} of {outcome.count(outcome.once.known.sum())}: "
            f"{_COVERAGE[verdict.coverage]}."
        )
    suspects = outcome.once.forecast.suspect
    if count := np.sum(suspects != ""):
        expected = len(suspects) * outcome.model.false_alarm_rate
        names, counts = np.unique(suspects[suspects != ""], return_counts=True)
        finding = (
            f"{outcome.count(count)} had a suspect source ({'most often ' * (len(names) > 1)}"
            f"{names[counts.argmax()]})."
        )
        if expected >= 1:  # fewer rows cannot hold the rate to its promise
            finding += f" Clean data would give about {expected:,.0f}."
        run.say(finding)
        report.finding(finding)
    _add_figures(report, outcome, comparison)


def _comparisons(comparison: Comparison, verdict: Verdict) -> list[str]:
    key, guess = comparison.error, comparison.guess
    line = f"The {score_name(key)} is {shown(key, comparison.intervals[key][OURS])}"
    if verdict.is_too_little:
        return [f"{line}. That is on too little to judge the model by."]
    if guess and verdict.beats_guessing:
        saved = comparison.tests[guess].difference / comparison.scores[guess][key]
        line += f", {min(saved, 0.99):.0%} below {_scored(comparison, guess)}"
    elif guess:
        how = "worse than" if comparison.tests[guess].high < 0 else "not clearly better than"
        line += f", which is {how} always guessing {_scored(comparison, guess)}"
    rivals: dict[str, list[str]] = {}
    for name, standing in verdict.standings.items():
        if name != CARRY_FORWARD:
            rivals.setdefault(standing, []).append(_scored(comparison, name))
    return [f"{line}.", *(f"It {how} {joined(names)}." for how, names in rivals.items())]


def _scored(comparison: Comparison, name: str) -> str:
    key = comparison.error
    return f"{baselines()[name].title} ({shown(key, comparison.scores[name][key])})"


def _add_figures(report: Report, outcome: Outcome, comparison: Comparison | None) -> None:
    task, answered = outcome.task, outcome.once.answered
    if comparison is None:
        report.stat(f"{task.noun.capitalize()}s", f"{answered.sum():,}", "with an estimate")
    else:
        keys = ("accuracy", "auroc") if outcome.has_classes else ("rmse", "nll")
        estimates = {key: comparison.intervals[key][OURS] for key in keys}
        estimates["coverage90"] = comparison.intervals["coverage90"]
        for key, (value, low, high) in estimates.items():
            report.stat(TITLES[key], shown(key, value), f"95%: {span(low, high, SPECS[key])}")
    sizes = outcome.scores.iloc[:, -1]
    if outcome.has_classes:
        report.stat(
            "Typical 90% set", f"{sizes.mean():.1f}", f"of {len(outcome.forecast.classes)} classes"
        )
    else:
        report.stat(
            "Typical 90% interval",
            f"± {number(sizes.median() / 2)}",
            f"in the units of {task.target}",
        )
