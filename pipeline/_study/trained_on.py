"""Who and what a model was trained on, so that `predict` does not score them again.

The file lies beside model/, never in it, since a hash of a short name can be guessed.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from configs.errors import listing, warn
from evaluation.dataset import Dataset
from features.cache import CacheEntry
from features.names import fold
from pipeline._run.migrations import old_trained_on
from pipeline._study.reader import Reader
from pipeline._study.roles import Roles

FILE = "trained_on.npz"


def save_trained_on(
    run_folder: Path, reader: Reader, roles: Roles, rows: np.ndarray, marks: pd.Series
) -> None:
    """Adds the rows at these positions to any that are there. `marks` are the fingerprints."""
    names = _names(reader, roles)
    if reader.people is None and reader.inputs:  # a later manifest may name them as participants
        names = pd.concat([names, pd.Series(reader.ids)])
    entry = CacheEntry(run_folder / FILE)
    earlier = entry.read()
    hashes = {
        kind: np.union1d(_hashes(values[values.index.isin(rows)]), earlier.get(kind, _hashes([])))
        for kind, values in (("names", names), ("fingerprints", marks))
    }
    if any(map(len, hashes.values())):
        entry.write(hashes)


def withhold_scores(model_folder: Path, reader: Reader, roles: Roles, rows: Dataset) -> None:
    """Takes the target from rows that the model has met, or whose person it has."""
    names, marks = _names(reader, roles), reader.fingerprints({})
    stored = CacheEntry(model_folder.absolute().parent / FILE).read()
    is_met = np.zeros(len(rows), bool) if reader.familiar is None else reader.familiar.copy()
    for kind, values in (("names", names), ("fingerprints", marks)):
        met = np.isin(_hashes(values), stored.get(kind, ()))
        is_met[values.index[met | old_trained_on(model_folder, kind, values)]] = True
    is_scored = is_met & rows.labelled
    rows.withhold(is_met)
    if is_scored.any():
        warn(
            f"The model was trained on {is_scored.sum():,} of these {reader.noun}s, or on others "
            f"of the same people, such as {listing(rows.ids[is_scored][:3])}. They are forecast "
            "but not scored, since that would flatter it. If they are other people, give them "
            "other IDs."
        )


def _names(reader: Reader, roles: Roles) -> pd.Series:
    """The person and the group of each row, by its position. A log's later rows have none."""
    columns = [reader.column(name, "", True) for name in (roles.person, roles.group) if name]
    columns += [] if reader.people is None else [reader.people]
    named = [pd.Series(np.asarray(column, object)) for column in columns if reader.times is None]
    return pd.concat(named).dropna() if named else pd.Series([], dtype=object)


def _hashes(values: pd.Series | list[str]) -> np.ndarray:
    codes, distinct = pd.factorize(np.asarray(values, object))
    names = [fold(value).lstrip("0") for value in distinct]  # a spreadsheet turns 007 into 7
    return pd.util.hash_array(np.array(names, object))[codes]
