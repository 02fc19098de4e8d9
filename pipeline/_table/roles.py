"""The columns of a table that are not inputs. They are saved with the model, for `predict`."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from configs.errors import InputError, listing
from features.tables.notation import Notation
from features.tables.reader import Table
from pipeline._study import Dataset

FILE = "table.json"


class Roles(BaseModel):
    """Column names as the training table spells them, and how it wrote numbers and dates."""

    target: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    audit: str | None = None
    notation: Notation | None = None

    @classmethod
    def saved_in(cls, model_folder: Path) -> Self:
        """No roles if the model was saved from Python."""
        path = model_folder / FILE
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError:
            raise InputError(
                f"{path} is damaged. Restore it from a copy, or train the model again."
            ) from None

    def found_in(self, table: Table, *optional: str) -> Self:
        """Without those of the `optional` roles whose column this table lacks."""
        absent = [role for role in optional if (getattr(self, role) or "") not in table]
        return self.model_copy(update=dict.fromkeys(absent))

    def rows(self, table: Table, inputs: pd.DataFrame) -> Dataset:
        """The inputs with their IDs, targets and groups. With no ID, rows count from 0."""
        return Dataset(
            inputs,
            ids=table[self.id].text() if self.id else np.arange(len(table)),
            y=read_target(table, self.target) if self.target else None,
            groups=np.asarray(table[self.group].categories(), object) if self.group else None,
            audit=table[self.audit].categories() if self.audit else None,
        )


def read_target(table: Table, name: str) -> pd.Series:
    """Numbers. A column of words is refused as a whole, and a stray word by its row."""
    column = table[name]
    try:
        values = column.numbers()
    except InputError:
        values = column.values()
        what = "dates" if values.dtype.kind == "M" else "text"
        raise InputError(
            f"{table.path}, column {column.name!r} holds {what}, such as "
            f"{listing(str(value)[:30] for value in values.dropna().unique()[:3])}, but the "
            "target must be a number. Choose another --target, or turn this one into numbers."
        ) from None
    check_range(values, table.path)
    return values


def check_range(values: pd.Series, path: Path | str) -> None:
    """Refuses a number that the networks cannot hold."""
    if values.dtype.kind == "f" and (beyond := values.abs() > np.finfo(np.float32).max).any():
        row = beyond.idxmax()
        raise InputError(
            f"{path}, column {values.name!r}, row {row}: {values[row]:g} is too large for float32. "
            "Correct it, leave it empty, or use larger units."
        )
