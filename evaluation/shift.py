"""The stress test: break one column of a row, and see which signal names the right source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.forecast.numbers import Forecast

Sources = Mapping[str, Sequence[str]]

FAULTS = {
    "shift_6sd": "shifted by N(±6, 2²) s.d.",
    "shift_3sd": "shifted by ±3 s.d.",
    "stuck": "stuck at a plausible value",
    "unit_change": "in other units (× 2.54)",
    "noise": "with N(0, 1) s.d. of noise",
}
SIGNALS = ("chance", "largest", "sigma", "novelty", "suspect", "conflict")


@dataclass(frozen=True)
class FaultyRows:
    """Copies of clean rows, each with one broken cell. The arrays run along `frame`'s rows."""

    frame: pd.DataFrame
    fault: np.ndarray  # a key of FAULTS
    row: np.ndarray  # the position of the clean row
    column: np.ndarray  # the name of the broken column


def inject_faults(clean: pd.DataFrame, train: pd.DataFrame, rng: np.random.Generator) -> FaultyRows:
    """A copy of each row under each fault, in a random column, scaled by the training rows.

    Copies that a fault leaves as they were, such as a zero in other units, are left out.
    """
    rows = np.arange(len(clean))
    columns = rng.integers(clean.shape[1], size=len(clean))
    values = clean.to_numpy(float)
    seen = train[clean.columns].to_numpy(float)
    cell, sd = values[rows, columns], seen.std(axis=0)[columns]
    sign = rng.choice([-1.0, 1.0], size=len(clean))
    broken = {
        "shift_6sd": cell + sign * sd * _paper_shift(rng, len(clean)),
        "shift_3sd": cell + sign * sd * 3,
        "stuck": seen[rng.integers(len(seen), size=len(clean)), columns],
        "unit_change": cell * 2.54,
        "noise": cell + sd * rng.standard_normal(len(clean)),
    }
    wrong = np.stack([broken[fault] for fault in FAULTS])  # (faults, rows)
    fault, row = np.nonzero(wrong != cell)
    copies = values[row]
    copies[np.arange(len(row)), columns[row]] = wrong[fault, row]
    return FaultyRows(
        frame=pd.DataFrame(copies, columns=clean.columns),
        fault=np.array(list(FAULTS))[fault],
        row=row,
        column=clean.columns.to_numpy(str)[columns[row]],
    )


def score_blame(
    faulty: FaultyRows, before: Forecast, after: Forecast, sources: Sources
) -> pd.DataFrame:
    """For each faulty row, whether each signal named the culprit (a tie shares the credit).

    `sigma` is the source whose sigma rose by the largest factor over the same row's clean
    forecast, a help that no user has. The other signals see the faulty row alone. `chance` is
    a blind guess, and `largest` always names the source with the most columns.
    """
    names = list(sources)
    owner = {column: name for name, columns in sources.items() for column in columns}
    source = np.array([owner[column] for column in faulty.column])
    rise = after.source_sigma[names] / before.source_sigma[names].to_numpy()[faulty.row]
    return pd.DataFrame(
        {
            "fault": faulty.fault,
            "chance": 1 / len(names),
            "largest": (source == max(names, key=lambda name: len(sources[name]))).astype(float),
            "sigma": _credit(rise, source),
            "novelty": _credit(after.novelty[names], source),
            "suspect": (after.suspect == source).astype(float),
            "conflict": _credit(after.conflict, faulty.column),
        }
    )


def columns_to_shift(sources: Sources, rng: np.random.Generator) -> dict[str, str]:
    """A random column from each of two random sources, by source: the paper's OOD 1 and OOD 2."""
    names = list(sources)
    chosen = sorted(rng.permutation(len(names))[:2])
    return {names[index]: str(rng.choice(sources[names[index]])) for index in chosen}


def shift_column(
    clean: pd.DataFrame, train: pd.DataFrame, column: str, rng: np.random.Generator
) -> pd.DataFrame:
    """The paper's dataset shift: N(6, 2^2) training standard deviations added to one column."""
    shift = train[column].std(ddof=0) * _paper_shift(rng, len(clean))
    return clean.assign(**{column: clean[column] + shift})


def _paper_shift(rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.normal(6, 2, size)


def _credit(scores: pd.DataFrame, right: np.ndarray) -> np.ndarray:
    """1 where the right column alone has the top score, 1/n if n share it, else 0."""
    if scores.columns.empty:
        return np.full(len(right), np.nan)
    top = scores.eq(scores.max(axis=1), axis=0).to_numpy()
    hit = top & (scores.columns.to_numpy(str) == right[:, None])
    return hit.sum(axis=1) / np.maximum(top.sum(axis=1), 1)
