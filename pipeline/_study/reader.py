"""The first stage of the flow, and the only one that knows a table from a corpus of speech."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from configs.settings import Regime
from evaluation.outcome import Outcome
from pipeline._report import Report
from pipeline._run import Run


class Target(NamedTuple):
    name: str
    """As the report spells it."""
    y: np.ndarray
    """Floats, or labels as objects. NaN or None where unknown."""
    bounds: tuple[float, float] | None = None
    cutoff: float | None = None
    """The usual one for this score, if it has one."""
    whole_scores: bool | None = None
    """Whether the training targets were whole numbers, for a model with no screening rule."""


@dataclass
class Inputs:
    """What the model and its baselines see. Every table here has all of the reader's rows."""

    X: Any
    """A DataFrame, or a dict by source."""
    sources: Mapping[str, Any]
    """By name, each source's columns in `X`; only the names count where `features` makes them."""
    features: Any = None
    """A transformer from `X` to a dict by source, which is fitted anew in each split."""
    cluster: Callable[[Any], dict[str, Any]] | None = None
    """Finds a fold's own sources in its training rows, if `sources` were learnt too."""
    tables: dict[str, Any] = field(default_factory=dict)
    """By a baseline's name, what it sees instead of `X`, such as "covariates"."""
    baseline_features: Mapping[str, Any] = field(default_factory=dict)
    """By a baseline's name, a transformer from `X` to its table."""
    covariates: Sequence[str] = ()
    """Those of the reader's `facts` that are known anyway, besides age, sex and education."""
    unusable: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By the reason, a mask of the rows that cannot be trained on."""
    readable: tuple[str, ...] | None = None
    """The sources whose columns mean something to a person; None for all."""
    methods: str = ""
    """Sentences on the data and the features, for the methods paragraph."""
    libraries: tuple[str, ...] = ()
    """The packages that did the measuring, beyond those that every study uses."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Model settings that these sources call for. Those of --config win."""


class Reader(ABC):
    """The rows of a study, or the new rows of a saved model.

    Making one reads only what is quick to read, so that the flow can refuse bad roles or a bad
    split before `measure` does the slow work.
    """

    path: Path
    """What messages call the data."""
    ids: np.ndarray
    names: Sequence[str]
    """The columns that could name a person, a visit or a site."""
    noun = "row"
    """What the report calls one row."""
    inputs = ""
    """What it says the estimates are made from, such as "speech"."""
    people: np.ndarray | None = None
    """Whose each row is, where the layout itself says so."""
    id_column: str | None = None
    times: pd.Series | None = None
    """If the rows are a log, which is tested on its latest."""
    is_test: np.ndarray | None = None
    """The rows that the data itself sets apart for testing."""
    test_share: float | None = None
    """Where it sets none apart, the share to hold out; None to cross-validate."""
    forecasts_all = False
    """Rows without a target are forecast, even if they are not set apart for testing."""
    fewest_rows, fewest_people = 8, 8
    """That training takes."""
    regime: Regime = "few_rows"
    facts: pd.DataFrame | None = None
    """What describes the cohort, such as age; and `case`, a diagnosis as 1 or 0."""
    excluded: Mapping[str, Sequence[str]] = {}
    """By the reason, the IDs that never became rows."""
    familiar: np.ndarray | None = None
    """Of new rows, those that the reader can tell were in training, whatever their names."""
    trained_target = "mmse"
    """Of new rows, the name of the model's target."""

    @abstractmethod
    def column(self, name: str, flag: str, as_text: bool = False) -> pd.Series:
        """The column that `flag` names, as numbers, dates or text. Refuses an unknown name.

        Its name is as the data spells it, and its index is what messages call each row.
        """

    @abstractmethod
    def target(self, name: str, as_classes: bool | None) -> Target:
        """With `as_classes` None the cells decide. New rows may have no such column."""

    @abstractmethod
    def fingerprints(self, taken: Mapping[str, str]) -> pd.Series:
        """Digests of the content, indexed by position. Rows that share one are copies.

        A row may have none, or several. `taken` has the columns with a role, and their flags.
        """

    @abstractmethod
    def measure(self, run: Run, training: np.ndarray, taken: Mapping[str, str]) -> Inputs:
        """Chooses the sources by the `training` rows, a mask. For a saved model it is all False.

        It is called once for each target, and measures nothing twice.
        """

    def report(self, run: Run, target: str) -> Report:
        """A study's report, with its title and nothing else."""
        return Report(f"Forecasts of {target}", f"From {self.path.name}")

    def save(self, run: Run, outcome: Outcome) -> None:  # noqa: B027
        """Adds to model/, or beside it, whatever `predict` needs to read new rows alike."""

    def describe(self, run: Run, report: Report, outcome: Outcome) -> None:  # noqa: B027
        """Adds this kind of data's own files, notices and section of the report."""
