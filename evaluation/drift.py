"""Two-sample tests on each source's features: between groups, and against the training rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from configs.errors import warn
from evaluation.dataset import Dataset
from evaluation.outcome import Outcome
from evaluation.two_sample import Shift, two_sample_test
from features.cache import CacheEntry
from models.folds import sample_rows

REFERENCE = "reference.npz"
"""A sample of the training features. It stands beside model/, so that sharing a model omits it."""

_MOST_ROWS = 500


def shift_features(model: Any, X: Any, training: bool = False) -> dict[str, np.ndarray]:
    """(rows, features) by source. Sizes are included, so that a change of spread shows too.

    Not after PCA, whose scores always spread wider on the rows that it was fitted to.
    `training` says that X is all the training rows, whose text and photos must be out of fold.
    """
    features = {}
    for name, values in model.source_features(X, training).items():
        if values.ndim == 3:
            values = np.hstack([values.mean(axis=1), values.std(axis=1)])
        elif name not in model.settings_.pca:
            values = np.hstack([values, np.abs(values)])
        features[name] = values
    return features


def compare_sources(
    parts: Sequence[Mapping[str, np.ndarray]], sides: np.ndarray, groups: np.ndarray | None
) -> dict[str, Shift]:
    """The test for each source, over the rows of all `parts` one after another."""
    return {
        name: two_sample_test(np.concatenate([part[name] for part in parts]), sides, groups)
        for name in parts[0]
    }


def save_reference(folder: Path, model: Any, rows: Dataset, training: bool = True) -> None:
    sample = sample_rows(len(rows), _MOST_ROWS)
    if training and model.schema_.measured:
        features = [values[sample] for values in shift_features(model, rows.X, True).values()]
    else:
        features = list(shift_features(model, rows[sample].X).values())
    arrays = {f"source_{position}": values for position, values in enumerate(features)}
    CacheEntry(folder / REFERENCE).write(arrays | {"groups": rows[sample].units})


def find_drift(folder: Path, outcome: Outcome) -> dict[str, Shift] | None:
    """Each source's shift since the run in `folder`, or None without that run's reference."""
    if not (path := folder / REFERENCE).is_file() or not len(outcome.rows):
        return None
    sample = sample_rows(len(outcome.rows), _MOST_ROWS)
    stored, now = CacheEntry(path).read(), shift_features(outcome.model, outcome.rows[sample].X)
    try:
        then = {name: stored[f"source_{position}"] for position, name in enumerate(now)}
        shown = {name: values for name, values in then.items() if name not in outcome.task.without}
        units = np.r_[stored["groups"], -1 - outcome.units[sample]]
        return compare_sources([shown, now], units < 0, units)
    except (ValueError, KeyError):
        message = f"{path} is damaged or from another model, so drift was not tested."
        warn(message)
        return None
