"""The base of every speech source, ours and a user's own."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from features.speech.recording import AbsentError, Need, Recording


class SpeechSource:
    """One way of measuring a recording. Give it a `name` and a `measure`; the rest is optional.

    Attributes:
        name: What forecasts call it.
        description: A sentence for the report.
        needs: Some of "words", "turns" and "audio". A source that needs audio alone is measured
            on the workers, where a recording has times but no words.
        version: Set it to have such a source's numbers cached, and change it when they would.
        is_usual: It is among the default sources wherever the material allows.
        is_readable: A clinician can read its columns.
        hears_pauses: With `voice="participant"`, `samples` keeps their own silences.
        is_per_person: It is one source, however many tasks a participant did.
        rank: Its place in the order of sources.
        options: The attributes that are saved with it, besides those ending in "_".
    """

    name: str = ""
    description: str = "A source of the user's own."
    needs: tuple[Need, ...] = ()
    version: object = None
    is_usual = is_readable = hears_pauses = is_per_person = False
    rank = 100
    options: tuple[str, ...] = ()

    columns_: list[str] | None = None
    shape_: list[int] | None = None

    def measure(self, recording: Recording) -> Any:
        """Values by name; or an array, (steps, channels) for a sequence; or None if missing.

        It sees one recording and learns nothing, so it runs once, outside any cross-validation.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a `measure` method.")

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, participants: np.ndarray) -> None:
        """Learn from the training recordings, into attributes that end in "_" and suit JSON."""
        arrays = [each for each in measured if isinstance(each, np.ndarray)]
        self.shape_ = list(arrays[0].shape) if arrays else None
        if not arrays:
            self.columns_ = list(_table(measured).dropna(axis="columns", how="all").columns)

    def transform(self, measured: Sequence[Any]) -> pd.DataFrame | np.ndarray:
        """A row for each measurement, all NaN for None."""
        if self.shape_ is None:
            table = _table(measured)
            return table if self.columns_ is None else table.reindex(columns=self.columns_)
        missing = np.full(self.shape_, np.nan)
        stacked = np.stack([missing if each is None else each for each in measured], dtype="f4")
        return stacked if stacked.ndim > 2 else pd.DataFrame(stacked).add_prefix(f"{self.name}_")

    def fit_transform(
        self, measured: Sequence[Any], y: np.ndarray | None, participants: np.ndarray
    ) -> pd.DataFrame | np.ndarray:
        """Override this where a training recording must not count towards its own norm."""
        self.fit(measured, y, participants)
        return self.transform(measured)

    def prepare(self, recordings: Sequence[Recording]) -> None:
        """Called before any measuring: raise `InputError` if the source cannot work."""

    def suits(self, recordings: Sequence[Recording]) -> bool:
        """Whether it is a default source for this material."""
        return self.is_usual and any(all(map(each.has, self.needs)) for each in recordings)

    def made_with(self) -> Mapping[str, str]:
        """The name and version of each library or model that decides its values."""
        return {}

    def cache_key(self, recording: Recording) -> list[Any] | None:
        """All that decides a measurement besides `version` and `made_with`; None for no cache."""
        if self.needs != ("audio",):
            return None
        recording.hears_pauses = self.hears_pauses
        return [recording.digest, recording.decoder, recording.rate, recording.heard]

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class TaskSource(NamedTuple):
    """A source as fitted to one task's recordings. The task is "" where there are none."""

    task: str
    source: SpeechSource

    @property
    def name(self) -> str:
        return f"{self.source.name}_{self.task}" if self.task else self.source.name


def measurement(source: SpeechSource, recording: Recording) -> Any:
    """What `source` makes of a recording, or None if that lacks what it needs."""
    recording.hears_pauses = source.hears_pauses
    try:
        found = source.measure(recording) if all(map(recording.has, source.needs)) else None
    except AbsentError:
        return None
    return pd.Series(found).rename(str) if type(found) is dict else found


def library_versions(*libraries: str) -> dict[str, str]:
    return {library: _version(library) for library in libraries}


@cache
def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:  # openSMILE may have been removed for its licence
        return "not installed"


def _table(measured: Sequence[Any]) -> pd.DataFrame:
    rows = {row: pd.Series(each) for row, each in enumerate(measured) if each is not None}
    return (
        pd.DataFrame(list(rows.values()), list(rows)).reindex(range(len(measured))).infer_objects()
    )
