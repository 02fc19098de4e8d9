"""What a source of input consists of. Its values travel as one float32 array of raw features."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

FEWEST_PEOPLE = 5
"""A saved model holds no word, category or value that fewer training people share."""

POOLED = "(other)"
"""The category that stands for all the rare ones."""

UNSEEN = -1.0
"""The code of a category that training never met, in a column with no pooled one."""


def _saved_if_set(default: Any) -> Any:
    return Field(default=default, exclude_if=lambda value: value == default)


class Column(BaseModel):
    """One raw feature. NaN marks a missing value, whatever the kind.

    A number is `value - origin`, a date is days since 1970-01-01 minus `origin`, and a category
    is its position in `categories`.

    Attributes:
        origin: Zero, unless float32 would lose the column's detail.
        pooled: The last category stands for every one that is not listed.
        stand_ins: Far-out codes met in training, each with what replaces it; None is missing.
        wild: Ranges around the lone far-out values of training. A value in one is missing.
        empty: It had no value in training, so text in it reads as missing.
        year: A year of two digits is read as the one nearest to this.
        is_input: False if it serves novelty alone, and the estimate must not depend on it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    kind: Literal["number", "category", "date"] = "number"
    categories: tuple[str, ...] = ()
    origin: float = 0.0
    pooled: bool = _saved_if_set(False)
    stand_ins: tuple[tuple[float, float | None], ...] = _saved_if_set(())
    wild: tuple[tuple[float, float], ...] = _saved_if_set(())
    empty: bool = _saved_if_set(False)
    year: int = _saved_if_set(2019)
    is_input: bool = _saved_if_set(True)


class SourceLayout(BaseModel):
    """A modality or a cluster of columns. It is missing from a row where all of it is NaN.

    Attributes:
        steps: Set for a sequence, whose columns are its channels.
        reads: The table's columns that a `Source` measures, to give `columns`. Plain columns are
            their own features, and have none.
        kind: That source's kind, or "" if it is a user's own.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    columns: tuple[Column, ...]
    steps: int | None = None
    reads: tuple[str, ...] = _saved_if_set(())
    kind: str = _saved_if_set("")

    @property
    def shape(self) -> tuple[int, ...]:
        width = len(self.columns)
        return (width,) if self.steps is None else (self.steps, width)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that a table must have for it."""
        return self.reads or tuple(column.name for column in self.columns)
