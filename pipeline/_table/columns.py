"""Reading a table's columns, and telling which of them would only mislead a model."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from configs.errors import InputError, suggestion, warn
from features.outliers import usable_targets
from features.people import is_id_name, is_serial_name, names_a_person
from features.tables.column import RawColumn
from features.tables.grid import UNNAMED
from features.tables.reader import Table
from pipeline._study.labels import read_target

_FEWEST_ROWS = 10  # with fewer, any of these patterns could be chance
_SAMPLE_ROWS = 5_000
_NEARLY_ONE = 0.999  # a correlation with the target


def target_of(column: RawColumn, as_classes: bool | None) -> np.ndarray:
    """With `as_classes` None, the cells decide whether it holds classes."""
    place = f"{column.file}, column {column.name!r}"
    y = column.numbers() if as_classes is False else read_target(column, bool(as_classes), place)
    if y.dtype == object:
        return y
    values = in_range(pd.Series(y, column.rows, name=column.name), column.file)
    return values.where(usable_targets(values)).to_numpy()


def values_of(column: RawColumn, as_text: bool) -> pd.Series:
    """A column that is no input may mix words with numbers, such as "baseline" among visits."""
    try:
        return column.categories() if as_text else column.values()
    except InputError:
        return column.categories()


def read_as(
    column: RawColumn, kind: str, categories: Collection[str] = (), year: int | None = None
) -> pd.Series:
    """As a "number", a "date", a "category" or "text", as it was in the training table."""
    if kind == "number":
        return in_range(column.numbers(), column.file)
    if kind == "text":  # where it is not just a word for missing
        return column.text().where(column.categories().notna())
    return column.dates(near=year) if kind == "date" else column.categories(categories)


def empty_column(rows: pd.Index, kind: str) -> pd.Series:
    kinds = {"number": "float64", "date": "datetime64[us]", "category": "category", "text": "str"}
    return pd.Series(np.nan, index=rows).astype(kinds[kind])


def absent_column(table: Table, name: str, needed: Collection[str], source: str) -> InputError:
    nearest = suggestion(name, sorted(set(table.names).difference(needed)))
    return InputError(
        f"{table.path} has no column {name!r}, which the model needs. "
        + (f"{nearest} " if nearest.endswith("?") else "")
        + "Add it, with empty cells if unknown"
        + (f", or give --without {source!r}." if source else ".")
    )


def kind_of(values: pd.Series) -> str:
    return {"f": "number", "M": "date"}.get(values.dtype.kind, "category")


def in_range(values: pd.Series, path: object) -> pd.Series:
    """Refuses a number that the networks cannot hold."""
    if values.dtype.kind == "f" and (beyond := values.abs() > np.finfo(np.float32).max).any():
        row = beyond.idxmax()
        raise InputError(
            f"{path}, column {values.name!r}, row {row}: {values[row]:g} is too large for float32. "
            "Correct it, leave it empty, or use larger units."
        )
    return values


def varies(values: pd.Series) -> bool:
    present = values.dropna()
    return len(present) > 0 and bool((present != present.iloc[0]).any())


def is_like_an_id(name: str) -> bool:
    return is_id_name(name) or names_a_person(name)


def only_names_rows(values: pd.Series) -> bool:
    """Text that hardly ever repeats, or whole numbers that never do under a name like "id"."""
    name = str(values.name)
    if kind_of(values) == "category":
        return values.nunique() >= max(_FEWEST_ROWS, 0.9 * values.count())
    is_a_label = is_like_an_id(name) or is_serial_name(name) or name.startswith(UNNAMED)
    return is_a_label and _distinct_integers(values)


def counts_rows(values: pd.Series) -> bool:
    """1, 2, 3 and so on: in any order, or in order with some deleted."""
    if not _distinct_integers(values):
        return False
    if values.max() - values.min() == len(values) - 1:
        return True
    return values.is_monotonic_increasing and values.diff().median() == 1


def copies_of_target(path: object, inputs: pd.DataFrame, target: pd.Series) -> list[str]:
    """The columns that are the target again. One that merely tracks it closely gets a warning."""
    sample = np.flatnonzero(target.notna())
    sample = sample[:: len(sample) // _SAMPLE_ROWS + 1]
    copies = []
    for name, column in inputs.iloc[sample].items():
        values, y = column.dropna(), target.iloc[sample][column.notna().to_numpy()]
        if len(values) < _FEWEST_ROWS or values.nunique() < 2 or y.nunique() < 2:
            continue
        values, y = values.reset_index(drop=True), y.reset_index(drop=True)
        if _is_recoding(values, y) or _is_rescaling(values, y):
            copies.append(str(name))
        elif _tracks(values, y):
            warn(
                f"{path}, column {name!r} all but repeats the target {target.name!r}. Unless it "
                "is known before the target is, give it to --ignore."
            )
    return copies


def _distinct_integers(values: pd.Series) -> bool:
    if values.dtype.kind != "f" or len(values) < _FEWEST_ROWS:
        return False
    return bool((values == values.round()).all()) and values.is_unique


def _is_recoding(values: pd.Series, y: pd.Series) -> bool:
    """One value for each class, or one name for each of a few numbers."""
    is_numeric = values.dtype.kind == y.dtype.kind == "f"
    if is_numeric or not 2 * y.nunique() == 2 * values.nunique() <= len(y):
        return False
    return bool(y.groupby(values).nunique().max() == 1)


def _is_rescaling(values: pd.Series, y: pd.Series) -> bool:
    """The same in other units, or as a logarithm, but for the rounding of each."""
    if not values.dtype.kind == y.dtype.kind == "f":
        return False
    for a, a_error in _scales(values.to_numpy()):
        for b, b_error in _scales(y.to_numpy()):
            if abs(np.corrcoef(a, b)[0, 1]) > _NEARLY_ONE:
                error = a_error + b_error * a.std() / b.std()
                line = np.polynomial.Polynomial.fit(b, a, 1, w=1 / error)
                if np.all(np.abs(a - line(b)) <= 2 * error):
                    return True
    return False


def _scales(values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The values and any logarithms, each with the error that writing them down may have made."""
    decimals = next((n for n in range(9) if np.array_equal(values, values.round(n))), 9)
    error = 0.5 * 10.0**-decimals + 5e-7 * np.abs(values)
    return [(values, error), *([(np.log(values), error / values)] if values.min() > 0 else [])]


def _tracks(values: pd.Series, y: pd.Series) -> bool:
    is_coarse = 2 * values.nunique() <= len(values)
    if y.dtype.kind != "f":  # each value belongs to one class
        return is_coarse and y.groupby(values).nunique().max() == 1
    if kind_of(values) == "category":
        unexplained = (y - y.groupby(values).transform("mean")).var() / y.var()
        return is_coarse and 1 - unexplained > _NEARLY_ONE**2
    return abs(values.rank().corr(y.rank())) > _NEARLY_ONE
