"""A forecast as a test for cases: their chance, and how well it finds them."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from evaluation.bootstrap import Estimate, bootstrap, effective_rows, share_interval
from evaluation.classification import auroc

FLAG_FROM = 0.5
"""A score is flagged when it is at least as likely a case's as not. No data chose this."""

_DRAWS = 20_000


class CaseRule(BaseModel):
    """Who counts as a case: one class, or the scores on one side of a cut-off."""

    positive: str | None = None
    cutoff: float | None = None
    cases: Literal["below", "above"] = "below"
    whole_scores: bool = False
    prevalence: float | None = None

    @property
    def is_set(self) -> bool:
        return self.positive is not None or self.cutoff is not None

    @property
    def boundary(self) -> float:
        """Where a forecast is cut: a whole score below 24 lies below 23.5."""
        assert self.cutoff is not None
        if not self.whole_scores:
            return self.cutoff
        below, above = math.ceil(self.cutoff) - 0.5, math.floor(self.cutoff) + 0.5
        return below if self.cases == "below" else above

    def describe(self, target: str) -> str:
        return self.positive or f"{target} {self.cases} {self.cutoff:g}"

    def label(self, forecast: Any) -> Any:
        """The positive class as the model has it, which may be a number."""
        return next(label for label in forecast.classes if str(label) == self.positive)

    def is_case(self, y: np.ndarray) -> np.ndarray:
        if self.cutoff is None:
            return pd.Series(y).astype(str).to_numpy() == self.positive
        return y < self.cutoff if self.cases == "below" else y > self.cutoff

    def chance(self, forecast: Any) -> np.ndarray:
        if self.cutoff is None:
            return forecast.proba[self.label(forecast)].to_numpy(float)
        below = forecast.cdf(self.boundary)
        return below if self.cases == "below" else 1 - below

    def flagged(self, forecast: Any) -> np.ndarray:
        if self.cutoff is None:
            return self.is_case(forecast.predicted)
        return self.chance(forecast) >= FLAG_FROM


class Screening(NamedTuple):
    """A figure that needs both cases and others is NaN where either is absent."""

    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    auroc: Estimate


def screen(
    chance: np.ndarray,
    flagged: np.ndarray,
    is_case: np.ndarray,
    units: np.ndarray,
    prevalence: float | None = None,
) -> Screening:
    """The predictive values are those at `prevalence`, or else among these very rows."""
    right = flagged == is_case
    sensitivity, specificity, ppv, npv = (
        share_interval(right[rows], units[rows]) for rows in (is_case, ~is_case, flagged, ~flagged)
    )
    if prevalence is not None:
        ppv, npv = _at_prevalence(prevalence, right, is_case, units)
    ranking = bootstrap(auroc, chance, is_case, groups=units)
    return Screening(sensitivity, specificity, ppv, npv, ranking)


def _at_prevalence(
    prevalence: float, right: np.ndarray, is_case: np.ndarray, units: np.ndarray
) -> list[Estimate]:
    """Bayes' rule. The intervals draw sensitivity and specificity from Jeffreys' posteriors."""
    if is_case.all() or not is_case.any():
        return [Estimate(np.nan, np.nan, np.nan)] * 2
    rng, shares = np.random.default_rng(0), []
    for rows in (is_case, ~is_case):
        share, count = right[rows].mean(), effective_rows(right[rows], units[rows])
        drawn = rng.beta(count * share + 0.5, count * (1 - share) + 0.5, _DRAWS)
        shares.append(np.r_[share, drawn])
    found, cleared = prevalence * shares[0], (1 - prevalence) * shares[1]
    with np.errstate(invalid="ignore"):  # nobody flagged, or everybody
        values = (
            found / (found + 1 - prevalence - cleared),
            cleared / (cleared + prevalence - found),
        )
    ends = [np.quantile(drawn[1:], [0.025, 0.975]) for drawn in values]
    return [
        Estimate(drawn[0], np.minimum(low, drawn[0]), np.maximum(high, drawn[0]))
        for drawn, (low, high) in zip(values, ends, strict=True)
    ]
