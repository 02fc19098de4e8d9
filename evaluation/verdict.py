"""What the scores allow a study to claim. The report puts it into words."""

from typing import Literal, NamedTuple

import numpy as np

from evaluation.comparison import Comparison
from evaluation.outcome import OURS
from evaluation.scores import CARRY_FORWARD, Scores

Standing = Literal[
    "beats", "is level with", "cannot be told apart from", "loses to", "does far worse than"
]
Screen = Literal["untested", "misses most", "misses many", "misses a class", "flags most", "fair"]
LOSSES = ("loses to", "does far worse than")

_FEWEST_TO_JUDGE = 10
_FEWEST_CASES = 5  # and others
_NEGLIGIBLE = 0.01  # of the baseline's score
_FAILURE = 1.5  # times the error of guessing
_FAR_WORSE = 2.0  # times a baseline's error
_TOLERATED = (0.87, 0.94)  # coverage this near 90% is no fault, however many rows confirm it
_FAIR_SCREEN = 0.7  # sensitivity
_POOR_SCREEN = 0.5  # sensitivity, or specificity


class Verdict(NamedTuple):
    is_too_little: bool
    """The rows are too few, or all alike, to judge by."""
    has_failed: bool
    """Far worse than guessing. This needs no test, as a few wild estimates widen any interval."""
    beats_guessing: bool | None
    """None where there is no guess to compare with."""
    standings: dict[str, Standing]
    """Against each other baseline. Carrying forward is judged at later visits alone."""
    coverage: Literal["too low", "right", "too high"]
    screen: Screen | None

    @property
    def tone(self) -> Literal["good", "neutral", "bad"]:
        if self.has_failed:
            return "bad"
        if self.is_too_little:
            return "neutral"
        if self.beats_guessing is False or self.screen == "misses most":
            return "bad"
        is_beaten = any(standing in LOSSES for standing in self.standings.values())
        if is_beaten or self.coverage == "too low":
            return "neutral" if self.beats_guessing else "bad"
        return "good" if self.beats_guessing and self.screen in (None, "fair") else "neutral"


def judge(scores: Scores, comparison: Comparison) -> Verdict:
    outcome, key, guess = scores.outcome, comparison.error, comparison.guess
    errors = {name: each[key] for name, each in comparison.scores.items()}
    is_constant = len(set(outcome.rows.y[outcome.known])) == 1
    standings = {
        name: standing(
            scores.by_visit.get("later_visits") if name == CARRY_FORWARD else comparison, name
        )
        for name in comparison.tests
        if name != guess
    }
    held = comparison.intervals["coverage90"]
    is_low = held.high < 0.9 and held.value < _TOLERATED[0]
    is_high = held.low > 0.9 and held.value > _TOLERATED[1]
    return Verdict(
        is_constant or len(np.unique(outcome.units[outcome.known])) < _FEWEST_TO_JUDGE,
        guess is not None and not is_constant and errors[OURS] > _FAILURE * errors[guess],
        None if guess is None else bool(comparison.tests[guess].low > 0),
        {name: found for name, found in standings.items() if found},
        "too low" if is_low else "too high" if is_high else "right",
        _screen(scores),
    )


def standing(comparison: Comparison | None, name: str) -> Standing | None:
    if comparison is None:
        return None
    test = comparison.tests[name]
    ours, theirs = (comparison.scores[each][comparison.error] for each in (OURS, name))
    if max(abs(test.low), abs(test.high)) < max(_NEGLIGIBLE * theirs, comparison.negligible):
        return "is level with"
    if test.low > 0 or test.high < 0:
        return "beats" if test.low > 0 else "loses to"
    return "does far worse than" if ours > _FAR_WORSE * theirs else "cannot be told apart from"


def _screen(scores: Scores) -> Screen | None:
    if (found := scores.screen) is None:
        return "misses a class" if (scores.missed_shares > 1 - _POOR_SCREEN).any() else None
    if min(found.cases, found.others) < _FEWEST_CASES:
        return "untested"
    if found.sensitivity.value < _POOR_SCREEN:
        return "misses most"
    asked = scores.rule.sensitivity or 0
    if found.sensitivity.value < _FAIR_SCREEN or found.sensitivity.high < asked:
        return "misses many"
    return "flags most" if found.specificity.value < _POOR_SCREEN else "fair"
