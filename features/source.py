"""The one protocol of every source of input, for speech and tables alike."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.errors import InputError


class Source:
    """One way of turning a row into numbers. Give it a `measure`; the rest is optional.

    `measure` looks at one row and learns nothing, so it runs once, outside any cross-validation,
    and may be cached or sent to a cluster. `fit` and `transform` learn from training rows alone,
    and what they learn is saved with the model.

    Args:
        columns: The columns of a table that it reads.

    Attributes:
        name: What forecasts call it. For a table, that is its key in `sources`.
        kind: The word for it in a sources file and a saved model, if it is in features/sources.
        description: A sentence for the report.
        version: Set it to have measurements cached, and change it when they would change.
        options: The attributes that are saved with it, besides those ending in "_".
        reads_files: Its cells are paths, and `measure` gets each as a `File` to `open`.
        is_wide: It has so many columns that the model should see its out-of-fold estimate instead.
        batch_size: The rows that `measure_batch` gets at a time.
    """

    name: str = ""
    kind: str = ""
    description: str = "A source of the user's own."
    version: object = None
    options: tuple[str, ...] = ()
    reads_files = is_wide = False
    batch_size = 256
    columns: Sequence[Any] = ()

    columns_: list[str] | None = None
    shape_: list[int] | None = None

    def __init__(self, columns: str | Sequence[Any] = ()) -> None:
        self.columns = [columns] if isinstance(columns, str) else list(columns)

    @classmethod
    def recognises(cls, cells: pd.Series, folder: Path) -> bool:
        """Whether a column's cells, as text, are of this kind. Paths start from `folder`."""
        return False

    def prepare(self, rows: Sequence[Any]) -> None:
        """Called before any measuring: raise `InputError` if the source cannot work."""

    def measure(self, row: Any) -> Any:
        """Values by name; or an array, (steps, channels) for a sequence; or None if missing.

        A table's row is a dict of the source's columns, with None for an empty cell.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a `measure` method.")

    def measure_batch(self, rows: Sequence[Any]) -> list[Any]:
        """Override this where several rows are measured faster together."""
        return [self.measure(row) for row in rows]

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray) -> None:
        """Learn from the training rows, into attributes that end in "_".

        They may hold arrays, or whatever suits JSON. `groups` says whose each row is.
        """
        arrays = [each for each in measured if isinstance(each, np.ndarray)]
        self.shape_ = list(arrays[0].shape) if arrays else None
        if not arrays:
            self.columns_ = list(_table(measured).dropna(axis="columns", how="all").columns)

    def transform(self, measured: Sequence[Any]) -> Any:
        """A table or an array with a row for each measurement, all NaN for None."""
        if self.shape_ is None:
            table = _table(measured)
            return table if self.columns_ is None else table.reindex(columns=self.columns_)
        missing = np.full(self.shape_, np.nan)
        stacked = np.stack([missing if each is None else each for each in measured], dtype="f4")
        return stacked if stacked.ndim > 2 else pd.DataFrame(stacked).add_prefix(f"{self.name}_")

    def fit_transform(
        self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray
    ) -> Any:
        """Override this where a training row must not count towards its own norm."""
        self.fit(measured, y, groups)
        return self.transform(measured)

    def save(self, arrays: dict[str, np.ndarray] | None = None) -> dict[str, Any]:
        """Its options and what it learnt, as JSON holds them. Given `arrays`, those go there."""
        state = {name: value for name, value in vars(self).items() if self._is_saved(name)}
        if arrays is not None:
            for name in [name for name, value in state.items() if _is_numbers(value)]:
                arrays[name] = state.pop(name)
        try:
            return dict(json.loads(json.dumps(state, default=lambda value: value.tolist())))
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"What the source {self.name!r} learnt cannot be saved. Keep its attributes that "
                "end in '_' to numbers, text, arrays, lists and dicts."
            ) from error

    def restore(self, state: Mapping[str, Any]) -> Self:
        """Takes back what `save` gave."""
        vars(self).update({name: value for name, value in state.items() if self._is_saved(name)})
        return self

    def made_with(self) -> Mapping[str, str]:
        """The name and version of each library or model that decides its values."""
        return {}

    def cache_key(self, row: Any) -> list[Any] | None:
        """All that decides a measurement besides `version` and `made_with`; None for no cache."""
        cells = [getattr(cell, "digest", None) or repr(cell) for cell in row.values()]
        return [cells, [repr(getattr(self, name)) for name in self.options]]

    def _is_saved(self, name: str) -> bool:
        return name in self.options or (name.endswith("_") and not name.startswith("_"))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.columns) or ''})"


def library_versions(*libraries: str) -> dict[str, str]:
    return {library: _version(library) for library in libraries}


@cache
def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:  # openSMILE may have been removed for its licence
        return "not installed"


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _table(measured: Sequence[Any]) -> pd.DataFrame:
    rows = {row: pd.Series(each) for row, each in enumerate(measured) if each is not None}
    first = next(iter(rows.values()), pd.Series())
    if rows and all(r.dtype.kind == "f" and r.index.equals(first.index) for r in rows.values()):
        # pandas would line up thousands of names for each row.
        table = pd.DataFrame(np.stack(list(rows.values())), list(rows), first.index)
    else:
        table = pd.DataFrame(list(rows.values()), list(rows))
    return table.reindex(range(len(measured))).infer_objects()
