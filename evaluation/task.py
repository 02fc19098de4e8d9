"""What a study forecasts, and how it is to be tested."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Task:
    target: str = "target"
    noun: str = "row"
    """What the report calls one row."""
    person: str = "group"
    """What it calls the owner of several rows: "participant" if that is a person."""
    inputs: str = ""
    """What the estimates are made from, such as "speech". Empty for a table."""
    libraries: tuple[str, ...] = ()
    """The packages that measured the inputs, beyond those that every study uses."""
    method: str = "deep_split"
    head: Literal["numbers", "classes"] = "numbers"
    classes: tuple[Any, ...] = ()
    sources: Any = "auto"
    cluster: Callable[[Any], dict[str, list[str]]] | None = None
    """Finds each fold's own sources in its training rows, if `sources` were learnt too."""
    features: Any = None
    """A transformer from X to a dict by source, fitted in each split."""
    baseline_features: Mapping[str, Any] = field(default_factory=dict)
    """By a baseline's name, a transformer from X to its table, fitted in each split."""
    bounds: tuple[float, float] | None = None
    cv: Any = None
    """Decides which training rows the networks hold out."""
    folds: int = 0
    """Cross-validate the training rows in this many folds."""
    repeats: int = 1
    """Shuffle them into folds this many times."""
    leave_out: str = ""
    """The column whose values, such as sites, are the folds."""
    split: str = ""
    """Sentences on how the rows were split."""
    exclusions: tuple[tuple[str, int], ...] = ()
    """Why rows that were found had no part in the study, and how many, in order."""
    withheld: int = 0
    """How many test rows are not scored, because training has their person or a copy."""
    covariates: tuple[str, ...] = ()
    """The columns of the rows' `facts` that are known of a person anyway, such as age."""
    history: bool = False
    """A person's earlier true scores are a source."""
    unified: bool = False
    """Also fit the unified deep ensemble, as a baseline."""
    ordered: bool = False
    """The rows are in order of time."""
    without: tuple[str, ...] = ()
    """Sources that are trained on, but hidden from every forecast."""
    seed: int = 0
    cutoff: float | None = None
    """The usual one for this target, if it has one."""
    whole_scores: bool | None = None
    """Whether the training targets were whole numbers, for a model saved with no screening rule."""
    readable: tuple[str, ...] | None = None
    """The sources whose columns mean something to a reader; None for all."""
    methods: str = ""
    """Sentences on the data and the features, for the methods paragraph."""

    def count(self, rows: Any) -> str:
        """Such as: 1 row; 2,000 recordings."""
        return f"{rows:,} {self.noun}{'s' * int(rows != 1)}"
