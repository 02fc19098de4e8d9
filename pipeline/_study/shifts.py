"""Two-sample tests on each source's features: between groups, and against the training rows."""

import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from configs.errors import InputWarning
from evaluation.two_sample import Shift, two_sample_test
from models.folds import sample_rows
from pipeline._study.data import Outcome, Rows

REFERENCE = "reference.npz"
"""A sample of the training features. It stands beside model/, so that sharing a model omits it."""

_MOST_ROWS = 500


def shift_features(model: Any, X: Any) -> dict[str, np.ndarray]:
    """(rows, features) by source. Sizes are included, so that a change of spread shows too.

    Not after PCA, whose scores always spread wider on the rows that it was fitted to.
    """
    features = {}
    for name, values in model.source_features(X).items():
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


def as_metrics(shifts: Mapping[str, Shift]) -> dict[str, dict[str, float]]:
    return {name: {"shift_auroc": s.auroc, "p_value": s.p_value} for name, s in shifts.items()}


def save_reference(folder: Path, model: Any, train: Rows) -> None:
    sample = train[sample_rows(len(train), _MOST_ROWS)]
    groups = sample.group_codes()
    features: dict[str, Any] = {
        f"source_{position}": values
        for position, values in enumerate(shift_features(model, sample.X).values())
    }
    units = np.arange(len(sample)) if groups is None else groups
    np.savez_compressed(folder / REFERENCE, groups=units, **features)


def find_drift(trained_in: Path | None, outcome: Outcome) -> dict[str, Shift] | None:
    """Each source's shift since training, or None without the run's reference."""
    if trained_in is None or not len(outcome.rows):
        return None
    if trained_in.name == "model" and not (trained_in / REFERENCE).exists():
        trained_in = trained_in.parent
    if not (path := trained_in / REFERENCE).is_file():
        return None
    sample = sample_rows(len(outcome.rows), _MOST_ROWS)
    now = shift_features(outcome.model, outcome.rows[sample].X)
    try:
        with np.load(path, allow_pickle=False) as stored:
            units = stored["groups"]
            then = {name: stored[f"source_{position}"] for position, name in enumerate(now)}
        shown = {name: values for name, values in then.items() if name not in outcome.without}
        sides = np.repeat([0, 1], [len(units), len(sample)])
        return compare_sources([shown, now], sides, np.r_[units, -1 - outcome.units[sample]])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        message = f"{path} is damaged or from another model, so drift was not tested."
        warnings.warn(message, InputWarning, stacklevel=2)
        return None
