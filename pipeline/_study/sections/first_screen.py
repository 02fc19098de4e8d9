"""The top of the report and the summary on stdout: a few plain sentences, beside one picture."""

from collections.abc import Iterator, Sequence

import numpy as np

from evaluation.baselines import baselines
from evaluation.case_rules import ClassRule, CutoffRule
from evaluation.comparison import Comparison
from evaluation.outcome import OURS
from evaluation.scores import CARRY_FORWARD, Scores
from evaluation.verdict import LOSSES, Verdict
from features.people import covariate_of
from pipeline._report import Report, counted, joined, number, span
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._study.sections.picture import add_picture
from pipeline._study.sections.wording import count_of, in_whom, source_title

_SMALL_STUDY = 100  # independent rows
_FAIR_SLOPES = (0.8, 1.25)
_FAIR_SHIFT = 0.2  # in log odds
_PROMISE = {"too low": "short of", "right": "in line with", "too high": "more than"}


def add_first_screen(
    run: Run, report: Report, scores: Scores, verdict: Verdict | None, drifted: Sequence[str]
) -> None:
    outcome, comparison, screen = scores.outcome, scores.comparison, _screen(scores)
    if comparison and verdict:
        added, rivals = _added_value(scores, verdict), _rivals(verdict)
        compared = [_guessing(scores, comparison, verdict), rivals and f"It {rivals}"]
        if added and screen and all(compared):  # to stay within six sentences
            link = "and" if rivals.startswith("beat") == verdict.beats_guessing else "but"
            compared = [f"{compared[0]}, {link} it {rivals}"]
        headline = _headline(scores, comparison, verdict)
        reliance = "" if verdict.is_too_little else _reliance(scores, comparison, verdict)
        sentences = [headline, reliance, *compared, added]
        alarms, tone = comparison.alarms, verdict.tone
    else:
        sentences, alarms, tone = list(_unscored(scores)), [], "neutral"
    sentences += [screen, *alarms, *_cautions(scores, drifted)]
    sentences.append(f"Next: {_next_step(scores, verdict, drifted)}")
    sentences = [f"{sentence.removesuffix('.')}." for sentence in sentences if sentence]
    is_unsound = alarms or drifted or not outcome.answered.any()
    report.verdict(*sentences, tone="bad" if is_unsound else tone)
    for sentence in sentences:
        run.say(sentence)
    if outcome.answered.any():
        add_picture(report.picture, scores)


def _estimated(scores: Scores) -> str:
    task = scores.outcome.task
    inputs = f" from {task.inputs}" if task.inputs else ""
    return f"estimated {task.target}{inputs} for {in_whom(scores.outcome)}"


def _headline(scores: Scores, comparison: Comparison, verdict: Verdict) -> str:
    ours, rule, screen = comparison.scores[OURS], scores.rule, scores.screen
    task = scores.outcome.task
    if isinstance(rule, CutoffRule):
        unit = " points" if rule.whole_scores and (task.bounds or task.cutoff) else ""
        result = f"was off by {_roughly(ours['mae'])}{unit} on average"
    elif screen and screen.cases and len(scores.outcome.forecast.classes) == 2:
        # Where cases are rare, accuracy would flatter a model that finds none.
        cases = counted(screen.cases, f"“{rule.positive}” case")
        result = f"found {count_of(screen.cases - screen.missed)} of the {cases}"
    else:
        result = f"was right {ours['accuracy']:.0%} of the time"
    subject = "The model failed: it" if verdict.has_failed else "The model"
    return f"{subject} {_estimated(scores)}, and {result}"


