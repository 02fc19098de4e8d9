"""What a source of input consists of. Its values travel as one float32 array of raw features."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

UNSEEN = -1.0
"""The code of a category that training never met."""


class Column(BaseModel):
    """One raw feature. NaN marks a missing value, whatever the kind.

    A number is `value - origin`, a date is days since 1970-01-01 minus `origin`, and a category
    is its position in `categories`. `origin` is zero unless float32 would lose the detail.
    Before that, a far-out value met in training is replaced by its stand-in, or by NaN for None.
    A column that was `empty` in training taught the model nothing, so text in it reads as NaN.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    kind: Literal["number", "category", "date"] = "number"
    categories: tuple[str, ...] = ()
    origin: float = 0.0
    stand_ins: tuple[tuple[float, float | None], ...] = Field(
        default=(), exclude_if=lambda pairs: not pairs
    )
    empty: bool = Field(default=False, exclude_if=lambda empty: not empty)


class SourceLayout(BaseModel):
    """A modality or a cluster of columns. It is missing from a row where all of it is NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    columns: tuple[Column, ...]
    steps: int | None = None  # set for a sequence, whose columns are its channels

    @property
    def shape(self) -> tuple[int, ...]:
        width = len(self.columns)
        return (width,) if self.steps is None else (self.steps, width)
