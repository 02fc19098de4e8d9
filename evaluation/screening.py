"""A forecast as a screening test: the chance of a low score, and how well it finds the cases."""

import math
from typing import NamedTuple

import numpy as np

from evaluation.bootstrap import Estimate, bootstrap, share_interval
from evaluation.classification import auroc

FLAG_FROM = 0.5
"""A row is flagged when a low score is at least as likely as not. No data chose this."""


class Screening(NamedTuple):
    """A figure that needs both cases and others is NaN where either is absent."""

    cases: int
    others: int
    sensitivity: Estimate
    specificity: Estimate
    auroc: Estimate


def boundary(cutoff: float, whole_scores: bool) -> float:
    """Where a forecast is cut for P(score < cutoff): a whole score below 24 lies below 23.5."""
    return math.ceil(cutoff) - 0.5 if whole_scores else cutoff


def screen(chance: np.ndarray, is_case: np.ndarray, groups: np.ndarray) -> Screening:
    flagged = chance >= FLAG_FROM
    return Screening(
        cases=int(is_case.sum()),
        others=int((~is_case).sum()),
        sensitivity=share_interval(flagged[is_case], groups[is_case]),
        specificity=share_interval(~flagged[~is_case], groups[~is_case]),
        auroc=bootstrap(auroc, chance, is_case, groups=groups),
    )
