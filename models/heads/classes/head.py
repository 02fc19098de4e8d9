"""The head for classes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from configs.den import DenSettings
from configs.errors import InputError, InputWarning, listing
from configs.settings import Settings
from features.names import Names, fold
from models.arrays import Arrays, Tensor, as_float32, namespace, prefixed, section
from models.forecast.classes import ClassForecast
from models.forecast.conformal import LEVEL, set_threshold
from models.formulas import log_softmax
from models.heads.base import Bounds, Loss, SourceHead
from models.heads.classes.fusion import fit_fusion, fit_weights, from_no_source, fuse
from models.held_out import HeldOut
from models.inputs.checks import checked_column
from models.missing import pattern_of
from models.trainer.plan import Objective, TrainingSet

MAX_CLASSES = 10_000

_FEWEST_APART = 50  # held-out rows, to be calibrated apart from the rest
_PRIOR_ROWS = 40  # that say nothing, among a linear model's held-out errors
_SITE_SLOPE, _SITE_OFFSET = (1.0, 0.3), (0.0, 1.0)  # the mean and s.d. of priors, for a new site
_WILD_LOSS = 20.0  # in nats; chance among `MAX_CLASSES` is 9
_MOST_BALANCING = 30  # beyond this, a rare class's few rows would make the gradient too noisy


@dataclass
class Classes(SourceHead):
    classes: np.ndarray
    scores: tuple[np.ndarray, ...] = ()  # by `pattern_of`: (probability of the label, the label)
    fusion: Arrays = field(default_factory=dict)  # for `fuse`
    prior: Any = None  # the classes' shares, while fitting

    network_scale = 0.5  # trained logits are about twice too sure

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @staticmethod
    def checked(y: Any, rows: int) -> np.ndarray:
        y = checked_column(y, rows)
        if (missing := pd.isna(y)).any():
            raise InputError(f"y holds NaN: row {missing.argmax()} has no label. Leave it out.")
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            y = pd.Series(y).infer_objects().to_numpy()
            if y.dtype == object:
                raise InputError("Unknown label type: y mixes kinds. Convert it with astype(str).")
        if y.dtype.kind == "f" and (np.isinf(y).any() or type_of_target(y) == "continuous"):
            raise InputError(
                "Unknown label type: y is continuous. Use a regressor, or y.astype(str) if these "
                "numbers are classes."
            )
        return y

    @staticmethod
    def usable(y: pd.Series) -> np.ndarray:
        return np.ones(len(y), bool)

    @staticmethod
    def as_series(y: np.ndarray) -> pd.Series:
        return pd.Series(y, dtype="category")

    @classmethod
    def learn(cls, y: np.ndarray) -> Self:
        classes, counts = np.unique(y, return_counts=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"y has {len(classes):,} class(es): {listing(classes)}. Give 2 to {MAX_CLASSES:,}."
            )
        if classes.dtype.kind in "OU":
            names = pd.Series(classes)
            if len(alike := names[names.map(fold).duplicated(keep=False)]):
                message = f"Classes {listing(alike)} differ only in case or spaces. Are they one?"
                warnings.warn(message, InputWarning, stacklevel=4)
        return cls(classes, prior=counts / len(y))

    def encode(self, y: np.ndarray) -> np.ndarray:
        codes = pd.Index(self.classes).get_indexer(y).astype(np.int32)
        if (codes < 0).any():
            raise InputError(
                f"y holds {str(y[codes.argmin()])!r}, which is not one of the classes "
                f"{listing(self.classes)}. Correct it, or fit again with rows of that class."
            )
        return codes

    def describe(self) -> dict[str, Any]:
        plain = self.classes.dtype.kind in "biuf"
        return {"classes": self.classes.tolist() if plain else list(map(str, self.classes))}

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        is_text = self.classes.dtype == object
        labels = {"names": self.classes.astype(str)} if is_text else {"classes": self.classes}
        scores = prefixed("scores", dict(enumerate(self.scores)))
        return {}, labels | scores | prefixed("fusion", self.fusion)

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        classes = arrays["names"].astype(object) if "names" in arrays else arrays["classes"]
        return cls(classes, tuple(section("scores", arrays).values()), section("fusion", arrays))

    def objective(self, settings: Settings | DenSettings) -> Objective:
        from models.heads.classes.outputs import objective

        return objective(settings)

    def is_wild(self, members: np.ndarray, targets: np.ndarray) -> bool:
        return bool(
            -log_softmax(members)[np.arange(len(targets)), ..., targets].mean() > _WILD_LOSS
        )

    def source_outputs(
        self,
        build: Any,
        fused: Tensor,
        branches: Mapping[str, Tensor],
        usable: Tensor,
        present: Tensor,
    ) -> Tensor:
        from models.heads.classes.outputs import source_outputs

        return source_outputs(build, fused, branches, present, self.n_classes)

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Every class weighs alike, so scores are evidence. `fuse` puts the prior back."""
        totals = np.bincount(targets, weights)
        self.prior = totals / totals.sum()
        return weights * np.minimum(totals.max() / totals, _MOST_BALANCING)[targets]

    def to_stack(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def linear_targets(self, targets: np.ndarray) -> np.ndarray:
        return (targets[:, None] == np.arange(self.n_classes)) - self.prior

    def linear_link(
        self, estimates: np.ndarray, wanted: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Linear discriminant analysis of the estimates, which gives log likelihood ratios."""
        corners = np.eye(self.n_classes) - self.prior

        def by_precision_of(x: np.ndarray) -> np.ndarray:
            scatter = (x.T * weights) @ x + _PRIOR_ROWS * corners * self.prior[:, None]
            covariance = scatter / (weights.sum() + _PRIOR_ROWS)
            return np.linalg.pinv(covariance, 1e-9, hermitian=True) @ corners.T

        matrix = by_precision_of(wanted - estimates)
        return matrix, np.sum(corners.T * (by_precision_of(wanted) - matrix), axis=0) / 2

    def stack_loss(self, targets: np.ndarray, weights: np.ndarray) -> Loss:
        truth = weights[:, None] * (targets[:, None] == np.arange(self.n_classes))

        def loss(estimates: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(estimates + np.log(self.prior))
            return -np.sum(truth * logs), weights[:, None] * np.exp(logs) - truth

        return loss

    def calibrate(
        self,
        held_out: Sequence[HeldOut],
        swapped: Callable[[], HeldOut],
        data: TrainingSet,
        settings: Settings,
        method: Any,
    ) -> None:
        self.fusion = fit_fusion(held_out, swapped(), self.prior)

    def pool(self, outputs: Tensor, present: Tensor, held_by: Any = None) -> dict[str, Tensor]:
        answers = fuse(self.fusion, outputs, present, held_by)
        if "weak_below" in self.fusion:
            xp, (cut, threshold) = namespace(outputs), self.fusion["weak_below"].tolist()
            several = xp.sum(1 - present, axis=1) > 1.5
            answers["weak"] = xp.logical_and(several, self._evidence(answers) < cut)
            answers["set_threshold"] = xp.where(
                answers["weak"], threshold, answers["set_threshold"]
            )
        return answers

    def _evidence(self, answers: Tensor) -> Tensor:
        """How far each row's probabilities lie from those of a row with no source."""
        xp, usual = namespace(answers["probabilities"]), from_no_source(self.fusion).astype("f4")
        return xp.max(xp.abs(xp.log(answers["probabilities"] / usual + 1e-6)), axis=1)

    def conform(self, answers: Arrays, targets: np.ndarray, patterns: np.ndarray) -> None:
        given = answers["probabilities"][np.arange(len(targets)), targets]
        scores, count = np.column_stack([given, targets]), len(self.fusion["sharpness"])
        # Losing the sources that matter is unlike losing those that do not, so of the rows that
        # lack several, those with weak evidence are calibrated apart.
        several, evidence = patterns == count - 1, self._evidence(answers)
        cut = _weak_below(evidence[several])
        patterns = patterns + (several & (evidence < cut))
        self.scores = tuple(scores[patterns == pattern] for pattern in range(count + 1))
        *usual, weak = (set_threshold(part[:, 0], LEVEL, False) for part in self.scores)
        found = {"threshold": np.array(usual)[:, None], "weak_below": np.array([cut, weak])}
        self.fusion = self.fusion | as_float32(found)

    def corrected(self, held_out: Sequence[HeldOut]) -> tuple[Self, dict[str, Any]]:
        whole, fusion = held_out[0], self.fusion
        usual = fusion["log_prior"] + fusion["offsets"]
        evidence = np.log(whole.pooled(self)["probabilities"] + 1e-300) - usual
        each = np.broadcast_to(np.eye(len(usual)), (len(evidence), len(usual), len(usual)))
        priors = [_SITE_SLOPE, *[_SITE_OFFSET] * len(usual)]
        slope, *offsets = fit_weights(np.hstack([evidence[:, None], each]), usual, whole, priors)
        changed = {"sharpness": slope * fusion["sharpness"], "offsets": fusion["offsets"] + offsets}
        named = {
            f"offset_{name}": float(value)
            for name, value in zip(self.classes, offsets, strict=True)
        }
        return replace(self, fusion=fusion | as_float32(changed)), {"slope": float(slope)} | named

    @property
    def unit(self) -> float:
        return 1.0

    def estimates(self, answers: Tensor) -> Tensor:
        return answers["probabilities"]

    def explained(self, estimates: np.ndarray, bounds: Bounds) -> np.ndarray:
        return np.where(np.isnan(estimates), from_no_source(self.fusion), estimates)

    def output_to_explain(self, estimates: np.ndarray, label: Any) -> np.ndarray:
        if label is not None:
            position = Names(self.classes).require(label, f"There is no class {str(label)!r}.")
            return np.full(len(estimates), position)
        if self.n_classes == 2:
            return np.ones(len(estimates), int)
        return np.nan_to_num(estimates).argmax(axis=1)

    def serve(self, answers: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        names = ("probabilities", "source_probabilities", "set_threshold", "dissent")
        return {name: answers[name] for name in names if name in answers}

    def forecast(self, answers: Arrays, trust: dict[str, Any], bounds: Bounds) -> ClassForecast:
        index = trust["missing"].index
        alone = answers.get("source_probabilities", np.empty((len(index), 0, self.n_classes)))
        columns = pd.MultiIndex.from_product(
            [trust["missing"].columns[: alone.shape[1]], self.classes]
        )
        proba = answers["probabilities"].astype(float)
        return ClassForecast(
            pd.DataFrame(proba / proba.sum(axis=1, keepdims=True), index, self.classes),
            pd.DataFrame(alone.reshape(len(index), len(columns)).astype(float), index, columns),
            **trust,
            _score_set=pattern_of(answers["used"]) + answers.get("weak", 0),
            _scores=tuple(
                pd.Series(s[:, 0], self.classes[s[:, 1].astype(int)]) for s in self.scores
            ),
        )


def _weak_below(evidence: np.ndarray) -> float:
    """The cut that best parts the weak from the strong on a log scale (Otsu's method), or 0."""
    logs, lower = np.log(np.sort(evidence) + 1e-3), np.arange(1, len(evidence) + 1)
    if len(logs) < 3 * _FEWEST_APART:
        return 0.0
    inner = slice(_FEWEST_APART, -_FEWEST_APART)
    between = np.cumsum(logs - logs.mean())[inner] ** 2 / (lower * (len(logs) - lower))[inner]
    return float(np.sort(evidence)[inner][between.argmax()])
