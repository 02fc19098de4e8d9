"""The options that commands share. A command's `Arguments` inherits the groups that it needs.

Each field is a flag and a key of config.yaml, and the string under it is its help.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

_MOST_MEMBERS = 200
_MOST_EPOCHS = 1_000_000
_MOST_JOBS = 1024


class Options(BaseModel):
    """What every command takes."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    out: Path | None = None
    """The run folder to write; runs/COMMAND by default."""
    config: Path | None = None
    """Take options and settings from this YAML file, such as a run's config.yaml. Flags win."""
    quiet: bool = False
    """Show no progress."""


class Training(Options):
    """For commands that fit models."""

    preset: Literal["default", "paper"] = "default"
    """Our best settings, or the published ones."""
    members: PositiveInt = Field(5, le=_MOST_MEMBERS)
    """Networks in the ensemble."""
    epochs: PositiveInt | None = Field(None, le=_MOST_EPOCHS)
    """Passes over the training rows; chosen by the preset if left out."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed gives the same results."""


class Parallel(Options):
    """For commands whose work divides into tasks."""

    jobs: PositiveInt | None = Field(None, le=_MOST_JOBS)
    """Tasks to run at once; one for each core by default."""
    cluster: str | None = None
    """Send the tasks, and their data, to the Dask scheduler at this address."""


class Forecasting(Options):
    """For commands that write forecasts for a user's own rows."""

    without: tuple[str, ...] = ()
    """Forecast as if this source were missing. Repeat for several."""
    set_aside: bool = False
    """Leave a row's suspect source out of its forecast."""
    defer_width: PositiveFloat | None = None
    """Mark for a person the rows whose 90% interval is wider than this, in the target's units."""
    defer_share: float | None = Field(None, ge=0, le=1)
    """Mark for a person this share of the rows, from 0 to 1, widest intervals first."""

    @model_validator(mode="after")
    def _one_way_to_defer(self) -> Self:
        if self.defer_width is not None and self.defer_share is not None:
            raise ValueError("Give --defer-width or --defer-share, not both")
        return self


class StudyOptions(Training, Parallel, Forecasting):
    """For commands that fit a model to a user's own rows, and score it."""

    audit: str | None = None
    """Check for bias between the groups in this column, such as sex."""
    latency: bool = True
    """Time the model as a TFLite file for the report, which takes a second or two."""
