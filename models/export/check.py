"""The rows that an export is checked on, and how far its outputs lie from the Keras model's."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from configs.errors import InputError
from models.arrays import Arrays
from models.folds import sample_rows

_MOST_ROWS, _MOST_CELLS = 2_000, 2_000_000
_EXTREME = 1_000  # standard deviations
_FEW = 8  # rows of each awkward kind


class CheckRows(NamedTuple):
    """Real rows as the exported file takes them, and their targets if known."""

    inputs: Arrays
    targets: np.ndarray | None = None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any = None, most: int = _MOST_ROWS) -> Self:
        """A sample of rows given as to the model's `predict`."""
        inputs = model.raw_inputs(X) if hasattr(model, "raw_inputs") else X
        inputs = inputs if isinstance(inputs, Mapping) else {"inputs": inputs}
        inputs = {name: np.asarray(part, "float32") for name, part in inputs.items()}
        rows = count_rows(inputs)
        if not rows:
            raise InputError("X has no rows to check the export on. Give some, or leave X out.")
        if y is not None and np.size(y) != rows:
            raise InputError(f"X has {rows} rows but y has {np.size(y)} values. Give one a row.")
        width = sum(values[0].size for values in inputs.values())
        some = sample_rows(rows, min(most, max(_FEW, _MOST_CELLS // width)))
        targets = None if y is None else np.ravel(y)[some]
        return cls({name: values[some] for name, values in inputs.items()}, targets)


def count_rows(inputs: Arrays) -> int:
    return len(next(iter(inputs.values())))


def joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def with_gaps(inputs: Arrays) -> Arrays:
    """A few of the rows with empty cells, one without each source, and one with nothing."""
    rng, count = np.random.default_rng(0), len(inputs)
    rows = np.arange(_FEW + count + 1) % count_rows(inputs)
    gapped = {}
    for position, (name, values) in enumerate(inputs.items()):
        values = gapped[name] = values[rows]
        values[:_FEW][rng.random(values[:_FEW].shape) < 0.2] = np.nan
        values[[_FEW + position, -1]] = np.nan
    return gapped


def far_out(usual: Arrays) -> Arrays:
    """Rows 1,000 s.d. out: in every cell, and then in one cell of each source."""
    rng, extreme = np.random.default_rng(0), {}
    for name, values in usual.items():
        flat = values.reshape(len(values), -1)
        moves = rng.choice([-_EXTREME, _EXTREME], (2 * _FEW, flat.shape[1])) * flat.std(axis=0)
        moves[_FEW:] *= np.arange(flat.shape[1]) == rng.integers(flat.shape[1], size=(_FEW, 1))
        moved = flat[np.arange(2 * _FEW) % len(flat)] + moves
        extreme[name] = moved.reshape(-1, *values.shape[1:]).astype("float32")
    return extreme


def differences(wanted: Arrays, found: Arrays, scale: float) -> dict[str, float]:
    """Each output's largest difference; infinite where only one of the two is finite.

    An output in the target's units is measured in the target's standard deviation `scale`, or in
    the row's own sigma if that is larger. Any output over 100 such units is measured in hundredths
    of itself, since float32 holds seven digits. `suspect` is left to `novelty`, which decides it.
    """
    rows = count_rows(wanted)
    # A row on the very threshold may fall either way, and `set_aside` then changes its forecast.
    alike, choices = np.ones(rows, bool), wanted.keys() & {"suspect", "set_aside"}
    for name in choices:
        alike &= wanted[name] == found[name]
    spread = np.fmax(scale, wanted.get("sigma", np.zeros(rows)))[:, None]
    largest = {}
    for name in wanted.keys() - choices:
        ours, theirs = (
            np.reshape(each[name], (rows, -1)).astype(float) for each in (wanted, found)
        )
        unit = np.fmax(1.0 if name == "novelty" else spread, np.abs(ours) / 100)
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.abs(ours - theirs) / unit, nan=np.inf, posinf=np.inf)
        gaps[np.isnan(ours) & np.isnan(theirs)] = 0
        largest[name] = float(gaps[alike | (name == "novelty")].max(initial=0))
    return dict(sorted(largest.items()))
