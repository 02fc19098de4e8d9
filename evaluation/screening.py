"""How well flags find the cases, and what acting on them would gain."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evaluation.bootstrap import Estimate, bootstrap_auroc, effective_rows, share_interval

_DRAWS = 20_000


class Screening(NamedTuple):
    """A figure that needs both cases and others is NaN where either is absent."""

    cases: int
    others: int
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    auroc: Estimate

    @property
    def missed(self) -> float:
        return (1 - self.sensitivity.value) * self.cases

    @property
    def false_alarms(self) -> float:
        return (1 - self.specificity.value) * self.others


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
    counts = int(is_case.sum()), int(np.sum(~is_case))
    ranking = bootstrap_auroc(chance, is_case, units)
    return Screening(*counts, sensitivity, specificity, ppv, npv, ranking)


def decision_curve(
    chance: np.ndarray, is_case: np.ndarray, prevalence: float | None = None
) -> pd.DataFrame:
    """Net benefit (Vickers and Elkin, 2006) of acting from each `threshold` on, and on everyone.

    It is the cases found in each row, less the false alarms weighed by the threshold's odds.
    """
    thresholds = np.arange(1, 100) / 100
    share = is_case.mean() if prevalence is None else prevalence
    found, alarms = (
        1 - np.searchsorted(np.sort(side), thresholds) / len(side)
        for side in (chance[is_case], chance[~is_case])
    )

    def benefit(found: Any, alarms: Any) -> np.ndarray:
        return share * found - (1 - share) * alarms * thresholds / (1 - thresholds)

    return pd.DataFrame(
        {"threshold": thresholds, "model": benefit(found, alarms), "everyone": benefit(1, 1)}
    )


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
