"""The head for a number."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from configs.den import DenSettings
from configs.errors import InputError
from configs.settings import Settings
from models.branches.builder import Builder
from models.conformal import LEVEL, conformal_quantile
from models.forecast import Forecast
from models.formulas import Tensor, mixture_moments
from models.heads.base import Arrays, Bounds, Probe, SourceHead, prefixed, section
from models.heads.numbers import outputs
from models.heads.numbers.calibration import fit_rescaling, fit_skew
from models.heads.numbers.linear import add_linear_path
from models.heads.numbers.pooling import InTargetUnits, PoolNumbers, Summary
from models.heads.numbers.target import TargetScale, rounding_noise
from models.inputs.checks import checked_column
from models.layers import MemberDense, concatenated
from models.missing import pattern_of
from models.mixtures import tails_within
from models.trainer import Objective, TrainingSet

_WILD_ERROR = 3.0  # in standard deviations of the target
_PRIOR_ROWS = 10  # the weight of a trunk's own noise against that of the held-out errors


@dataclass
class Numbers(SourceHead):
    target: TargetScale = field(default_factory=TargetScale)
    tails: float = 0.0
    scores: tuple[np.ndarray, ...] = ()  # sorted conformal scores, for each `pattern_of`
    skew: float | None = 0.0  # see `Forecast`; None until `conform` has learnt it

    n_classes = None

    @staticmethod
    def checked(y: Any, rows: int) -> np.ndarray:
        values = checked_column(y, rows)
        if values.dtype.kind in "cMm":
            kind = (
                "Complex data" if values.dtype.kind == "c" else "A date or duration as the target"
            )
            raise InputError(f"{kind} not supported. Convert y to plain numbers.")
        numbers = np.asarray(pd.to_numeric(pd.Series(values), errors="coerce"), float)
        if len(bad := np.flatnonzero(~np.isfinite(numbers))):
            raise InputError(
                f"y must hold finite numbers, with no NaN, infinity or text, but {len(bad)} rows "
                f"do not: the first is row {bad[0]}, {str(values[bad[0]])!r}. Correct or drop them."
            )
        return numbers

    @classmethod
    def learn(cls, y: np.ndarray) -> Self:
        return cls(TargetScale.of(y))

    def encode(self, y: np.ndarray) -> np.ndarray:
        return self.target.standardise(y)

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

    def objective(self, settings: Settings | DenSettings) -> Objective:
        if isinstance(settings, DenSettings):
            if settings.training.regression_loss == "mse":
                return outputs.SQUARED_ERROR
            return Objective(outputs.beta_nll(0.5), outputs.noise_nll)
        if settings.training.beta is None:
            return Objective(outputs.joint_nll, outputs.mean_source_nll)
        # The best epoch is that of least squared error, since sigma is refitted afterwards.
        return Objective(outputs.beta_nll(settings.training.beta), outputs.squared_error)

    def is_wild(self, members: np.ndarray, targets: np.ndarray) -> bool:
        return bool(np.median(np.abs(outputs.Outputs.of(members).errors(targets))) > _WILD_ERROR)

    def source_outputs(
        self,
        build: Builder,
        fused: Tensor,
        branches: Mapping[str, Tensor],
        usable: Tensor | None,
        present: Tensor,
    ) -> Tensor:
        n_sources = present.shape[-1]
        has_noise = bool(build.settings.fusion_units) or not branches
        heads = [build.output(fused, 1 + has_noise, "mean_head")]
        if branches:
            own = [build.output(x, 1, f"{label}_sigma") for label, x in branches.items()]
            heads.append(concatenated(own, "source_sigmas"))
        if branches and usable is not None:
            # The error that comes of the mean doing without some sources; zero with all present.
            absent = keras.layers.Rescaling(-1.0, 1.0, name="absent_sources")(usable)
            options = {"use_bias": False, "seed": build.seeds(), "name": "sigma_widening"}
            heads.append(MemberDense(n_sources, build.n_members, **options)(absent))
        return outputs.GaussianHead(n_sources, name="gaussian_head")(heads)

    def with_closed_form(
        self, network: keras.Model, data: TrainingSet, settings: Settings
    ) -> keras.Model:
        return add_linear_path(network, data) if settings.linear else network

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights

    def summary(
        self, network: keras.Model, data: TrainingSet, settings: Settings, method: Any
    ) -> Summary:
        floor = rounding_noise(data.targets) if settings.recalibrate else 0.0
        layout = (len(data.inputs), data.n_members, method.kind == "per_source")
        return Summary(*layout, method.sample_variance, floor, name="summary")

    def calibrate(
        self, summary: Summary, probes: Sequence[Probe], swapped: Any, settings: Settings
    ) -> None:
        """Without `recalibrate`, only the variances of rows that lack a source are refitted."""
        whole = probes[0] if settings.recalibrate else probes[0].take(np.arange(0))
        fits = [fit_rescaling(whole, summary.source_mask())]
        self.tails, self.skew = fits[0].tails, None if settings.recalibrate else 0.0
        fits += [fit_rescaling(probe, summary.source_mask(), self.tails) for probe in probes[1:]]
        table = [[*fit.slopes, *fit.offsets, fit.overlap, 0.0] for fit in fits]
        summary.calibration.assign(np.array(table, "float32"))

    def conform(
        self, summary: Summary, answers: Arrays, targets: np.ndarray, patterns: np.ndarray
    ) -> None:
        table = np.array(summary.calibration)
        errors = np.sign(self.target.scale) * (targets - answers["mean"]) / answers["sigma"]
        if self.skew is None:
            self.skew = fit_skew(errors[patterns == 0])
        scores = np.abs(errors) / (1 + self.skew * np.sign(errors))
        self.scores = tuple(np.sort(scores[patterns == pattern]) for pattern in range(len(table)))
        table[:, -1] = [conformal_quantile(part, LEVEL, warn=False) for part in self.scores]
        summary.calibration.assign(table)

    @property
    def unit(self) -> float:
        return self.target.scale

    def estimates(self, answers: Tensor) -> Tensor:
        return answers["mean"][:, None]

    def explained(self, summary: Summary, bounds: Bounds) -> Callable[[np.ndarray], np.ndarray]:
        centre, scale = self.target
        return lambda z: np.clip(centre + scale * np.nan_to_num(z), *bounds)

    def serve(self, pooled: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        centre, scale, origin = *self.target, self.target.origin
        low, high = (float(end - origin) if np.isfinite(end) else None for end in bounds)
        return InTargetUnits(centre - origin, scale, low, high, self.skew, name="units")(
            pooled, used
        )

    def means(self, answers: Arrays, bounds: Bounds) -> np.ndarray:
        means = self.target.centre + self.target.scale * answers["mean"].astype(float)
        return np.where(answers["used"].any(axis=1), means.clip(*bounds), np.nan)

    def forecast(
        self, summary: Summary, answers: Arrays, trust: dict[str, Any], bounds: Bounds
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

    def trunk_pool(
        self, members: np.ndarray, targets: np.ndarray, weights: np.ndarray, settings: DenSettings
    ) -> PoolNumbers:
        """A trunk's pooling layer, its noise scaled to the errors of these outputs."""
        named = outputs.Outputs.of(members.astype(float))
        mean, within, between = map(np.ravel, mixture_moments(named.mean, named.noise**2))
        squares, rows = (targets - mean) ** 2, len(targets)
        if settings.training.regression_loss == "mse":  # which trains no noise
            factor, offset = 0.0, np.sqrt(weights @ squares / rows) + outputs.MIN_SIGMA
        else:
            standardised = weights @ (squares / (within + between))
            factor, offset = np.sqrt((standardised + _PRIOR_ROWS) / (rows + _PRIOR_ROWS)), 0.0
        centre = self.target.centre - self.target.origin
        return PoolNumbers(centre, self.target.scale, float(factor), float(offset), name="pool")
