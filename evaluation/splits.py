"""Holding out rows: in folds, at random, by group or by time."""

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from models.folds import deal_folds


def cross_validation(rows: Dataset, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit and those held out, for at most `count` folds that keep groups whole."""
    folds = deal_folds(len(rows), count, rows.units, seed)
    return [(np.delete(np.arange(len(rows)), held), held) for held in folds]


def rank_units(
    rows: int, groups: np.ndarray | None, times: np.ndarray | None, seed: int
) -> np.ndarray:
    """A rank for each row, from 0. Rows of one rank stay together, and the highest are held out.

    Ranks follow time if there is one, with a group placed at its start. Otherwise they are random.
    """
    if groups is None and times is not None:
        return np.unique(times, return_inverse=True)[1]
    units = np.arange(rows) if groups is None else pd.factorize(groups)[0]
    if times is None:
        return np.random.default_rng(seed).permutation(units.max() + 1)[units]
    starts = pd.Series(times).groupby(units).min().to_numpy()
    return np.argsort(np.argsort(starts, kind="stable"))[units]


def highest(ranks: np.ndarray, share: float) -> np.ndarray:
    """Which rows to hold out: the nearest to this share that leaves a rank on each side."""
    distinct, counts = np.unique(ranks, return_counts=True)
    above = len(ranks) - np.cumsum(counts)[:-1]
    return ranks > distinct[np.abs(above - share * len(ranks)).argmin()]


def blocks(ranks: np.ndarray) -> np.ndarray:
    """About √rows runs of neighbouring times, for statistics that need independent units."""
    first_row = np.searchsorted(np.sort(ranks), ranks)
    return first_row // round(len(ranks) ** 0.5)
