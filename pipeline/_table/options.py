"""The options of `deepsplit tabular`."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline._options import Columns, StudyOptions


def _two_ends(given: Any) -> Any:
    if given is None:
        return None
    words = given if isinstance(given, list | tuple) else [given]
    ends = re.split(r"\s*[,\s]\s*", " ".join(map(str, words)).strip())
    if len(ends) != 2:
        raise ValueError("Give a floor and a ceiling, such as 0 100 or 0 none")
    return [None if end.casefold().lstrip("+-") in ("", "none", "inf") else end for end in ends]


class TableOptions(StudyOptions):
    """Forecast a column of a table, a number or a class, from its other columns, with an
    uncertainty for each source of input.

    Columns of free text, and of paths to photos or signals, become sources of their own. Rows
    without a target are forecast too. A column that names a person keeps that person's rows on one
    side of the split. The columns given to --id, --group, --time, --visit, --leave-out and --audit
    are not inputs, unless a sources file lists them.
    """

    data: Path | None = None
    """The table: CSV, TSV, Excel or Parquet."""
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
    time: Columns = ()
    """Test on the rows that are latest in this column, or in a date column and a time column."""
    bounds: Annotated[tuple[float | None, float | None] | None, BeforeValidator(_two_ends)] = None
    """The target's floor and ceiling, such as 0 100; none for an end that is open."""
    image_model: str | None = None
    """The pretrained encoder for photos: a Hugging Face id or a folder."""

    @property
    def has_sources_file(self) -> bool:
        return self.sources.casefold() not in ("auto", "each")

    @model_validator(mode="before")
    @classmethod
    def _demo_target(cls, given: dict[str, Any]) -> dict[str, Any]:
        is_demo = str(given.get("demo")).casefold() in ("true", "yes")
        return given | {"target": given.get("target") or "progression"} if is_demo else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.demo == (self.data is not None):
            raise ValueError("Give either --data FILE --target COLUMN, or --demo")
        if not self.target:
            raise ValueError("Give --target, the column to forecast")
        if self.folds and self.time:
            raise ValueError("--folds would train on later rows than it tests. Drop it or --time")
        if self.repeats > 1 and (self.time or self.test):
            raise ValueError("--repeats reshuffles folds, so it cannot go with --time or --test")
        if self.leave_out and (self.time or self.test):
            raise ValueError("--leave-out chooses the test rows, so drop --time and --test")
        if self.folds and self.test:
            raise ValueError("Give --folds or --test, not both")
        return self
