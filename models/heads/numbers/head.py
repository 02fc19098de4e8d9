"""The head for a number."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from configs.den import DenSettings
from configs.errors import InputError
from configs.settings import Settings
from models.branches.builder import Builder
from models.forecast.conformal import LEVEL, conformal_quantile
from models.formulas import Tensor, mixture_moments
from models.heads.base import Arrays, Bounds, Probe, SourceHead
from models.heads.numbers import outputs
from models.heads.numbers.answers import NumberAnswers
from models.heads.numbers.calibration import fit_rescaling, fit_skew
from models.heads.numbers.pooling import InTargetUnits, PoolNumbers, Summary
from models.heads.numbers.target import TargetScale, rounding_noise
from models.inputs.checks import checked_column
from models.layers import MemberDense, concatenated
from models.members.linear import add_linear_path
from models.trainer import Objective, TrainingSet

_WILD_ERROR = 3.0  # in standard deviations of the target
_PRIOR_ROWS = 10  # the weight of a trunk's own noise against that of the held-out errors


class Numbers(NumberAnswers, SourceHead):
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

    def serve(self, pooled: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        centre, scale, origin = *self.target, self.target.origin
        low, high = (float(end - origin) if np.isfinite(end) else None for end in bounds)
        return InTargetUnits(centre - origin, scale, low, high, self.skew, name="units")(
            pooled, used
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
