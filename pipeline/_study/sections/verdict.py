"""The few sentences and figures that open the report, and the summary on stdout."""

from collections.abc import Mapping

import numpy as np

from evaluation.baselines import baselines
from evaluation.comparison import Comparison
from evaluation.outcome import OURS, Outcome
from evaluation.row_scores import Paired
from evaluation.two_sample import Shift, shifted_sources
from pipeline._report import Report, counted, joined, number, span
from pipeline._report.report import Tone
from pipeline._run import Run
from pipeline._study.sections.wording import SPECS, TITLES, count_of, score_name, shown

_FEW_ROWS = 100
_FEWEST_TO_JUDGE = 10
_NEGLIGIBLE = 0.01  # of the baseline's score
_FAILURE = 1.5  # times the error of guessing
_FAR_WORSE = 2.0  # times a baseline's error
_TOLERATED = (0.87, 0.94)  # coverage this near 90% is no fault, however many rows confirm it


def give_verdict(
    run: Run,
    report: Report,
    outcome: Outcome,
    comparison: Comparison | None,
    drift: Mapping[str, Shift] | None,
) -> None:
    tone: Tone = "neutral"
    if comparison is None:
        sentences = [
            f"Estimated {outcome.task.target} for {outcome.count(outcome.once.answered.sum())}.",
            "No true values were given, so nothing was scored.",
        ]
    else:
        sentences, tone = _judge(outcome, comparison)
        sentences += comparison.alarms
    sentences += _cautions(outcome.once, drift)
    if (
        not outcome.answered.any()
        or shifted_sources(drift or {})
        or (comparison and comparison.alarms)
    ):
        tone = "bad"
    report.verdict(*sentences, tone=tone)
    for sentence in sentences:
        run.say(sentence)
    if outcome.answered.any():
        _add_stats(report, outcome, comparison)


def _judge(outcome: Outcome, comparison: Comparison) -> tuple[list[str], Tone]:
    key, guess, count = comparison.error, comparison.guess, outcome.once.known.sum()
    errors = {name: scores[key] for name, scores in comparison.scores.items()}
    described = {n: f"{baselines()[n].title} ({shown(key, errors[n])})" for n in comparison.tests}
    headline, scored = _headline(outcome, comparison), outcome.count(count)
    units = len(np.unique(outcome.units[outcome.known]))
    is_constant = len(set(outcome.rows.y[outcome.known])) == 1
    # A few wild estimates wreck a score, and widen its interval so much that no test would say so.
    if guess and not is_constant and errors[OURS] > _FAILURE * errors[guess]:
        failure = (
            f"The model failed: its {score_name(key)} for {outcome.task.target} is "
            f"{shown(key, errors[OURS])}, far worse than always guessing {described[guess]}."
        )
        return [failure, *_culprit(outcome), _coverage(outcome, comparison)[0]], "bad"
    if units < _FEWEST_TO_JUDGE:
        scored += f" in {counted(units, 'independent group')}" * int(units < count)
        sentences = [f"{headline}.", f"That is on {scored}: too little to judge the model by."]
        if described:
            sentences.append(f"The baselines' {score_name(key)}: {joined(described.values())}.")
        return sentences, "neutral"
    if is_constant:
        return [f"{headline}.", "Every true value is the same, so that shows little."], "neutral"
    tone: Tone = "neutral"
    if guess:
        tone = "good" if comparison.tests[guess].low > 0 else "bad"
        if tone == "good" and outcome.has_classes and not _is_more_accurate(comparison, guess):
            tone = "neutral"
        headline += _against_guessing(outcome, comparison, guess)
    standings: dict[str, list[str]] = {}
    for name, test in comparison.tests.items():
        if name != guess:
            standing = _standing(test, errors[OURS], errors[name])
            standings.setdefault(standing, []).append(described[name])
    sentences = [f"{headline}."]
    if standings:
        clauses = "; it ".join(f"{how} {joined(names)}" for how, names in standings.items())
        lead = f"By log loss ({shown(key, errors[OURS])}), it" if outcome.has_classes else "It"
        sentences.append(f"{lead} {clauses}.")
    held, too_narrow = _coverage(outcome, comparison)
    sentences.append(held)
    if count < _FEW_ROWS and outcome.baselines:
        sentences.append("So small a test decides little: only large differences can show.")
    if too_narrow or standings.keys() & {"loses to", "does far worse than"}:
        tone = "neutral" if tone == "good" else "bad"
    return sentences, tone


def _headline(outcome: Outcome, comparison: Comparison) -> str:
    task, ours = outcome.task, comparison.scores[OURS]
    if not outcome.has_classes:
        return f"{task.target} is estimated with an RMSE of {number(ours['rmse'])}"
    right = count_of(ours["accuracy"] * ours["n"])
    return (
        f"The {task.target} is right for {right} of {outcome.count(ours['n'])} "
        f"({ours['accuracy']:.0%})"
    )


