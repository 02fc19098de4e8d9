"""The stage that scores a study: every figure that its verdict rests on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evaluation.added_value import AddedValue, added_value
from evaluation.bootstrap import Estimate
from evaluation.calibration import Calibration, logistic_calibration
from evaluation.case_rules import CaseRule
from evaluation.comparison import Comparison, compare
from evaluation.outcome import Outcome
from evaluation.participants import averaged, occasions
from evaluation.row_scores import estimate
from evaluation.scoring import scoring_of
from evaluation.screening import Screening, decision_curve, screen

CARRY_FORWARD = "carry_forward"


def score_study(outcome: Outcome, rule: CaseRule) -> "Scores":
    """Each fit learns a screening threshold from its own training rows, for the rows it forecast.

    The final model's stays in the rule.
    """
    if outcome.fits:
        rule = rule.with_shares(outcome.train.y)
    if outcome.fits and rule.is_set:
        y, thresholds = outcome.train.y, np.empty(len(outcome.rows))
        for fit in outcome.fits:
            learnt = rule.learn_threshold(y[fit.train], y[fit.held], fit.held_out)
            thresholds[fit.rows] = learnt
        outcome = replace(outcome, place=outcome.place.assign(threshold=thresholds))
        rule = rule.model_copy(update={"threshold": learnt})
    return Scores(outcome, rule)


@dataclass
class Scores:
    """A part is None, or empty, where the study gives no ground for it."""

    outcome: Outcome
    rule: CaseRule

    @cached_property
    def comparison(self) -> Comparison | None:
        found, later = compare(self.outcome), self.by_visit.get("later_visits")
        if found and later and CARRY_FORWARD in found.tests:  # at a first visit it only guesses
            found.tests[CARRY_FORWARD] = later.tests[CARRY_FORWARD]
        return found

    @cached_property
    def person_codes(self) -> np.ndarray | None:
        """Which rows are averaged in `by_person`."""
        return occasions(self.outcome)

    @cached_property
    def by_person(self) -> "Scores | None":
        """With each participant's forecasts averaged, where some have several of one target."""
        codes = self.person_codes
        return None if codes is None else Scores(averaged(self.outcome, codes), self.rule)

    @cached_property
    def by_visit(self) -> dict[str, Comparison]:
        """At `first_visits` and at `later_visits`, where an earlier true score is known."""
        if not (is_later := self.outcome.rows.is_later_visit).any():
            return {}
        parts = {"first_visits": ~is_later, "later_visits": is_later}
        found = {name: compare(self.outcome[np.flatnonzero(rows)]) for name, rows in parts.items()}
        return {name: comparison for name, comparison in found.items() if comparison}

    @cached_property
    def by_site(self) -> dict[str, dict[str, Any]]:
        """Each site's scores. Those that are means over its rows are estimates."""
        outcome, sites = self.outcome, {}
        names = outcome.place.get("site", pd.Series())
        for name, rows in names.groupby(names.where(outcome.known[: len(names)])).indices.items():
            site = outcome[rows]
            scores = scoring_of(site.forecast).scores(site.rows.y, site.forecast)
            estimates = {
                key: estimate(v, site.units) for key, v in site.scores.iloc[:, :-1].items()
            }
            sites[str(name)] = scores | estimates | {"n": len(site.once.rows)}
        return sites

    @cached_property
    def calibration(self) -> Calibration | None:
        outcome, known = self.outcome, self.outcome.known
        if not known.any():
            return None
        return scoring_of(outcome.forecast).calibration(
            outcome.rows.y[known], outcome.forecast[known], outcome.units[known], self.rule.positive
        )

    @cached_property
    def added_value(self) -> AddedValue | None:
        return added_value(self.outcome)

    @cached_property
    def chance(self) -> np.ndarray:
        """Each row's chance of being a case."""
        return self.rule.chance(self.outcome.forecast)

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.rule.flagged(self.outcome.forecast, self.outcome.place.get("threshold"))

    @cached_property
    def once(self) -> "Scores":
        """Of the first repeat."""
        return self if self.outcome.once is self.outcome else Scores(self.outcome.once, self.rule)

    @cached_property
    def truths(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """What the flags can be checked against: for each, the rows known and the cases."""
        outcome, facts = self.outcome, self.outcome.rows.facts
        if not self.rule.is_set:
            return {}
        truths = {self.rule.truth: (outcome.known, self.rule.is_case(outcome.rows.y))}
        if facts is not None and "case" in facts:
            known = facts["case"].notna().to_numpy() & outcome.answered
            truths.setdefault("diagnosis", (known, facts["case"].isin([1]).to_numpy()))
        return {name: truth for name, truth in truths.items() if truth[0].any()}

    @cached_property
    def screens(self) -> dict[str, Screening]:
        """The flags against each of `truths`, over all repeats. Counts are those of one."""
        units, screens = self.outcome.units, {}
        is_first = self.outcome.place["repeat"].to_numpy() <= 1
        for name, (known, is_case) in self.truths.items():
            chance, flagged = self.chance[known], self.flagged[known]
            others, cases = np.bincount(is_case[known & is_first], minlength=2).tolist()
            found = screen(chance, flagged, is_case[known], units[known], self.rule.prevalence)
            screens[name] = found._replace(cases=cases, others=others)
        return screens

    @property
    def screen(self) -> Screening | None:
        """Against the study's own target, if that is known."""
        return next(iter(self.screens.values()), None)

    @cached_property
    def missed_shares(self) -> pd.Series:
        """For classes with no one class of cases, the share of each that was taken for another."""
        if self.rule.is_set:
            return pd.Series(dtype=float)
        outcome, known = self.outcome, self.outcome.known
        return scoring_of(outcome.forecast).missed(outcome.rows.y[known], outcome.scores[known])

    @cached_property
    def decision_curve(self) -> pd.DataFrame | None:
        known, is_case = next(iter(self.truths.values()), (np.empty(0, bool),) * 2)
        if len(set(is_case[known])) < 2:
            return None
        return decision_curve(self.chance[known], is_case[known], self.rule.prevalence)

    def as_metrics(self) -> dict[str, Any]:
        forecast = self.outcome.forecast
        metrics = scoring_of(forecast).describe(forecast, self.rule.positive)
        metrics |= {"test": {"n": 0}, "baselines": {}}
        metrics |= self.comparison.as_metrics() if self.comparison else {}
        metrics |= {name: part.as_metrics() for name, part in self.by_visit.items()}
        people = self.by_person.comparison if self.by_person else None
        parts = {
            "participants": people and people.as_metrics(),
            "calibration": self.calibration and _flat(self.calibration._asdict()),
            "added_value": self.added_value,
            "by_site": {name: _flat(site) for name, site in self.by_site.items()},
            "screening": self.rule.is_set and self._screening(),
        }
        return metrics | {name: part for name, part in parts.items() if part}

    def _screening(self) -> dict[str, Any]:
        shown = {"positive", "cutoff", "cases", "prevalence", "threshold"}
        record = self.rule.model_dump(include=shown, exclude_none=True)
        record["flagged"] = int(self.once.flagged.sum())
        if self.rule.sensitivity is not None:
            record["sensitivity_asked"] = self.rule.sensitivity
        screens = dict(self.screens)
        if self.by_person and self.by_person.screen:
            screens["participants"] = self.by_person.screen
        record |= {name: _flat(found._asdict()) for name, found in screens.items()}
        if self.decision_curve is not None:
            known, is_case = next(iter(self.truths.values()))
            line = logistic_calibration(
                *(v[known] for v in (self.chance, is_case, self.outcome.units))
            )
            record["calibration"] = _flat(line._asdict())
            record["decision_curve"] = self.decision_curve.to_dict("list")
        return record


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """An estimate becomes its value, and a list of its ends under `<name>_interval`."""
    flat = {}
    for name, value in record.items():
        flat[name] = value
        if isinstance(value, Estimate):
            flat |= {name: value.value, f"{name}_interval": [value.low, value.high]}
    return flat
