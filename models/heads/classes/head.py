"""The head for classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from configs.den import DenSettings
from configs.errors import InputError
from configs.settings import Settings
from models.heads.base import Arrays, Head
from models.heads.classes.outputs import crossentropy
from models.inputs.checks import checked_column
from models.trainer import Objective

MAX_CLASSES = 10_000


@dataclass
class Classes(Head):
    classes: np.ndarray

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
            raise InputError(f"y has {len(classes):,} class(es). Give 2 to {MAX_CLASSES:,}.")
        return cls(classes)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, y).astype(np.int32)

    def describe(self) -> dict[str, Any]:
        plain = self.classes.dtype.kind in "biuf"
        return {"classes": self.classes.tolist() if plain else list(map(str, self.classes))}

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        is_text = self.classes.dtype == object
        return {}, {"names": self.classes.astype(str)} if is_text else {"classes": self.classes}

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(arrays["names"].astype(object) if "names" in arrays else arrays["classes"])

    def objective(self, settings: Settings | DenSettings) -> Objective:
        return Objective(crossentropy, crossentropy)
