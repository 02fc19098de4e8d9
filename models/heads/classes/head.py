"""The head for classes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from configs.den import DenSettings
from configs.errors import InputError, InputWarning, listing
from configs.settings import Settings
from features.names import fold
from models.branches.builder import Builder
from models.forecast.conformal import LEVEL, set_threshold
from models.formulas import Tensor, log_softmax
from models.heads.base import Arrays, Bounds, Probe, SourceHead
from models.heads.classes.answers import ClassAnswers
from models.heads.classes.outputs import ClassHead, crossentropy, split_crossentropy
from models.inputs.checks import checked_column
from models.members.fusion import Fusion, fit_fusion
from models.members.ridge import add_ridge_scores
from models.trainer import Objective, TrainingSet

MAX_CLASSES = 10_000

_WILD_LOSS = 20.0  # in nats; chance among `MAX_CLASSES` is 9
_MOST_BALANCING = 30  # beyond this, a rare class's few rows would make the gradient too noisy


class Classes(ClassAnswers, SourceHead):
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

    @classmethod
    def learn(cls, y: np.ndarray) -> Self:
        classes = np.unique(y)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"y has {len(classes):,} class(es): {listing(classes)}. Give 2 to {MAX_CLASSES:,}."
            )
        if classes.dtype.kind in "OU":
            names = pd.Series(classes)
            if len(alike := names[names.map(fold).duplicated(keep=False)]):
                message = f"Classes {listing(alike)} differ only in case or spaces. Are they one?"
                warnings.warn(message, InputWarning, stacklevel=4)
        return cls(classes)

    def encode(self, y: np.ndarray) -> np.ndarray:
        codes = pd.Index(self.classes).get_indexer(y).astype(np.int32)
        if (codes < 0).any():
            raise InputError(
                f"y holds {str(y[codes.argmin()])!r}, which is not one of the classes "
                f"{listing(self.classes)}. Correct it, or fit again with rows of that class."
            )
        return codes

    def objective(self, settings: Settings | DenSettings) -> Objective:
        loss = crossentropy if isinstance(settings, DenSettings) else split_crossentropy
        return Objective(loss, loss)

    def is_wild(self, members: np.ndarray, targets: np.ndarray) -> bool:
        return bool(
            -log_softmax(members)[np.arange(len(targets)), ..., targets].mean() > _WILD_LOSS
        )

    def source_outputs(
        self,
        build: Builder,
        fused: Tensor,
        branches: Mapping[str, Tensor],
        usable: Tensor,
        present: Tensor,
    ) -> Tensor:
        readers = {"joint": fused} | {f"{label}_own": x for label, x in branches.items()}
        logits = [build.output(x, self.n_classes, f"{name}_logits") for name, x in readers.items()]
        return ClassHead(name="class_head")([present, *logits])

    def with_closed_form(
        self, network: keras.Model, data: TrainingSet, settings: Settings
    ) -> keras.Model:
        return add_ridge_scores(network, data, self.n_classes) if settings.recalibrate else network

    def balance(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Every class weighs alike, so scores are evidence. `Fusion` puts the prior back."""
        totals = np.bincount(targets, weights)
        self.prior = totals / totals.sum()
        return weights * np.minimum(totals.max() / totals, _MOST_BALANCING)[targets]

    def summary(
        self, network: keras.Model, data: TrainingSet, settings: Settings, method: Any
    ) -> Fusion:
        terms = 1 + len(data.inputs) if method.kind == "split" else 1
        kinds = network.output.shape[2] // terms
        return Fusion(
            len(data.inputs), data.n_members, self.n_classes, kinds, terms, name="summary"
        )

    def calibrate(
        self,
        summary: Fusion,
        probes: Sequence[Probe],
        swapped: Callable[[], Probe],
        settings: Settings,
    ) -> None:
        fit_fusion(summary, probes, swapped(), self.prior)

    def conform(
        self, summary: Fusion, answers: Arrays, targets: np.ndarray, patterns: np.ndarray
    ) -> None:
        given = answers["probabilities"][np.arange(len(targets)), targets]
        scores = np.column_stack([given, targets])
        self.scores = tuple(scores[patterns == pattern] for pattern in range(summary.n_sources + 2))
        summary.write(
            threshold=np.array([set_threshold(s[:, 0], LEVEL, False) for s in self.scores])
        )

    def serve(self, pooled: Tensor, used: Tensor, bounds: Bounds) -> dict[str, Tensor]:
        return dict(pooled)
