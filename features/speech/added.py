"""A user's own table of ids and columns, as one more source."""

import re
from collections.abc import Collection, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.layout import FEWEST_PEOPLE
from features.names import fold
from features.people import names_a_person
from features.speech.corpora.corpus import id_key
from features.speech.corpora.labels import id_column, usual_name
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.tables.reader import read_table

Given: TypeAlias = pd.DataFrame | str | PathLike[str]

_NAME = re.compile(r"[^\W\d_][\w-]{0,39}")
_NOT_FEATURES = ("mmse", "diagnosis", "split", "audio", "transcript", "segmentation")


class AddedTable(SpeechSource):
    """Its ids are recordings', or participants'. Its labels and `taken` columns are left out."""

    description = "A table given with --add."
    rank, is_readable = 30, True
    uses_audio = False
    options = ("is_per_person", "missing")

    def __init__(
        self,
        name: str,
        table: Given | None = None,
        missing: Sequence[str] = (),
        taken: Collection[str] = (),
    ) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a source. Use letters, digits and underscores.")
        self.name, self.given, self.missing, self.taken = name, table, list(missing), taken
        self.left_out: list[str] = []
        self._rows: dict[str, dict[str, Any]] = {}

    def reading(self, table: Given | None) -> "AddedTable":
        """The same source on another table, or on its own if none is given."""
        source = copy(self)
        source.given = self.given if table is None else table
        return source

    def prepare(self, recordings: Sequence[Recording]) -> None:
        if self.given is None:
            return
        ids = {id_key(each.id) for each in recordings}
        people = {id_key(each.participant) for each in recordings}
        place = (
            f"The table for {self.name!r}" if isinstance(self.given, pd.DataFrame) else self.given
        )
        table = self._read(ids | people)
        keys = table.index.map(id_key)
        if keys.duplicated().any():
            twice = table.index[keys.duplicated()][0]
            raise InputError(f"{place} has the id {twice!r} twice. Keep one row for each.")
        self.is_per_person = bool(keys.isin(people).sum() > keys.isin(ids).sum())
        wanted = people if self.is_per_person else ids
        if 2 * keys.isin(wanted).sum() < min(len(keys), len(wanted)):
            raise InputError(
                f"{place} has ids such as {table.index[~keys.isin(wanted)][0]!r}, but the "
                f"recordings have ids such as {recordings[0].id!r}, and {keys.isin(wanted).sum()} "
                "match. Give it an 'id' column that holds the recordings' or the participants' ids."
            )
        labels = {*_NOT_FEATURES, *(fold(usual_name(name)) for name in self.taken)}
        self.left_out = [
            name
            for name in table
            if fold(usual_name(name)) in labels or names_a_person(name)
            if name not in (self.columns_ or ())  # a saved model keeps what it was trained on
        ]
        if len(self.left_out) == table.shape[1]:
            raise InputError(f"{place} has no column besides ids and labels. Add the measures.")
        self._rows = table.drop(columns=self.left_out).set_axis(keys).to_dict("index")

    def measure(self, recording: Recording) -> dict[str, Any] | None:
        return self._rows.get(id_key(recording.participant if self.is_per_person else recording.id))

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray) -> None:
        """Leaves out a column of text, such as names or remarks, of which people share nothing."""
        super().fit(measured, y, groups)
        table = pd.DataFrame(self.transform(measured))
        self.columns_ = [
            name
            for name, values in table.items()
            if values.dtype.kind != "O"
            or pd.Series(groups).groupby(values).nunique().max() >= FEWEST_PEOPLE
        ]

    def _read(self, keys: set[str]) -> pd.DataFrame:
        if isinstance(self.given, pd.DataFrame):
            table = self.given.rename(columns=str)
            return (table.set_index("id") if "id" in table else table).rename(index=str)
        read = read_table(Path(self.given or ""), missing=self.missing)
        ids = id_column(read, keys)
        ids = read[read.names[0]].text() if ids is None else ids
        columns = {name: read[name].values() for name in read.names if name != ids.name}
        return pd.DataFrame(columns, ids.index).set_axis(ids.to_numpy())