def _reliance(scores: Scores, comparison: Comparison, verdict: Verdict) -> str:
    outcome, task, ours = scores.outcome, scores.outcome.task, comparison.scores[OURS]
    tested = f"On {_units(scores)} that it had not learnt from"
    if not (outcome.fits or task.folds):  # a saved model cannot know every row that it has met
        tested = f"On these {task.noun}s"
    elif task.leave_out:
        tested = f"With each {task.leave_out} left out of training in turn"
    elif task.ordered:
        tested = f"On {task.noun}s later than those that it learnt from"
    promise = _PROMISE[verdict.coverage]
    if verdict.coverage == "right" and abs(ours["coverage90"] - 0.9) > 0.04:
        promise = "within chance of"
    held = f"{ours['coverage90']:.0%} of the time, {promise} the 90% promised"
    if not outcome.has_classes:
        what = f"the range given with each estimate (typically ±{_half_width(scores)})"
        return f"{tested}, {what} held the true value {held}"
    if len(outcome.forecast.classes) > 2 or verdict.coverage == "too low":
        what = f"its shortlist ({ours['set_size']:.1f} classes on average)"
        return f"{tested}, {what} held the true class {held}"
    assert scores.calibration
    (slope, _, shift), how = scores.calibration, "were about right, as far as this study can tell"
    if np.isnan(slope.low):
        is_parted = scores.screen and scores.screen.auroc.value == 1
        how = "ranked every case above every other" if is_parted else "could not be checked"
    elif slope.high < 1 and slope.value < _FAIR_SLOPES[0]:
        how = "were surer than they should be"
    elif slope.low > 1 and slope.value > _FAIR_SLOPES[1]:
        how = "were more timid than they need be"
    elif (shift.low > 0 or shift.high < 0) and abs(shift.value) > _FAIR_SHIFT:
        how = f"of being a case were too {'low' if shift.low > 0 else 'high'} on average"
    return f"{tested}, its stated chances {how}"


def _guessing(scores: Scores, comparison: Comparison, verdict: Verdict) -> str:
    if verdict.is_too_little and not verdict.has_failed:
        return "That is too little to judge the model by"
    if (name := comparison.guess) is None:
        return ""
    test, has_classes = comparison.tests[name], scores.outcome.has_classes
    guess = f"always guessing the {'commonest class' if has_classes else 'average'}"
    if not verdict.beats_guessing:
        is_worse = verdict.has_failed or test.high < 0
        return f"It did {'worse than' if is_worse else 'not clearly beat'} {guess}"
    if has_classes:
        is_right_more = comparison.intervals["accuracy_gain"][name].high < 0
        return f"It did better than {guess if is_right_more else 'chance'}"
    saved = test.difference / comparison.scores[name]["rmse"]
    return f"Its errors were {min(saved, 0.99):.0%} smaller than those of {guess}"


def _rivals(verdict: Verdict) -> str:
    """What the model did against the simpler methods, and against the last score."""
    simpler, carried = _simpler(verdict), verdict.standings.get(CARRY_FORWARD)
    beaten: list[str] = []
    unbeaten: list[str] = []
    winners = [baselines()[name].title for name, how in simpler.items() if how in LOSSES]
    if winners:
        winners = [f"something simpler ({joined(winners)})"]
    elif simpler:
        (beaten if set(simpler.values()) == {"beats"} else unbeaten).append("simpler models")
    if carried:
        side = winners if carried in LOSSES else beaten if carried == "beats" else unbeaten
        side.append("simply carrying the last score forward")
    clauses = []
    if beaten and not verdict.is_too_little:
        clauses.append(f"beat {joined(beaten)}")
    if unbeaten and not verdict.is_too_little:
        clauses.append(f"did not clearly beat {' or '.join(unbeaten)}")
    if winners:
        clauses.append(f"did worse than {joined(winners)}")
    return (", but " if beaten else ", and ").join(clauses)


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
    names = dict.fromkeys(covariate_of(name) or name for name in added.covariates)
    task, known = scores.outcome.task, f"what {joined(names)} alone can tell"
    subject = task.inputs if task.inputs and not task.history else "the model"
    if added.low > 0:
        return f"{subject.capitalize()} adds to {known}"
    return f"This study does not show that {subject} adds anything to {known}"


def _unscored(scores: Scores) -> Iterator[str]:
    outcome = scores.outcome.once
    yield f"The model {_estimated(scores)}"
    yield "There were no true values to check against, so nothing was scored"
    if outcome.answered.any() and not outcome.has_classes:
        means = outcome.forecast.mean[outcome.answered]
        told = f"estimates run from {span(means.min(), means.max())}"
        told = told if len(means) > 1 else f"estimate is {number(means[0])}"
        yield f"The {told}, and nine times in ten should be within about {_half_width(scores)}"


def _screen(scores: Scores) -> str:
    rule, outcome, found = scores.rule, scores.outcome, scores.screen
    if not outcome.answered.any():
        return ""
    if not rule.is_set:
        return _hardest_class(scores)
    case = rule.describe(outcome.task.target)
    if isinstance(rule, ClassRule) and rule.is_guess:
        case += " (the rarer class, taken for the cases unless --positive names the other)"
    if found is None:
        return f"It flagged {scores.once.flagged.sum():,} of them as possibly having {case}"
    clauses = []
    if found.cases:
        clauses.append(f"missed {count_of(found.missed)} of the {counted(found.cases, 'case')}")
    if found.others:
        others = counted(found.others, "other")
        clauses.append(f"wrongly flagged {count_of(found.false_alarms)} of the {others}")
    sentence = f"As a screen for {case}, it {' and '.join(clauses)}"
    if rule.prevalence is not None and np.isfinite(found.ppv.value):
        where = f"where {rule.prevalence * 100:g}% are cases"
        sentence += f"; {where}, {found.ppv.value:.0%} of its flags would be right"
    return sentence


