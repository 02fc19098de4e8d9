"""The base of the embedding sources, which learn how much each of an encoder's layers counts.

Late layers hear language and early ones the voice, so no one layer suits every target.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from features.pretrained.hub import Checkpoint
from features.speech.source import SpeechSource

_PENALTIES = np.logspace(-2, 2, 9)  # times the number of columns
_FARTHEST = 5.0  # standard deviations
_FEWEST_TO_CHOOSE = 8
_MOST_TO_CHOOSE = 1000


class LayeredSource(SpeechSource):
    """Its measurement is (layers, width), and its columns a weighted sum of the layers."""

    options: tuple[str, ...] = ("model",)
    version = 1

    model: str
    weights_: list[float]  # add up to one
    scales_: list[float]

    @property
    def checkpoint(self) -> Checkpoint:
        raise NotImplementedError

    def prepare(self, recordings: Sequence[Any]) -> None:
        self.model = self.checkpoint.pinned

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray) -> None:
        rows = [row for row, each in enumerate(measured) if each is not None]
        if not rows:
            self.weights_, self.scales_, self.shape_ = [], [], [0]
            return
        layers = np.stack([measured[row] for row in rows], axis=1).astype(float)
        self.shape_ = [layers.shape[-1]]
        self.scales_ = np.maximum(np.median(layers.std(axis=1), axis=1), 1e-9).tolist()
        weights = None if y is None else _weights(layers, np.asarray(y)[rows], groups[rows])
        self.weights_ = (np.eye(len(layers))[-1] if weights is None else weights).tolist()

    def transform(self, measured: Sequence[Any]) -> pd.DataFrame | np.ndarray:
        mix = np.divide(self.weights_, self.scales_)
        return super().transform([None if e is None or not len(mix) else mix @ e for e in measured])


def _weights(layers: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray | None:
    """Each layer by the likelihood of ridge's errors on participants left out one at a time."""
    from sklearn.linear_model import RidgeCV

    targets = pd.DataFrame(y) if y.dtype.kind in "fiu" else pd.get_dummies(y, dtype=float)
    known = pd.notna(y)

    def by_participant(values: Any) -> np.ndarray:
        means = pd.DataFrame(values)[known].groupby(groups[known], sort=False).mean()
        return means.to_numpy()[:: 1 + len(means) // _MOST_TO_CHOOSE]

    targets = by_participant(targets)
    if len(targets) < _FEWEST_TO_CHOOSE or not targets.std(axis=0).any():
        return None
    errors = []
    for layer in map(by_participant, layers):
        z = ((layer - layer.mean(0)) / np.maximum(layer.std(0), 1e-9)).clip(-_FARTHEST, _FARTHEST)
        errors.append(-RidgeCV(_PENALTIES * z.shape[1]).fit(z, targets).best_score_)
    # Half the log likelihood: the errors are not independent, and neighbouring layers are alike.
    belief = (np.array(errors) / min(errors)) ** (-len(targets) / 4)
    return belief / belief.sum()
