"""Who counts as a case, and how likely a case a row must be to be flagged."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

_PERCENTILES = np.arange(5, 100, 5)
FEWEST_TO_BALANCE = 5  # cases, and others; with fewer, the cases' share is the better guess


class CaseRule(BaseModel, ABC):
    """It is saved with the model, so it holds nothing of any one person."""

    truth: ClassVar[str]
    """What metrics.json calls the check of the flags against the target."""

    positive: str | None = None
    """The class of the cases."""
    prevalence: float | None = None
    sensitivity: float | None = None
    """The share of cases that the threshold was set to find, if one was asked for."""
    threshold: float | None = Field(default=None, ge=0, le=1)
    """A row is flagged from this chance on. Without one, when it is likeliest to be a case."""

    @property
    @abstractmethod
    def is_set(self) -> bool: ...

    @property
    @abstractmethod
    def column(self) -> str:
        """The chance's name in predictions.csv."""

    @abstractmethod
    def describe(self, target: str) -> str:
        """What a case has, such as "MMSE below 24"."""

    @abstractmethod
    def is_case(self, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def chance(self, forecast: Any) -> np.ndarray: ...

    @abstractmethod
    def with_shares(self, y: np.ndarray) -> Self:
        """With enough of the training targets to give `training_share` for any kind of case."""

    @abstractmethod
    def training_share(self) -> float | None:
        """The cases' share of the training rows, if that was kept."""

    def label(self, forecast: Any) -> Any:
        """The positive class as the model has it, which may be a number."""
        return next(label for label in forecast.classes if str(label) == self.positive)

    def flagged(self, forecast: Any, threshold: Any = None) -> np.ndarray:
        """`threshold` may give each row its own, as the folds of a study do."""
        threshold = self.threshold if threshold is None else np.asarray(threshold)
        if threshold is None:
            return self._is_likeliest(forecast)
        return self.chance(forecast) >= threshold

    def learn_threshold(self, y: np.ndarray, held_y: np.ndarray, held_out: Any) -> float:
        """From one fit's training targets, and its out-of-fold forecast for some of those rows."""
        is_case, share = self.is_case(held_y), float(self.is_case(y).mean())
        chance = self.chance(held_out) if len(held_y) else np.empty(0)
        cases, others = (chance[side & np.isfinite(chance)] for side in (is_case, ~is_case))
        if self.sensitivity is not None and len(cases):
            return float(_quantile(cases, 1 - self.sensitivity))
        if min(len(cases), len(others)) < FEWEST_TO_BALANCE:
            return share if 0 < share < 1 else 0.5
        # A row that is probably a case, and more so than the usual row, is always flagged.
        return min(balanced_threshold(cases, others), max(0.5, share))

    def _is_likeliest(self, forecast: Any) -> np.ndarray:
        return self.chance(forecast) >= 0.5


class ClassRule(CaseRule):
    """The cases are one class."""

    truth = "diagnosis"

    is_guess: bool = False
    """Neither the user nor the classes' names said which, so the rarer was taken."""
    shares: dict[str, float] = {}

    @property
    def is_set(self) -> bool:
        return self.positive is not None

    @property
    def column(self) -> str:
        return f"p_{self.positive}"

    def describe(self, target: str) -> str:
        return f"{target} “{self.positive}”"

    def is_case(self, y: np.ndarray) -> np.ndarray:
        return pd.Series(y, dtype=object).astype(str).to_numpy() == self.positive

    def chance(self, forecast: Any) -> np.ndarray:
        return forecast.proba[self.label(forecast)].to_numpy(float)

    def with_shares(self, y: np.ndarray) -> Self:
        shares = pd.Series(y).astype(str).value_counts(normalize=True)
        return self.model_copy(update={"shares": shares.to_dict()})

    def training_share(self) -> float | None:
        return self.shares.get(str(self.positive))

    def _is_likeliest(self, forecast: Any) -> np.ndarray:
        return self.is_case(forecast.predicted)


class CutoffRule(CaseRule):
    """The cases are the scores on one side of a cut-off."""

    truth = "score"

    cutoff: float | None = None
    cases: Literal["below", "above"] = "below"
    whole_scores: bool = False
    percentiles: list[float] = []

    @property
    def is_set(self) -> bool:
        return self.cutoff is not None

    @property
    def column(self) -> str:
        return f"p_{self.cases}_cutoff"

    @property
    def boundary(self) -> float:
        """Where a forecast is cut: a whole score below 24 lies below 23.5."""
        assert self.cutoff is not None
        if not self.whole_scores:
            return self.cutoff
        below, above = math.ceil(self.cutoff) - 0.5, math.floor(self.cutoff) + 0.5
        return below if self.cases == "below" else above

    def describe(self, target: str) -> str:
        return f"{target} {self.cases} {self.cutoff:,.10g}"

    def is_case(self, y: np.ndarray) -> np.ndarray:
        return y < self.cutoff if self.cases == "below" else y > self.cutoff

    def chance(self, forecast: Any) -> np.ndarray:
        return self._on_side(forecast.cdf(self.boundary))

    def with_shares(self, y: np.ndarray) -> Self:
        return self.model_copy(update={"percentiles": np.percentile(y, _PERCENTILES).tolist()})

    def training_share(self) -> float | None:
        if len(self.percentiles) != len(_PERCENTILES):
            return None
        return float(self._on_side(np.interp(self.boundary, self.percentiles, _PERCENTILES / 100)))

    def _on_side(self, below: Any) -> Any:
        return below if self.cases == "below" else 1 - below


def balanced_threshold(cases: np.ndarray, others: np.ndarray) -> float:
    """The chance at which sensitivity equals specificity.

    Two curves cross there, which varies far less between samples than the peak of Youden's index.
    """
    shares = np.linspace(0, 1, 2001)
    clears, finds = _quantile(others, shares), _quantile(cases, 1 - shares)
    return float(np.interp(0, clears - finds, clears))


def _quantile(chances: np.ndarray, share: Any) -> Any:
    """A new row falls under the k-th of n chances k times in n + 1, and 0 and 1 are the ends."""
    return np.quantile(np.r_[0, chances, 1], share)