def _against_guessing(outcome: Outcome, comparison: Comparison, guess: str) -> str:
    test, theirs = comparison.tests[guess], comparison.scores[guess]
    if outcome.has_classes:
        against = f"always guessing the commonest class ({theirs['accuracy']:.0%})"
        if _is_more_accurate(comparison, guess):
            return f", which beats {against}"
        solace = ", though its probabilities are better" * int(test.low > 0)
        return f", which is not clearly better than {against}{solace}"
    if not test.low > 0:
        how = "worse than" if test.high < 0 else "not clearly better than"
        return f", which is {how} always guessing the training mean"
    saved = test.difference / theirs["rmse"]
    return f", {min(saved, 0.99):.0%}{' or more' * int(saved > 0.99)} below the training mean's"


def _is_more_accurate(comparison: Comparison, guess: str) -> bool:
    return comparison.intervals["accuracy_gain"][guess].high < 0


def _culprit(outcome: Outcome) -> list[str]:
    errors = outcome.scores.iloc[:, 0]
    if outcome.has_classes or errors.max() < errors.sum() / 2:
        return []
    return [
        f"One {outcome.task.noun}, {outcome.rows.ids[errors.idxmax()]}, gives "
        f"{errors.max() / errors.sum():.0%} of the squared error: check its inputs."
    ]


def _coverage(outcome: Outcome, comparison: Comparison) -> tuple[str, bool]:
    """A sentence, and whether the intervals or sets hold too little."""
    held, ours = comparison.intervals["coverage90"], comparison.scores[OURS]
    narrow = "small" if outcome.has_classes else "narrow"
    if too_narrow := held.high < 0.9 and held.value < _TOLERATED[0]:
        reading = f"they are too {narrow}, so trust them less than they claim"
    elif held.low > 0.9 and held.value > _TOLERATED[1]:
        reading = (
            "more than they promise" if outcome.has_classes else "they are wider than they need be"
        )
    else:
        reading = f"that is {'consistent with' if held.low <= 0.9 <= held.high else 'near'} 90%"
    what = "intervals held"
    if outcome.has_classes:
        what = f"sets, of {ours['set_size']:.1f} classes on average, held the true one for"
    return f"The 90% {what} {held.value:.0%} of {outcome.count(ours['n'])}: {reading}.", too_narrow


def _standing(test: Paired, ours: float, theirs: float) -> str:
    if max(abs(test.low), abs(test.high)) < _NEGLIGIBLE * theirs:
        return "is level with"
    if test.low > 0 or test.high < 0:
        return "beats" if test.low > 0 else "loses to"
    return "does far worse than" if ours > _FAR_WORSE * theirs else "cannot be told apart from"


def _cautions(outcome: Outcome, drift: Mapping[str, Shift] | None) -> list[str]:
    cautions = []
    if outcome.task.without:
        cautions.append(f"As asked, the forecasts do without {joined(outcome.task.without)}.")
    if empty := np.sum(~outcome.answered):
        cautions.append(f"{outcome.task.count(empty)} had no source at all, and got no estimate.")
    if drifted := shifted_sources(drift or {}):
        cautions.append(f"Drift since training in {joined(drifted)}: the intervals may not hold.")
    suspects = outcome.forecast.suspect
    if flagged := np.sum(suspects != ""):
        expected = len(outcome.rows) * outcome.model.false_alarm_rate
        names, counts = np.unique(suspects[suspects != ""], return_counts=True)
        usual = f"{'most often ' * (len(names) > 1)}{names[counts.argmax()]}"
        cautions.append(
            f"{outcome.task.count(flagged)} had a suspect source ({usual}); "
            f"clean data would give about {expected:,.{int(expected < 10)}f}."
        )
    return cautions


def _add_stats(report: Report, outcome: Outcome, comparison: Comparison | None) -> None:
    task, answered = outcome.task, outcome.once.answered
    if comparison is None:
        report.stat(f"{task.noun.capitalize()}s", f"{answered.sum():,}", "with an estimate")
    else:
        keys = ("accuracy", "auroc") if outcome.has_classes else ("rmse", "nll")
        estimates = {key: comparison.intervals[key][OURS] for key in keys}
        for key, (value, *ends) in (
            estimates | {"coverage90": comparison.intervals["coverage90"]}
        ).items():
            report.stat(
                TITLES[key],
                shown(key, value),
                f"95%: {span(ends[0], ends[1], SPECS[key])}",
            )
    size = outcome.scores.iloc[:, -1].mean()
    if outcome.has_classes:
        report.stat("Typical 90% set", f"{size:.1f}", f"of {len(outcome.forecast.classes)} classes")
        return
    if comparison is None:
        means = outcome.forecast.mean[outcome.answered]
        ends_shown = span(means.min(), means.max())
        report.stat("Median estimate", number(np.median(means)), f"from {ends_shown}")
    report.stat("Typical 90% interval", f"± {number(size / 2)}", f"in the units of {task.target}")
