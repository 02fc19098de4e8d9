"""The options of `deepsplit tabular`."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from models.registry import find_methods
from pipeline._options import WORDS, StudyOptions, known_method


def _one_or_several(given: Any) -> Any:
    return given[0] if isinstance(given, list) and len(given) == 1 else given


def _two_ends(given: Any) -> Any:
    if given is None:
        return None
    words = given if isinstance(given, list | tuple) else [given]
    ends = re.split(r"\s*[,\s]\s*", " ".join(map(str, words)).strip())
    if len(ends) != 2:
        raise ValueError("Give a floor and a ceiling, such as 0 100 or 0 none")
    return [None if end.casefold().lstrip("+-") in ("", "none", "inf") else end for end in ends]


class Arguments(StudyOptions):
    """Forecast a column of a table, a number or a class, from its other columns, with an
    uncertainty for each source of input.

    Rows without a target are forecast too. The columns given to --id, --group, --time and --audit
    are not inputs, unless a sources file lists them.
    """

    data: Path | None = None
    """The table: CSV, TSV, Excel or Parquet."""
    target: str | None = None
    """The column to forecast."""
    demo: bool = False
    """Use scikit-learn's diabetes table instead of --data."""
    sources: str = "auto"
    """auto (clusters of correlated columns), each (a source for each column), or a YAML file."""
    threshold: float = Field(0.5, ge=0, le=1)
    """Where auto cuts the tree of columns, from 0 to 1. Higher gives fewer sources."""
    id: str | None = None
    """The column that names each row in predictions.csv."""
    ignore: tuple[str, ...] = ()
    """Leave this column out. Repeat for several."""
    categorical: tuple[str, ...] = ()
    """Read this column as categories, though it holds numbers. Repeat for several."""
    test: Path | None = None
    """Test on this table, and train on all of --data."""
    test_share: float = Field(0.2, gt=0, lt=1)
    """The share of rows held out for testing."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate in this many folds instead, and train the saved model on every row."""
    group: str | None = None
    """Rows with the same value in this column stay on one side of every split."""
    time: Annotated[str | tuple[str, ...] | None, BeforeValidator(_one_or_several), WORDS] = None
    """Test on the rows that are latest in this column, or in a date column and a time column."""
    bounds: Annotated[
        tuple[float | None, float | None] | None, BeforeValidator(_two_ends), WORDS
    ] = None
    """The target's floor and ceiling, such as 0 100; none for an end that is open."""
    method: Annotated[str, AfterValidator(known_method)] = Field(
        "deep_split", description=f"One of {', '.join(find_methods())}."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.demo == (self.data is not None):
            raise ValueError("Give either --data FILE --target COLUMN, or --demo")
        if self.data and self.target is None:
            raise ValueError("Give --target, the column to forecast")
        if self.folds and self.time:
            raise ValueError("--folds would train on later rows than it tests. Drop it or --time")
        if self.repeats > 1 and (self.time or self.test):
            raise ValueError("--repeats reshuffles folds, so it cannot go with --time or --test")
        if self.folds and self.test:
            raise ValueError("Give --folds or --test, not both")
        return self
