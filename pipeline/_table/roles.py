"""The columns of a table that are not inputs. They are saved with the model, for `predict`."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from configs.errors import InputError
from features.outliers import usable_targets
from features.tables.notation import Notation
from features.tables.reader import Table
from features.tables.times import read_times
from pipeline._study import Dataset
from pipeline._study.labels import read_target
from pipeline._study.saved import read_saved

FILE = "table.json"


class Roles(BaseModel):
    """Column names as the training table spells them, and how it wrote numbers and dates."""

    target: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | tuple[str, ...] | None = None
    audit: str | None = None
    notation: Notation | None = None

    @classmethod
    def saved_in(cls, model_folder: Path) -> Self:
        """No roles if the model was saved from Python."""
        return read_saved(model_folder / FILE, cls, cls())

    @property
    def times(self) -> tuple[str, ...]:
        return (self.time,) if isinstance(self.time, str) else self.time or ()

    def found_in(self, table: Table, *optional: str) -> Self:
        """Without those of the `optional` roles whose column this table lacks."""
        absent = [role for role in optional if (getattr(self, role) or "") not in table]
        return self.model_copy(update=dict.fromkeys(absent))

    def rows(self, table: Table, inputs: pd.DataFrame, as_classes: bool | None) -> Dataset:
        """The inputs with their IDs, targets and groups. With no ID, rows count from 0.

        With `as_classes` None, the target's own cells decide whether it holds classes.
        """
        groups = np.asarray(table[self.group].categories(), object) if self.group else None
        facts = _visits(table) if self.group else {}
        if self.time and all(name in table for name in self.times):
            facts["time"] = read_times(table, self.time)
        return Dataset(
            inputs,
            ids=table[self.id].text() if self.id else np.arange(len(table)),
            y=_read_target(table, self.target, as_classes) if self.target else None,
            groups=groups,
            audit=table[self.audit].categories() if self.audit else None,
            participants=groups,
            facts=pd.DataFrame(facts, table.rows),
        )


def _read_target(table: Table, name: str, as_classes: bool | None) -> np.ndarray:
    column, place = table[name], f"{table.path}, column {table[name].name!r}"
    y = column.numbers() if as_classes is False else read_target(column, bool(as_classes), place)
    if y.dtype == object:
        return y
    values = pd.Series(y, table.rows, name=column.name)
    check_range(values, table.path)
    return values.where(usable_targets(values)).to_numpy()


def _visits(table: Table) -> dict[str, pd.Series]:
    columns = {}
    for name in ("visit", "date"):
        if name in table:
            try:
                columns[name] = table[name].values()
            except InputError:  # such as "baseline" among numbers
                columns[name] = table[name].categories()
    return columns


def check_range(values: pd.Series, path: Path | str) -> None:
    """Refuses a number that the networks cannot hold."""
    if values.dtype.kind == "f" and (beyond := values.abs() > np.finfo(np.float32).max).any():
        row = beyond.idxmax()
        raise InputError(
            f"{path}, column {values.name!r}, row {row}: {values[row]:g} is too large for float32. "
            "Correct it, leave it empty, or use larger units."
        )
