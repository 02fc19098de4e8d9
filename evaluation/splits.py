"""Holding out rows: in folds, at random, by group or by time."""

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from models.folds import deal_folds


def cross_validation(rows: Dataset, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit and those held out, for at most `count` folds.

    Groups stay whole, and each fold gets its share of every class.
    """
    groups = None if rows.groups is None else rows.units
    strata = pd.factorize(strata)[0] if np.ptp(strata := rows.strata) else None
    folds = deal_folds(len(rows), count, groups, seed, strata)
    return [(np.delete(np.arange(len(rows)), held), held) for held in folds]


def leave_out(rows: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    """The same for each site. Someone who was seen at several is not trained on for any of them."""
    sites, units = pd.factorize(rows.sites, sort=True)[0], rows.units
    held = (np.flatnonzero(sites == site) for site in range(sites.max() + 1))
    return [(np.flatnonzero(~np.isin(units, units[each])), each) for each in held]


def blocked_validation(ranks: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits of rows in time that each hold out one unbroken fifth, for a network each.

    An ensemble takes the last splits, so the latest fifth comes second to last: even a single
    network then learns from the latest rows.
    """
    fifth = np.searchsorted(np.sort(ranks), ranks) * 5 // len(ranks)
    fifth = fifth if fifth.any() else ranks == ranks.max()
    *earlier, before, latest = np.unique(fifth)
    order = (*earlier, latest, before)
    return [(np.flatnonzero(fifth != held), np.flatnonzero(fifth == held)) for held in order]


def stratified(ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Random ranks, rearranged so that each class is spread evenly along them."""
    classes = pd.Series(labels).groupby(ranks).first()
    by_class = classes.groupby(classes)
    places = (by_class.cumcount() + 0.5) / by_class.transform("size")
    return np.argsort(np.argsort(places.to_numpy(), kind="stable"))[ranks]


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