def _hardest_class(scores: Scores) -> str:
    if not (shares := scores.missed_shares).any():
        return ""
    name, once = shares.idxmax(), scores.outcome.once
    rows = np.sum(once.known & (once.rows.y == name))
    return f"It missed “{name}” most often: {count_of(shares.max() * rows)} of {rows:,} times"


def _cautions(scores: Scores, drifted: Sequence[str]) -> Iterator[str]:
    outcome = scores.outcome.once
    if outcome.task.without:
        yield f"As asked, the estimates do without {joined(outcome.task.without)}."
    if empty := np.sum(~outcome.answered):
        yield f"{outcome.count(empty)} had no source at all, and got no estimate."
    if named := [source_title(outcome, name) for name in drifted]:
        yield f"Drift since training in {joined(named)}: the estimates may not hold."


def _next_step(scores: Scores, verdict: Verdict | None, drifted: Sequence[str]) -> str:
    """The gravest problem decides."""
    outcome, task, errors = scores.outcome, scores.outcome.task, scores.outcome.scores.iloc[:, 0]
    if not outcome.answered.any():
        return f"supply at least one source for each {task.noun}"
    if scores.comparison and scores.comparison.alarms:
        return "find out what gives the answer away before you trust any figure here"
    has_culprit = not outcome.has_classes and errors.max() > errors.sum() / 2
    if verdict and verdict.has_failed and has_culprit:
        name, share = outcome.rows.ids[int(errors.argmax())], errors.max() / errors.sum()
        return f"check {task.noun} {name}, which gives {share:.0%} of the squared error"
    if drifted:
        return "find out what has changed, then retrain, or adapt it with deepsplit calibrate"
    if verdict is None:
        return f"read each {task.noun}'s card in the report, beginning with any that are marked"
    if verdict.is_too_little and not verdict.has_failed:
        cure = ", as --folds 5 would" if outcome.fits and not task.folds else ""
        return f"test it on more {_units(scores)}, with a spread of true values{cure}"
    if verdict.beats_guessing is False:
        return "do not rely on these estimates, and try again with more data or other measures"
    if verdict.coverage == "too low" and not (outcome.fits or task.folds):
        return "do not rely on it here until deepsplit calibrate has adapted it to such data"
    if verdict.screen in ("misses most", "misses many"):
        return "do not use it to rule a case out, or train with --sensitivity to miss fewer"
    if verdict.standings.get(CARRY_FORWARD) in LOSSES:
        cure = "" if task.history else ", or train with --history"
        return f"where an earlier score is known, prefer it{cure}"
    if any(how in LOSSES for how in _simpler(verdict).values()):
        return "if accuracy is all that you need, use the simpler method, or collect more data"
    if verdict.coverage == "too low":
        return "trust it less than it claims, until deepsplit calibrate has adapted it to such data"
    if verdict.screen == "misses a class":
        return "if one class matters most, name it with --positive to screen for it"
    if verdict.screen == "untested":
        return "test the screen on more cases and others, since a handful shows little"
    if task.ordered:
        return "watch it in use with deepsplit monitor, since accuracy fades as conditions change"
    if len(np.unique(outcome.units[outcome.known])) < _SMALL_STUDY:
        return "confirm this in a larger study, since one so small shows only large differences"
    if task.leave_out:
        return f"check each {task.leave_out} in the report, since an average can hide a poor one"
    return "check it on data from another place or time before you rely on it"


def _units(scores: Scores) -> str:
    """What the split keeps whole."""
    task, rows = scores.outcome.task, scores.outcome.rows
    by_person = rows.participants is not None and (task.inputs or rows.groups is not None)
    return f"{task.person if by_person else task.noun}s"


def _half_width(scores: Scores) -> str:
    return _roughly(scores.outcome.scores["width90"].median() / 2)


def _roughly(value: float) -> str:
    """Two significant digits, which is all that a study can vouch for."""
    return number(float(f"{value:.2g}"), spec_for(10 * value))
