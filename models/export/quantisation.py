"""What 8-bit weights cost in error and calibration."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from configs.errors import InputError, InputWarning, listing
from models.arrays import Arrays
from models.forecast.coverage import coverage
from models.formulas import gaussian_nll

Scores = dict[str, float]

_DRAWS = 20_000
_MOST_NLL = 0.05
_MOST_COVERAGE, _MOST_ACCURACY, _MOST_SUSPECTS = 0.02, 0.005, 0.02


def compare_precisions(
    exact: Arrays, rounded: Arrays, targets: np.ndarray | None, details: Mapping[str, Any]
) -> dict[str, Any]:
    """Both models' scores on the same rows. Warns if the rounded one is clearly worse.

    Without targets, they are drawn from the exact model's own forecasts. The scores then say how
    far the rounded model has moved, and nothing about how good either is.
    """
    scores = (_NumberScores if "mean" in exact else _ClassScores)(exact, details)
    truth = np.empty(0) if targets is None else scores.truth(targets)
    rows = np.intersect1d(scores.answered, np.flatnonzero(np.isfinite(truth)))
    if simulated := not len(rows):
        rows = np.resize(scores.answered, _DRAWS)
    truth = scores.drawn(rows, np.random.default_rng(0)) if simulated else truth[rows]
    before, after = (scores.of(outputs, rows, truth) for outputs in (exact, rounded))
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


class _NumberScores:
    def __init__(self, exact: Arrays, details: Mapping[str, Any]) -> None:
        self.exact, self.origin = exact, details.get("target_origin", 0.0)
        self.answered = np.flatnonzero(np.isfinite(exact["mean"]))

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(float) - self.origin

    def drawn(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.exact["mean"][rows], self.exact["sigma"][rows])

    def of(self, outputs: Arrays, rows: np.ndarray, truth: np.ndarray) -> Scores:
        errors = truth - outputs["mean"][rows]
        return {
            "rmse": float(np.sqrt(np.mean(errors**2))),
            "nll": float(gaussian_nll(errors, outputs["sigma"][rows]).mean()),
            "coverage90": coverage(truth, outputs["lower"][rows], outputs["upper"][rows]),
        }


class _ClassScores:
    def __init__(self, exact: Arrays, details: Mapping[str, Any]) -> None:
        self.chances = exact["probabilities"]
        self.labels = details.get("classes") or range(self.chances.shape[1])
        self.answered = np.flatnonzero(np.isfinite(self.chances[:, 0]))

    def truth(self, targets: np.ndarray) -> np.ndarray:
        codes = {label: code for code, label in enumerate(self.labels)}
        found = [codes.get(label, codes.get(str(label))) for label in targets.tolist()]
        if None in found:
            stray, known = targets.tolist()[found.index(None)], listing(self.labels)
            raise InputError(f"y holds {stray!r}, which is not one of the classes {known}.")
        return np.array(found)

    def drawn(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (self.chances[rows, :-1].cumsum(axis=1) < rng.random((len(rows), 1))).sum(axis=1)

    def of(self, outputs: Arrays, rows: np.ndarray, truth: np.ndarray) -> Scores:
        chances = outputs["probabilities"][rows]
        given = np.maximum(chances[np.arange(len(rows)), truth], 1e-12)
        scores = {"accuracy": chances.argmax(axis=1) == truth, "nll": -np.log(given)}
        return {name: float(values.mean()) for name, values in scores.items()}
