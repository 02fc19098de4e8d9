"""What a baseline sees: the model's own features, or a table that the reader supplies."""

from typing import Any

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset, Split
from evaluation.task import Task
from features.names import fold
from models.folds import sample_rows

Design = tuple[Dataset, np.ndarray, np.ndarray]
"""The training rows, their features, and those of the rows to forecast."""

_MOST_ROWS = 200_000  # a baseline has long since settled


def model_design(task: Task, split: Split, model: Any) -> Design:
    """The model's standardised sources side by side, with a missing one as zeros."""

    def joined(sources: dict[str, np.ndarray], rows: Any = slice(None)) -> np.ndarray:
        return np.hstack(
            [_flat(x[rows]) for name, x in sources.items() if name not in task.without]
        )

    train = split.train
    rows = sample_rows(len(train), _MOST_ROWS)
    seen = joined(model.source_features(train.X, training=True), rows)
    return train[rows], seen, joined(model.source_features(split.new.X))


def table_design(name: str, split: Split, standardise: bool = True) -> Design:
    """The table of this name. What is unknown takes the training mean."""
    train = split.train
    seen = pd.DataFrame(train.tables[name])
    new = pd.DataFrame(split.new.tables.get(name, pd.DataFrame(index=split.new.ids)))
    if standardise or not seen.size:
        return train, *standardised(seen, new)
    filled = (part.reindex(columns=seen.columns).fillna(seen.mean()) for part in (seen, new))
    first, second = (np.nan_to_num(part.to_numpy(float)) for part in filled)
    return train, first, second


def standardised(train: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Z-scores for numbers and 0/1 columns for text, both learnt from `train`. Unknown is 0."""
    both = pd.concat([train, new.reindex(columns=train.columns)], ignore_index=True)
    parts = [np.zeros((len(both), 1))]
    for name, seen in train.items():
        if pd.api.types.is_numeric_dtype(seen):
            values = pd.to_numeric(both[name], errors="coerce").astype(float)
            seen = seen.astype(float)
            parts.append(((values - seen.mean()) / (seen.std() or 1)).fillna(0).to_numpy()[:, None])
        else:
            folded = both[name].astype(object).map(fold, na_action="ignore")
            categories = folded[: len(train)].dropna().unique()
            parts.extend(folded.isin([category]).to_numpy()[:, None] for category in categories)
    features = np.hstack(parts)
    return features[: len(train)], features[len(train) :]


def _flat(values: np.ndarray) -> np.ndarray:
    """A sequence gives every step, and its mean, which a penalised model would be slow to find."""
    values = np.nan_to_num(values)
    if values.ndim == 2:
        return values
    steps = values.reshape(len(values), -1) / np.sqrt(values.shape[1])
    return np.hstack([values.mean(axis=1), steps])
