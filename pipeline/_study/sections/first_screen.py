"""The top of the report and the summary on stdout: a few plain sentences, and one picture."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from evaluation.baselines import baselines
from evaluation.comparison import Comparison
from evaluation.outcome import OURS
from evaluation.plots.diagnosis import plot_counts
from evaluation.plots.estimates import plot_against_truth
from evaluation.row_scores import answers
from evaluation.scores import Scores
from evaluation.verdict import CARRY_FORWARD, LOSSES, Verdict
from models.forecast.plots import MOST_INTERVALS, plot_forecast
from pipeline._report import Report, Section, joined, number, span
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._study.sections.classes import MOST_DRAWN, add_confusion
from pipeline._study.sections.wording import count_of, in_whom

_SMALL_STUDY = 100  # independent rows


def add_first_screen(
    run: Run, report: Report, scores: Scores, verdict: Verdict | None, drifted: Sequence[str]
) -> None:
    outcome, comparison = scores.outcome, scores.comparison
    if comparison and verdict:
        sentences = [
            _headline(scores, comparison, verdict),
            _reliance(scores, comparison, verdict),
            _alternatives(scores, comparison, verdict),
            _added_value(scores, verdict),
        ]
        alarms, tone = comparison.alarms, verdict.tone
    else:
        sentences, alarms, tone = _unscored(scores), [], "neutral"
    sentences += [_screen(scores), *alarms, *_cautions(scores, drifted)]
    sentences = [*filter(None, sentences), f"Next: {_next_step(scores, verdict, drifted)}."]
    is_unsound = alarms or drifted or not outcome.answered.any()
    report.verdict(*sentences, tone="bad" if is_unsound else tone)
    for sentence in sentences:
        run.say(sentence)
    if outcome.answered.any():
        _add_picture(report.picture, scores)


def _estimated(scores: Scores) -> str:
    task = scores.outcome.task
    return (
        f"The model estimated {task.target}{f' from {task.inputs}' * bool(task.inputs)} for "
        f"{in_whom(scores.outcome)}"
    )


def _headline(scores: Scores, comparison: Comparison, verdict: Verdict) -> str:
    ours, start = comparison.scores[OURS], _estimated(scores)
    found = next(iter(scores.screens.values()), None)
    if not scores.outcome.has_classes:
        is_scale = scores.outcome.task.bounds and getattr(scores.rule, "whole_scores", False)
        result = f"was off by {_roughly(ours['mae'])}{' points' * bool(is_scale)} on average"
    elif found and found.cases and len(scores.outcome.forecast.classes) == 2:
        # Where cases are rare, accuracy would flatter a model that finds none.
        result = (
            f"found {count_of(found.sensitivity.value * found.cases)} of the {found.cases:,} cases"
        )
    else:
        result = f"was right {ours['accuracy']:.0%} of the time"
    return (
        f"The model failed. It{start.removeprefix('The model')}, and {result}."
        if verdict.has_failed
        else f"{start}, and {result}."
    )


def _reliance(scores: Scores, comparison: Comparison, verdict: Verdict) -> str:
    outcome, task, ours = scores.outcome, scores.outcome.task, comparison.scores[OURS]
    new = f"{task.person if outcome.rows.participants is not None else task.noun}s"
    tested = f"On {new} that it had not learnt from"
    if task.leave_out:
        tested = f"With each {task.leave_out} left out of training in turn"
    elif task.ordered:
        tested = f"On {task.noun}s later than those that it learnt from"
    promise = {
        "too low": "short of the 90% promised",
        "right": "in line with the 90% promised",
        "too high": "more than the 90% promised",
    }[verdict.coverage]
    if not outcome.has_classes:
        what = f"the range given with each estimate (about ±{_roughly(ours['width90'] / 2)})"
        return (
            f"{tested}, {what} held the true value {ours['coverage90']:.0%} of the time, {promise}."
        )
    if len(outcome.forecast.classes) > 2 or verdict.coverage == "too low":
        what = f"its shortlist of {ours['set_size']:.1f} classes on average"
        return (
            f"{tested}, {what} held the true one {ours['coverage90']:.0%} of the time, {promise}."
        )
    assert scores.calibration
    slope, how = scores.calibration.slope, "were about right, as far as this study can tell"
    if slope.high < 1 and slope.value < 0.8:
        how = "were surer than they should be"
    elif slope.low > 1 and slope.value > 1.25:
        how = "were more timid than they need be"
    elif np.isnan(slope.low):
        how = "could not be checked"
    return f"{tested}, its stated chances {how}."


def _alternatives(scores: Scores, comparison: Comparison, verdict: Verdict) -> str:
    if verdict.is_too_little and not verdict.has_failed:
        return "That is too little to judge the model by."
    if comparison.guess is None:
        return ""
    guess = "always guessing the " + (
        "commonest class" if scores.outcome.has_classes else "average"
    )
    if not verdict.beats_guessing:
        is_worse = verdict.has_failed or comparison.tests[comparison.guess].high < 0
        sentence = f"It did {'worse than' if is_worse else 'not clearly beat'} {guess}"
    elif scores.outcome.has_classes:
        is_right_more = comparison.intervals["accuracy_gain"][comparison.guess].high < 0
        sentence = f"It did better than {guess}" if is_right_more else "It did better than chance"
    else:
        saved = (
            comparison.tests[comparison.guess].difference
            / comparison.scores[comparison.guess]["rmse"]
        )
        sentence = f"Its errors were {min(saved, 0.99):.0%} smaller than those of {guess}"
    simpler = _simpler(verdict)
    if winners := [baselines()[name].title for name, how in simpler.items() if how in LOSSES]:
        sentence += f", {'but' if verdict.beats_guessing else 'and'} {joined(winners)} did better"
    elif simpler and verdict.beats_guessing:
        beats_all = all(how == "beats" for how in simpler.values())
        sentence += (
            ", and it beat the simpler methods too"
            if beats_all
            else ", but it did not clearly beat the simpler methods"
        )
    carried = verdict.standings.get(CARRY_FORWARD)
    if carried in LOSSES:
        sentence += "; at later visits, simply carrying the last score forward did better"
    elif carried:
        how = "beat" if carried == "beats" else "did not clearly beat"
        sentence += f"; at later visits it {how} carrying the last score forward"
    return f"{sentence}."


def _simpler(verdict: Verdict) -> dict[str, str]:
    """The standings against baselines that are no network."""
    return {
        name: how
        for name, how in verdict.standings.items()
        if name != CARRY_FORWARD and not baselines()[name].method
    }


def _added_value(scores: Scores, verdict: Verdict) -> str:
    if (added := scores.added_value) is None or verdict.is_too_little:
        return ""
    task, known = scores.outcome.task, f"what {joined(added.covariates)} alone can tell"
    subject = task.inputs if task.inputs and not task.history else "the model"
    if added.low > 0:
        return f"{subject.capitalize()} adds to {known}."
    return f"This study does not show that {subject} adds anything to {known}."


def _unscored(scores: Scores) -> list[str]:
    outcome = scores.outcome.once
    sentences = [f"{_estimated(scores)}.", "No true values were given, so nothing was scored."]
    if outcome.answered.any() and not outcome.has_classes:
        means = outcome.forecast.mean[outcome.answered]
        ends = f"The estimates run from {span(means.min(), means.max())}"
        sentences.append(
            f"{ends if len(means) > 1 else f'The estimate is {number(means[0])}'}, give or take "
            f"about {_roughly(outcome.scores['width90'].mean() / 2)} nine times in ten."
        )
    return sentences


def _screen(scores: Scores) -> str:
    rule, outcome = scores.rule, scores.outcome
    if not rule.is_set or not outcome.answered.any():
        return ""
    case = rule.describe(outcome.task.target)
    if getattr(rule, "is_guess", False):
        case += " (the rarer class, taken for the cases unless --positive names the other)"
    if (found := next(iter(scores.screens.values()), None)) is None:
        return f"It flagged {scores.once.flagged.sum():,} of them as possibly having {case}."
    missed = count_of((1 - found.sensitivity.value) * found.cases) if found.cases else ""
    alarms = count_of((1 - found.specificity.value) * found.others) if found.others else ""
    clauses = [f"missed {missed} of the {found.cases:,} cases"] * bool(missed)
    clauses += [f"wrongly flagged {alarms} of the {found.others:,} others"] * bool(alarms)
    sentence = f"As a screen for {case}, it {' and '.join(clauses)}"
    if rule.prevalence is not None and np.isfinite(found.ppv.value):
        sentence += (
            f"; where {rule.prevalence * 100:g}% are cases, {found.ppv.value:.0%} of its flags "
            "would be right"
        )
    return f"{sentence}."


def _cautions(scores: Scores, drifted: Sequence[str]) -> Iterator[str]:
    outcome = scores.outcome.once
    if outcome.task.without:
        yield f"As asked, the estimates do without {joined(outcome.task.without)}."
    if empty := np.sum(~outcome.answered):
        yield f"{outcome.count(empty)} had no source at all, and got no estimate."
    if drifted:
        yield f"Drift since training in {joined(drifted)}: the estimates may not hold."


def _next_step(scores: Scores, verdict: Verdict | None, drifted: Sequence[str]) -> str:
    """The gravest problem decides."""
    outcome, task = scores.outcome, scores.outcome.task
    if not outcome.answered.any():
        return "supply at least one source for each " + task.noun
    if scores.comparison and scores.comparison.alarms:
        return "find out what gives the answer away before you trust any figure here"
    errors = outcome.scores.iloc[:, 0]
    if (
        verdict
        and verdict.has_failed
        and not outcome.has_classes
        and errors.max() > errors.sum() / 2
    ):
        return (
            f"check the inputs of {task.noun} {outcome.rows.ids[int(errors.argmax())]}, which "
            f"gives {errors.max() / errors.sum():.0%} of the squared error"
        )
    if drifted:
        return (
            "find out what has changed, and adapt the model with deepsplit calibrate or retrain it"
        )
    if verdict is None:
        return f"read each {task.noun}'s card below, beginning with any that are marked"
    if verdict.is_too_little and not verdict.has_failed:
        return f"test it on more {task.noun}s, with a spread of true values"
    if verdict.beats_guessing is False:
        return "do not rely on these estimates, and try again with more data or other measures"
    if verdict.screen in ("misses most", "misses many"):
        return "do not use it to rule a case out, or train with --sensitivity 0.9 to miss fewer"
    if verdict.standings.get(CARRY_FORWARD) in LOSSES:
        return "where an earlier score is known, prefer it" + ", or train with --history" * (
            not task.history
        )
    if any(how in LOSSES for how in _simpler(verdict).values()):
        return "if accuracy is all that you need, use the simpler method, or collect more data"
    if verdict.coverage == "too low":
        return "trust it less than it claims, until deepsplit calibrate has adapted it to such data"
    if task.ordered:
        return "watch it in use with deepsplit monitor, since accuracy fades as conditions change"
    if len(np.unique(outcome.units[outcome.known])) < _SMALL_STUDY:
        return "confirm this in a larger study, since one so small shows only large differences"
    if task.leave_out:
        return f"check each {task.leave_out} below, since an average can hide a poor one"
    return "check it on data from another place or time before you rely on it"


def _roughly(value: float) -> str:
    """Two significant digits, which is all that a study can vouch for."""
    return number(float(f"{value:.2g}"), spec_for(10 * value))


def _add_picture(section: Section, scores: Scores) -> None:
    outcome, rule, task = scores.once.outcome, scores.rule, scores.outcome.task
    known, forecast = outcome.known, outcome.forecast
    sampled = f" {MOST_INTERVALS} are drawn, at random." * int(
        outcome.answered.sum() > MOST_INTERVALS
    )
    if not outcome.has_classes and known.any():
        y, told = outcome.rows.y[known], answers(forecast[known])
        marked = {
            "True value outside the range": outcome.scores["coverage90"].to_numpy()[known] == 0
        }
        if rule.is_set:
            is_case, flagged = rule.is_case(y), scores.once.flagged[known]
            marked = {"Missed case": is_case & ~flagged, "False alarm": flagged & ~is_case}
        section.figure(
            plot_against_truth(
                y,
                told,
                task.target,
                marked,
                getattr(rule, "boundary", None) if rule.is_set else None,
            ),
            "Estimates against the truth" + ", in the first repeat" * (task.repeats > 1),
            f"Each dot is a {task.noun}, and its bar the range given. Perfect estimates would lie "
            f"on the diagonal.{' The dashed line is the cut-off.' * rule.is_set}{sampled}",
        )
    elif not outcome.has_classes:
        section.figure(
            plot_forecast(forecast, None, task.target),
            f"Estimates of {task.target}",
            f"The line is each {task.noun}'s estimate, from lowest to highest. The band should "
            f"hold the true value nine times in ten.{sampled}",
        )
    elif found := next(iter(scores.screens.values()), None):
        sides = {
            f"{found.cases:,} cases ({rule.positive})": (
                found.cases,
                found.sensitivity,
                "found",
                "missed",
            ),
            f"{found.others:,} others": (
                found.others,
                found.specificity,
                "cleared",
                "wrongly flagged",
            ),
        }
        bars = {
            title: {right: (hits := round(count * share.value)), wrong: count - hits}
            for title, (count, share, right, wrong) in sides.items()
            if count
        }
        section.figure(plot_counts(bars), "Cases found and missed", "Blue is right, and red wrong.")
    elif known.any() and len(forecast.classes) <= MOST_DRAWN:
        add_confusion(section, scores.outcome)
    else:
        counts = pd.Series(forecast.predicted).value_counts().head(6).reset_index()
        counts.columns = ["Class", f"{task.noun.capitalize()}s"]
        section.table(counts, "The classes given most often", "predictions.csv has each line.")
