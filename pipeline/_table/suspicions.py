"""Signs that a table would flatter or mislead the model."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from configs.errors import InputWarning, listing
from features.outliers import warn_of_far_values
from features.tables.grid import UNNAMED
from pipeline._study import Dataset

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|key|no|nr|uuid)\.?$|^id[\W_]|^row[\W_]?(names?|num(ber)?)?$|^#$)"
    r"|[a-z](ID|Id)$"
)
_FEWEST_ROWS = 10  # with fewer, any of these patterns could be chance
_SAMPLE_ROWS = 5_000
_REPEATS = 0.999  # a correlation with the target


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def only_names_rows(values: pd.Series) -> bool:
    """Text that hardly ever repeats, or whole numbers that never do under a name like "id"."""
    name = str(values.name)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return len(values.cat.categories) >= max(_FEWEST_ROWS, 0.9 * values.count())
    return (is_id_name(name) or name.startswith(UNNAMED)) and _distinct_integers(values)


def warn_of_columns(path: Path, inputs: pd.DataFrame, target: pd.Series) -> None:
    """Inputs that repeat the target or count the rows, and numbers that look like "missing"."""
    sample = np.flatnonzero(target.notna())
    sample = sample[:: len(sample) // _SAMPLE_ROWS + 1]
    for name, values in inputs.items():
        place = f"{path}, column {name!r}"
        if _repeats(values.iloc[sample], target.iloc[sample]):
            _warn(
                f"{place} all but repeats the target {target.name!r}, so the scores may be too "
                "good to be true. Unless it is known before the target is, give it to --ignore."
            )
        elif _counts_rows(values):
            _warn(
                f"{place} seems only to number the rows. If so, give it to --id; "
                "if it is their order in time, to --time."
            )
    warn_of_far_values(inputs)
    if target.dtype.kind == "f" and target.nunique() == 1:
        _warn(f"The target {target.name!r} has only 1 value, so there is nothing to learn.")


def warn_of_shared_rows(
    train: Dataset, test: Dataset, id_column: str | None, grouped: bool
) -> None:
    """Test rows that the model will have met in training."""
    test = test[test.labelled]
    if not len(test):
        return
    copies = np.isin(_fingerprints(test), _fingerprints(train)).sum()
    if copies > 0.05 * len(test):
        _warn(
            f"{copies:,} of the {len(test):,} test rows are exact copies of training rows. "
            "If they were entered twice, the scores are too good: remove the copies."
        )
    if id_column and not grouped:
        ids = pd.Series(test.ids)
        if len(shared := ids[ids.isin(train.ids) & (ids != "")].unique()):
            _warn(
                f"Training and test rows share the IDs {listing(shared[:3])} ({len(shared):,} in "
                f"all). If rows with one ID belong together, give --group {id_column!r}."
            )


def _fingerprints(rows: Dataset) -> np.ndarray:
    return pd.util.hash_pandas_object(rows.X, index=False).to_numpy() ^ pd.util.hash_array(rows.y)


def _distinct_integers(values: pd.Series) -> bool:
    if values.dtype.kind != "f" or len(values) < _FEWEST_ROWS:
        return False
    return bool((values == values.round()).all()) and values.is_unique


def _counts_rows(values: pd.Series) -> bool:
    """1, 2, 3 and so on: in any order, or in order with some deleted."""
    if not _distinct_integers(values):
        return False
    if values.max() - values.min() == len(values) - 1:
        return True
    return values.is_monotonic_increasing and values.diff().median() == 1


def _repeats(values: pd.Series, target: pd.Series) -> bool:
    """Whether the column is the target in other units, on another scale, or as text."""
    values, target = values.dropna(), target[values.notna()]
    distinct = values.nunique()
    if len(values) < _FEWEST_ROWS or distinct < 2 or target.nunique() < 2:
        return False
    if not pd.api.types.is_numeric_dtype(target):  # each value belongs to one class
        return 2 * distinct <= len(values) and target.groupby(values).nunique().max() == 1
    if isinstance(values.dtype, pd.CategoricalDtype):
        unexplained = (target - target.groupby(values).transform("mean")).var() / target.var()
        return 2 * distinct <= len(values) and 1 - unexplained > _REPEATS**2
    if abs(values.rank().corr(target.rank())) > _REPEATS:
        return True
    return values.dtype.kind == "f" and abs(values.corr(target)) > _REPEATS


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
