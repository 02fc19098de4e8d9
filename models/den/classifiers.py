"""The divergent ensemble for classes, and its three baselines."""

from typing import Any

import keras
import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from configs.errors import InputError
from models.den.base import DenEstimator, in_batches
from models.den.fitting import Examples
from models.den.serving import PoolClasses
from models.den.strangeness import Strangeness, fit_distances
from models.layers import Tensor

MAX_CLASSES = 10_000

_MOST_DISTANCE_ROWS = 10_000
_LOG_TEMPERATURE_SPREAD = 0.3  # of a prior, without which a few easy rows would call for zero


class _Classifier(ClassifierMixin, DenEstimator):
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): the members' mean probabilities, at the fitted `temperature_`."""
        return softmax(self.member_logits(X) / self.temperature_, axis=-1).mean(axis=1)

    def member_logits(self, X: Any, return_ood_score: bool = False) -> Any:
        """(rows, members, classes), before any temperature; and `ood_score` from the same pass."""
        outputs = self._outputs(X)
        return (
            (outputs["members"], outputs["ood_score"]) if return_ood_score else outputs["members"]
        )

    def ood_score(self, X: Any) -> np.ndarray:
        """How unlike the training rows each row is: zero or more, and higher when stranger."""
        return self._outputs(X)["ood_score"]

    @property
    def temperature_(self) -> float:
        """What divides the logits; fitted to the held-out rows."""
        check_is_fitted(self)
        return self._graph.get_layer("pool").temperature

    def description_for_export(self) -> dict[str, Any]:
        plain = self.classes_.dtype.kind in "biuf"
        labels = self.classes_.tolist() if plain else [str(label) for label in self.classes_]
        return super().description_for_export() | {"classes": labels}

    def _learn_targets(self, y: Any, rows: int) -> tuple[np.ndarray, int | None, dict[str, Any]]:
        y = column_or_1d(y, warn=True)
        if len(y) != rows:
            raise InputError(f"X has {rows} rows, but y has {len(y)}. Give a label for each row.")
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
        classes, positions = np.unique(y, return_inverse=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(f"y has {len(classes):,} class(es). Give 2 to {MAX_CLASSES:,}.")
        return positions.astype(np.int32), len(classes), {"classes_": classes}

    def _pool(self, network: keras.Model, inputs: Tensor, examples: Examples) -> dict[str, Tensor]:
        learnt = examples.learning
        known = examples.features[learnt[:: 1 + len(learnt) // _MOST_DISTANCE_ROWS]]
        distances = fit_distances(known, in_batches(network, known)[1])

        rows = examples.calibrating
        fresh = examples.features[rows]
        logits, features = in_batches(network, fresh)
        trusted = examples.held_out[rows] * examples.weights[rows] / examples.weights[rows].mean()
        pool = PoolClasses(_temperature(logits, examples.targets[rows], trusted), name="pool")

        def signs(inputs: Tensor, features: Tensor, pooled: dict[str, Tensor]) -> list[Tensor]:
            return [distances[0](inputs), distances[1](features), pooled.pop("information")]

        strangeness = Strangeness(name="strangeness")
        strangeness.learn(signs(fresh, features, pool(logits)))
        members, trunk = network(inputs)
        outputs = pool(members)
        score = strangeness(signs(inputs, trunk, outputs))
        return outputs | {"ood_score": score, "members": members}

    def _target_arrays(self) -> dict[str, np.ndarray]:
        if self.classes_.dtype == object:
            return {"names": self.classes_.astype(str)}
        return {"classes": self.classes_}

    def _restore_targets(self, arrays: dict[str, np.ndarray]) -> None:
        self.classes_ = arrays["names"].astype(object) if "names" in arrays else arrays["classes"]


def _temperature(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The one under which the members' mean probability of the labels is likeliest."""

    def cost(log_temperature: float) -> float:
        members = log_softmax(logits.astype(float) / np.exp(log_temperature), axis=-1)
        given = logsumexp(members[np.arange(len(labels)), :, labels], axis=1)
        return (log_temperature / _LOG_TEMPERATURE_SPREAD) ** 2 / 2 - weights @ given

    return float(np.exp(minimize_scalar(cost, bounds=(-3, 3)).x))


class DivergentClassifier(_Classifier):
    """A divergent ensemble: one trunk, run once, and branches that each give an opinion."""

    _method = "den"


class SeparateEnsembleClassifier(_Classifier):
    """Separately trained networks, each shaped like the trunk and one branch."""

    _method = "deep_ensemble"


class MCDropoutClassifier(_Classifier):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    _method = "mc_dropout"


class BootstrapClassifier(_Classifier):
    """Separately trained networks, each on its own resample of the rows."""

    _method = "bootstrap"


DEN_CLASSIFIERS: dict[str, type[_Classifier]] = {
    kind._method: kind
    for kind in (
        DivergentClassifier,
        SeparateEnsembleClassifier,
        MCDropoutClassifier,
        BootstrapClassifier,
    )
}
