"""The head for a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.den import DenSettings
from configs.errors import InputError
from configs.settings import Settings
from features.outliers import usable_targets
from models.arrays import Arrays, Tensor, namespace, nan_unless, prefixed, section
from models.forecast.conformal import LEVEL, conformal_quantile
from models.forecast.mixtures import tails_within
from models.forecast.numbers import Forecast
from models.forecast.scale import LogScale
from models.formulas import Outputs
from models.heads.base import Bounds, Loss, SourceHead
from models.heads.numbers.calibration import fit_rescaling, fit_site_line, fit_skew
from models.heads.numbers.pooling import Pooling, bounded, in_target_units, off_log_scale
from models.heads.numbers.scale import best_scale, log_scales
from models.heads.numbers.target import TargetScale, on_grid, rounding_noise
from models.held_out import HeldOut
from models.inputs.checks import checked_column
from models.missing import pattern_of
from models.trainer.plan import Objective, TrainingSet

_LEAST_FACTOR = 1e-6
_WILD_ERROR = 3.0  # in standard deviations of the target


@dataclass
class Numbers(SourceHead):
    target: TargetScale = field(default_factory=TargetScale)
    tails: float = 0.0
    scores: tuple[np.ndarray, ...] = ()  # sorted conformal scores, for each `pattern_of`
    skew: float | None = 0.0  # see `Forecast`; None until `conform` has learnt it
    pooling: Pooling = field(default_factory=lambda: Pooling(np.zeros((0, 0), "float32")))
    log: LogScale | None = None  # the members' scale, if it is not `target`'s
    floor: float | None = None  # a lower bound that the training targets show
    censored: bool = False  # see `Forecast`
    base: float = 0.0  # the estimate from no source, in standard units

    @property
    def n_classes(self) -> None:
        return None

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

    @staticmethod
    def usable(y: pd.Series) -> np.ndarray:
        return usable_targets(y)

    @staticmethod
    def as_series(y: np.ndarray) -> pd.Series:
        return pd.Series(scales[0].apply(y) if (scales := log_scales(y)) else y)

    @classmethod
    def learn(cls, y: np.ndarray) -> Self:
        return cls(TargetScale.of(y))

    def encode(self, y: np.ndarray) -> np.ndarray:
        return on_grid(self.log.apply(y)) if self.log else self.target.standardise(y)

    def choose_scale(
        self, y: np.ndarray, features: Sequence[np.ndarray], groups: Any, bounds: Bounds, seed: int
    ) -> None:
        floor, self.censored = bounds[0] if np.isfinite(bounds[0]) else 0.0, True
        if not self.target.origin and (scales := log_scales(y, floor)):
            self.floor, self.log = floor, best_scale(scales, y, features, groups, seed)

    def describe(self) -> dict[str, Any]:
        return {"target_origin": self.target.origin}

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        pooling = self.pooling._asdict()
        arrays = {"calibration": pooling.pop("calibration")}
        description = {"target": self.target._asdict(), "tails": self.tails, "skew": self.skew}
        scores = prefixed("scores", dict(enumerate(self.scores)))
        description |= {
            "log": self.log and self.log._asdict(),
            "floor": self.floor,
            "base": self.base,
        }
        return description | {"pooling": pooling, "censored": self.censored}, arrays | scores

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(
            TargetScale(**description["target"]),
            description["tails"],
            tuple(section("scores", arrays).values()),
            description["skew"],
            Pooling(arrays["calibration"], **description["pooling"]),
            LogScale(**log) if (log := description.get("log")) else None,
            description.get("floor"),
            description.get("censored", False),
            description.get("base", 0.0),
        )

    def objective(self, settings: Settings | DenSettings) -> Objective:
        from models.heads.numbers.outputs import objective

        return objective(settings)

    def is_wild(self, members: np.ndarray, targets: np.ndarray) -> bool:
        return bool(np.median(np.abs(Outputs.of(members).errors(targets))) > _WILD_ERROR)

    def source_outputs(
        self,
        build: Any,
        fused: Tensor,
        branches: Mapping[str, Tensor],
        usable: Tensor,
        present: Tensor,
    ) -> Tensor:
        from models.heads.numbers.outputs import source_outputs

        return source_outputs(build, fused, branches, usable, present)

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights

    def to_stack(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[..., None, :1]

    def linear_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, None].astype(float)

    def linear_link(
        self, estimates: np.ndarray, wanted: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.eye(1), np.zeros(1)

    def stack_loss(self, targets: np.ndarray, weights: np.ndarray) -> Loss:
        def loss(estimates: np.ndarray) -> tuple[float, np.ndarray]:
            """That of Gaussian errors, whose variance is whatever fits them best."""
            errors, rows = estimates[:, 0] - targets, weights.sum()
            squares = weights @ errors**2 + 1e-12
            return rows / 2 * np.log(squares), (rows / squares * weights * errors)[:, None]

        return loss

    def calibrate(
        self,
        held_out: Sequence[HeldOut],
        swapped: Any,
        data: TrainingSet,
        settings: Settings,
        method: Any,
    ) -> None:
        """Without `recalibrate`, only the variances of rows that lack a source are refitted."""
        floor = rounding_noise(data.targets) if settings.recalibrate else 0.0
        pooling = Pooling(np.empty(0), method.kind == "per_source", method.sample_variance, floor)
        mask = pooling.source_mask(data.n_members, len(data.inputs))
        whole = held_out[0] if settings.recalibrate else held_out[0].take(np.arange(0))
        fits = [fit_rescaling(whole, mask)]
        self.tails, self.skew = fits[0].tails, None if settings.recalibrate else 0.0
        fits += [fit_rescaling(rows, mask, self.tails) for rows in held_out[1:]]
        table = [[*fit.slopes, *fit.offsets, fit.overlap, 0.0] for fit in fits]
        self.pooling = pooling._replace(calibration=np.array(table, "float32"))

    def pool(self, outputs: Tensor, present: Tensor, held_by: Any = None) -> dict[str, Tensor]:
        answers = self.pooling(outputs, present, held_by)
        answers |= {"middle": answers["mean"], "spread": answers["sigma"]}
        return answers | off_log_scale(answers, self.log, self.target) if self.log else answers

    def conform(self, answers: Arrays, targets: np.ndarray, patterns: np.ndarray) -> None:
        table = self.pooling.calibration.copy()
        errors = np.sign(self.target.scale) * (targets - answers["middle"]) / answers["spread"]
        if self.skew is None:
            self.skew = fit_skew(errors[patterns == 0])
        scores = np.abs(errors) / (1 + self.skew * np.sign(errors))
        self.scores = tuple(np.sort(scores[patterns == pattern]) for pattern in range(len(table)))
        table[:, -1] = [conformal_quantile(part, LEVEL, warn=False) for part in self.scores]
        self.pooling = self.pooling._replace(calibration=table)

    def corrected(self, held_out: Sequence[HeldOut]) -> tuple[Self, dict[str, Any]]:
        whole, old = held_out[0], self.pooling
        before = whole.pooled(self)
        intercept, slope = fit_site_line(before["middle"], whole.targets, whole.weights)
        line = old._replace(intercept=intercept + slope * old.intercept, slope=slope * old.slope)
        table, moved = old.calibration.copy(), replace(self, pooling=line)
        for variances, rows in zip(table[:, :-2], held_out, strict=True):
            answers = rows.pooled(moved)
            squares = ((rows.targets - answers["middle"]) / answers["spread"]) ** 2
            variances *= np.average(squares, weights=rows.weights) + _LEAST_FACTOR
        head = replace(self, pooling=line._replace(calibration=table))
        after = whole.pooled(head)
        head.base = float(after["mean"].mean())
        level = self.unit * (head.base - float(before["mean"].mean()))
        spread = float(np.mean(after["sigma"] / before["sigma"]))
        return head, {"level": level, "slope": slope, "spread": spread}

    @property
    def unit(self) -> float:
        return self.target.scale

    def estimates(self, answers: Tensor) -> Tensor:
        return answers["mean"][:, None]

    def explained(self, estimates: np.ndarray, bounds: Bounds) -> np.ndarray:
        values = self.target.centre + self.target.scale * np.nan_to_num(estimates, nan=self.base)
        return values.clip(*self.within(bounds))

    def output_to_explain(self, estimates: np.ndarray, label: Any) -> np.ndarray:
        if label is not None:
            raise InputError("label picks a class, but this model predicts a number. Leave it out.")
        return np.zeros(len(estimates), int)

    def serve(self, answers: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        unknown = nan_unless(namespace(used).max(used, axis=1) > 0)
        served = in_target_units(answers, self.target, self.skew or 0.0, self.within(bounds))
        if self.log:
            half, skew = answers["quantile"] * answers["spread"], self.skew or 0.0
            for name, reach in {"lower": skew - 1, "upper": skew + 1}.items():
                end = self.log.undo(answers["middle"] + half * reach)
                served[name] = bounded(end, self.within(bounds))
        served = {name: values + unknown for name, values in served.items()}
        return served | {"source_sigma": answers["source_sigma"] * abs(self.target.scale)}

    def means(self, answers: Arrays, bounds: Bounds) -> np.ndarray:
        means = self.target.centre + self.target.scale * answers["mean"].astype(float)
        return np.where(answers["used"].any(axis=1), means.clip(*self.within(bounds)), np.nan)

    def forecast(self, answers: Arrays, trust: dict[str, Any], bounds: Bounds) -> Forecast:
        (centre, scale), like = self.target, trust["missing"]
        unknown = np.where(answers["used"].any(axis=1), 0.0, np.nan)

        def rescaled(values: np.ndarray, factor: float = abs(scale)) -> np.ndarray:
            return (values.astype(float).T * factor + unknown).T

        def by_source(values: np.ndarray) -> pd.DataFrame:
            values = np.broadcast_to(values, like.shape)
            return pd.DataFrame(values, like.index, like.columns, copy=True)

        if self.pooling.sample_variance:  # such an ensemble is read as one Gaussian
            means, sigmas = answers["middle"][:, None], answers["spread"][:, None]
            shares = np.ones_like(means, float)
        else:
            means, sigmas = answers["means"], np.sqrt(answers["variances"])
            shares = answers["shares"].astype(float) + unknown[:, None]
            shares /= shares.sum(axis=1, keepdims=True)
        own_centre, own_scale = (0.0, 1.0) if self.log else self.target
        return Forecast(
            **trust,
            mean=self.means(answers, bounds),
            noise=rescaled(answers["noise"]),
            disagreement=rescaled(answers["disagreement"]),
            source_sigma=by_source(rescaled(answers["source_sigma"])),
            source_mean=by_source(centre + rescaled(answers["source_mean"], scale)),
            _means=own_centre + rescaled(means, own_scale),
            _sigmas=rescaled(sigmas, abs(own_scale)),
            _spreads=rescaled(answers["spread"], abs(own_scale)),
            _weights=shares,
            _tails=tails_within(self.tails, self.pooling.floor / sigmas.min(axis=1)),
            _skews=np.full(len(like), self.skew),
            _score_set=pattern_of(answers["used"]),
            _scores=self.scores,
            _scales=np.tile(self.log or LogScale(), (len(like), 1)),
            _bounds=np.tile(self.within(bounds), (len(like), 1)),
            _censored=self.censored,
        )

    def within(self, bounds: Bounds) -> Bounds:
        return bounds if self.floor is None else (max(bounds[0], self.floor), bounds[1])
