"""The flags of `deepsplit monitor`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from pipeline._options import Columns, Options


class Arguments(Options):
    """Replay or continue a log with an earlier run's model: correct its estimates as the labels
    arrive, keep its intervals honest, and raise alarms on faulty columns.

    The rows are taken in the file's order. The target may be empty in any of them, or absent.
    """

    model: Path
    """A run folder of tabular, or a folder written by a regressor's save."""
    data: Path
    """The log: a table in time order."""
    label_delay: PositiveInt = Field(1, le=1_000_000)
    """How many rows later each label becomes known."""
    normal: Path | None = None
    """A table of normal running, in time order, to set the alarms; else the training rows do."""
    state: Path | None = None
    """A folder to continue from, if it exists, and to leave the state in."""
    level: float | None = Field(None, gt=0, lt=1)
    """The share of labels that the intervals are to hold; 0.9, or as in --state."""
    target: str | None = None
    """The column of labels; by default the one used in training, if present."""
    id: str | None = None
    """The column that names each row; by default the one used in training."""
    time: Columns = ()
    """The column of times, or a date column and a time column; by default as in training."""
    ignore_times: bool = False
    """Take the rows as they come, without checking their times."""
    missing: tuple[str, ...] = ()
    """A code that stands for a missing value, besides those of training. Repeat for several."""
    without: tuple[str, ...] = ()
    """Forecast as if this source were missing. Repeat for several."""
    set_aside: bool | Literal["auto", "all"] | None = None
    """Leave a row's suspect source out; with `all`, one in conflict or under alarm too. By
    default the model does as it was trained to."""
    export: bool = False
    """Also write monitor.tflite, which goes on from the end of the log on a device."""
