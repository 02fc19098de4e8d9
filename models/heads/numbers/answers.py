"""What a trained head for a number keeps, and makes of its layer's answers. It needs no Keras."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from models.forecast.mixtures import tails_within
from models.forecast.numbers import Forecast
from models.formulas import Tensor
from models.heads.base import Arrays, Bounds, prefixed, section
from models.heads.numbers.target import TargetScale
from models.missing import pattern_of


@dataclass
class NumberAnswers:
    target: TargetScale = field(default_factory=TargetScale)
    tails: float = 0.0
    scores: tuple[np.ndarray, ...] = ()  # sorted conformal scores, for each `pattern_of`
    skew: float | None = 0.0  # see `Forecast`; None until `conform` has learnt it

    n_classes = None

    def describe(self) -> dict[str, Any]:
        return {"target_origin": self.target.origin}

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        return {"target": self.target._asdict(), "tails": self.tails, "skew": self.skew}, prefixed(
            "scores", dict(enumerate(self.scores))
        )

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        scores = tuple(section("scores", arrays).values())
        return cls(
            TargetScale(**description["target"]),
            description["tails"],
            scores,
            description.get("skew", 0.0),
        )

    @property
    def unit(self) -> float:
        return self.target.scale

    def estimates(self, answers: Tensor) -> Tensor:
        return answers["mean"][:, None]

    def explained(self, summary: Any, bounds: Bounds) -> Callable[[np.ndarray], np.ndarray]:
        centre, scale = self.target
        return lambda z: np.clip(centre + scale * np.nan_to_num(z), *bounds)

    def means(self, answers: Arrays, bounds: Bounds) -> np.ndarray:
        means = self.target.centre + self.target.scale * answers["mean"].astype(float)
        return np.where(answers["used"].any(axis=1), means.clip(*bounds), np.nan)

    def forecast(
        self, summary: Any, answers: Arrays, trust: dict[str, Any], bounds: Bounds
    ) -> Forecast:
        (centre, scale), like = self.target, trust["missing"]
        unknown = np.where(answers["used"].any(axis=1), 0.0, np.nan)

        def rescaled(values: np.ndarray, factor: float = abs(scale)) -> np.ndarray:
            return (values.astype(float).T * factor + unknown).T

        def by_source(values: np.ndarray) -> pd.DataFrame:
            values = np.broadcast_to(values, like.shape)
            return pd.DataFrame(values, like.index, like.columns, copy=True)

        if summary.sample_variance:  # such an ensemble is read as one Gaussian
            means, sigmas = answers["mean"][:, None], answers["sigma"][:, None]
            shares = np.ones_like(means, float)
        else:
            means, sigmas = answers["means"], np.sqrt(answers["variances"])
            shares = answers["shares"].astype(float) + unknown[:, None]
            shares /= shares.sum(axis=1, keepdims=True)
        return Forecast(
            **trust,
            mean=self.means(answers, bounds),
            noise=rescaled(answers["noise"]),
            disagreement=rescaled(answers["disagreement"]),
            source_sigma=by_source(rescaled(answers["source_sigma"])),
            source_mean=by_source(centre + rescaled(answers["source_mean"], scale)),
            _means=centre + rescaled(means, scale),
            _sigmas=rescaled(sigmas),
            _weights=shares,
            _tails=tails_within(self.tails, summary.floor / sigmas.min(axis=1)),
            _skews=np.full(len(like), self.skew),
            _score_set=pattern_of(answers["used"]),
            _scores=self.scores,
            _bounds=bounds,
        )
