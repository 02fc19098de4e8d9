"""What 8-bit weights cost in error and calibration."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from configs.errors import InputError, InputWarning, listing
from models.forecast.coverage import coverage
from models.formulas import gaussian_nll

Outputs = dict[str, np.ndarray]
Scores = dict[str, float]

_DRAWS = 20_000
_MOST_NLL = 0.05
_MOST_COVERAGE, _MOST_ACCURACY, _MOST_SUSPECTS = 0.02, 0.005, 0.02


def compare_precisions(
    exact: Outputs, rounded: Outputs, targets: np.ndarray | None, classes: Sequence[Any] | None
) -> dict[str, Any]:
    """Both models' scores on the same rows. Warns if the rounded one is clearly worse.

    Without targets, they are drawn from the exact model's own forecasts. The scores then say how
    far the rounded model has moved, and nothing about how good either is.
    """
    rows, truth = _known(exact, targets, classes)
    simulated = not len(rows)
    if simulated:
        rows, truth = _drawn(exact)
    before, after = (_scores(outputs, rows, truth) for outputs in (exact, rounded))
    one_row = 0.0 if simulated else 1.5 / len(rows)
    faults = [
        f"{name} goes from {before[name]:.3f} to {after[name]:.3f}"
        for name, worse, most in (
            ("nll", 1, _MOST_NLL),
            ("coverage90", -1, max(_MOST_COVERAGE, one_row)),
            ("accuracy", -1, max(_MOST_ACCURACY, one_row)),
        )
        if name in before and not worse * (after[name] - before[name]) <= most
    ]
    found: dict[str, Any] = {
        "targets": "simulated" if simulated else "real",
        "rows": len(np.unique(rows)),
    }
    if "suspect" in exact:
        changed = found["suspects_changed"] = float(np.mean(exact["suspect"] != rounded["suspect"]))
        if changed > max(_MOST_SUSPECTS, 1.5 / len(exact["suspect"])):
            faults.append(f"the suspect changes in {changed:.0%} of rows")
    if faults:
        message = f"int8 harms this model's calibration: {'; '.join(faults)}. Export it as float32."
        warnings.warn(message, InputWarning, stacklevel=4)
    return found | {"float32": before, "int8": after, "harmed": bool(faults)}


def _answered(exact: Outputs) -> np.ndarray:
    """The rows that have some source."""
    estimates = exact["mean"] if "mean" in exact else exact["probabilities"][:, 0]
    return np.flatnonzero(np.isfinite(estimates))


def _known(
    exact: Outputs, targets: np.ndarray | None, classes: Sequence[Any] | None
) -> tuple[np.ndarray, np.ndarray]:
    if targets is None:
        return np.zeros(0, int), np.zeros(0)
    if "mean" in exact:
        rows = np.intersect1d(_answered(exact), np.flatnonzero(np.isfinite(targets)))
        return rows, targets[rows]
    labels = classes or range(exact["probabilities"].shape[1])
    codes = {label: code for code, label in enumerate(labels)}
    found = [codes.get(label, codes.get(str(label))) for label in targets.tolist()]
    if None in found:
        stray = targets.tolist()[found.index(None)]
        raise InputError(f"y holds {stray!r}, which is not one of the classes {listing(labels)}.")
    rows = _answered(exact)
    return rows, np.array(found)[rows]


def _drawn(exact: Outputs) -> tuple[np.ndarray, np.ndarray]:
    rng, rows = np.random.default_rng(0), np.resize(_answered(exact), _DRAWS)
    if "mean" in exact:
        return rows, rng.normal(exact["mean"][rows], exact["sigma"][rows])
    return rows, (exact["probabilities"][rows, :-1].cumsum(axis=1) < rng.random((_DRAWS, 1))).sum(1)


def _scores(outputs: Outputs, rows: np.ndarray, truth: np.ndarray) -> Scores:
    if "mean" not in outputs:
        chances = outputs["probabilities"][rows]
        given = np.maximum(chances[np.arange(len(rows)), truth], 1e-12)
        scores = {"accuracy": chances.argmax(axis=1) == truth, "nll": -np.log(given)}
        return {name: float(values.mean()) for name, values in scores.items()}
    errors = truth - outputs["mean"][rows]
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "nll": float(gaussian_nll(errors, outputs["sigma"][rows]).mean()),
        "coverage90": coverage(truth, outputs["lower"][rows], outputs["upper"][rows]),
    }
