"""Rows that must share a side of every split, and signs that a column names such rows."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_FEWEST_PEOPLE, _MANY_PEOPLE = 8, 25
_FEWEST_PAIRS = 20
_MOST_CLASSES = 100
_SAME, _NEARLY_SAME = 0.01, 0.1  # of the trait's variance, within a value's rows
_SMOOTH = 0.6  # of the same, between neighbouring values; 2 is usual for people


def join_groups(rows: int, *keys: pd.Series) -> np.ndarray | None:
    """A number for each row, shared by rows that any key links; None if no two are linked.

    Each key is indexed by the rows' positions, and a missing value links nothing.
    """
    links = [
        key.index.to_series().groupby(key.to_numpy(), sort=False).transform("first")
        for key in (key.dropna() for key in keys)
    ]
    if not any((link != link.index).any() for link in links):
        return None
    pairs = pd.concat(link for link in links if len(link))
    graph = coo_array((np.ones(len(pairs)), (pairs.index, pairs)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]


def is_constant_within(trait: pd.Series, column: pd.Series, nearly: bool = False) -> bool:
    """Whether a trait, such as age, stays the same within a column's values, as in a person's rows.

    A trait that is a smooth function of a number does too, so that does not count. `nearly` lets
    people age between visits. It takes many values, since a few kinds, such as titles, have a sex.
    """
    known = trait.notna().to_numpy() & column.notna().to_numpy()
    trait, column = trait[known], column[known]
    codes = pd.factorize(column, sort=True)[0]
    counts = np.bincount(codes)
    is_repeated = counts > 1
    fewest, spread_within = (_MANY_PEOPLE, _NEARLY_SAME) if nearly else (_FEWEST_PEOPLE, _SAME)
    if is_repeated.sum() < fewest or 2 * counts[is_repeated].sum() < len(codes):
        return False
    is_number, pairs = trait.dtype.kind == "f", len(codes) - len(counts)
    values = trait.to_numpy() if is_number else pd.factorize(trait)[0]
    # A trait that is nearly always the same would agree by chance.
    differing = np.mean(values != pd.Series(values).mode()[0])
    if pairs < _FEWEST_PAIRS or differing * pairs < _FEWEST_PAIRS / 4:
        return False
    if not is_number:  # as indicators, of the commonest few
        values = values[:, None] == np.argsort(-np.bincount(values))[:_MOST_CLASSES]
    table = pd.DataFrame(values, dtype=float)
    means, spread = table.groupby(codes).mean().to_numpy(), table.var().sum()
    if np.sum((table.to_numpy() - means[codes]) ** 2) / pairs > spread_within * spread:
        return False
    is_smooth = np.mean(np.sum(np.diff(means, axis=0) ** 2, axis=1)) < _SMOOTH * spread
    if column.dtype.kind not in "iufM" or not is_smooth:
        return True
    # People are often numbered class by class, and then listed one after another.
    return not is_number and int(np.count_nonzero(np.diff(codes))) < len(counts)
