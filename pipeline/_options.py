"""The options that commands share. A command's `Arguments` inherits the groups that it needs.

Each field is a flag and a key of config.yaml, and the string under it is its help.
"""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from configs.errors import suggestion

_MOST_MEMBERS = 200
_MOST_EPOCHS = 1_000_000
_MOST_JOBS = 1024
_MOST_REPEATS = 100

Columns = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given or ()),
    PlainSerializer(lambda names: list(names) if names[1:] else next(iter(names), None)),
]
"""Names of which there is usually one, which a file then gives without brackets."""


def known_method(name: str, family: str = "sources") -> str:
    """A method's name, checked against the registry as it stands when the command is given."""
    from models.registry import find_methods

    if name not in (methods := find_methods(family)):
        raise ValueError(f"There is no such method. {suggestion(name, methods)}")
    return name


class Options(BaseModel):
    """What every command takes."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    in_place: ClassVar[bool] = False
    """The command writes its own files straight into --out, which is then no run folder."""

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
    set_aside: bool | Literal["auto", "all"] | None = None
    """Leave every suspect source out of its row's forecast; with `all`, one in conflict too. The
    default, `auto`, leaves out a suspect that is far stranger than the row's other sources. A saved
    model does as it was trained to."""
    missing: tuple[str, ...] = ()
    """A code that stands for a missing value in a table, such as -200. Repeat for several."""
    explain: bool = True
    """Work out what each source contributed to each estimate."""
    cutoff: float | None = None
    """For a number: give each row's chance of lying beyond this. 24 for MMSE."""
    cases: Literal["below", "above"] | None = None
    """Which side of --cutoff the cases lie on; below, unless the data show otherwise."""
    positive: str | None = None
    """For classes: the label of the cases."""
    prevalence: float | None = Field(None, gt=0, lt=1)
    """Give predictive values for a population with this share of cases, from 0 to 1."""
    defer_width: PositiveFloat | None = None
    """Mark for a person the rows whose 90% interval is wider than this, or set larger."""
    defer_share: float | None = Field(None, ge=0, le=1)
    """Mark for a person this share of the rows, from 0 to 1, least certain first."""

    skip_bad: bool = False
    """Go on without any recording, transcript, photo or signal file that cannot be read."""
    cache: Path | None = None
    """Keep the measures of such files in this folder; feature-cache beside --out by default."""

    @model_validator(mode="after")
    def _one_way_to_defer(self) -> Self:
        if self.defer_width is not None and self.defer_share is not None:
            raise ValueError("Give --defer-width or --defer-share, not both")
        return self


class StudyOptions(Training, Parallel, Forecasting):
    """For commands that fit a model to a user's own rows, and score it."""

    target: Columns = ()
    """The column to forecast. Repeat it for a study of each of several."""
    classes: bool = False
    """The target holds classes, though they are written as numbers."""
    group: str | None = None
    """Rows with the same value in this column stay on one side of every split. By default it is
    the column that names a person. Give `none` if the rows are independent."""
    visit: str | None = None
    """The column that orders a person's rows in time. It does not change the split."""
    history: bool = False
    """A person's true scores at earlier visits are known, and are a source called history."""
    leave_out: str | None = None
    """Test on each value of this column in turn, such as each site, and train on the others."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate in this many folds, and train the saved model on every row."""
    repeats: PositiveInt = Field(1, le=_MOST_REPEATS)
    """Cross-validate this many times, with the folds shuffled anew."""
    sensitivity: float | None = Field(None, gt=0, le=1)
    """Set the screening threshold to find this share of the cases, such as 0.9. By default it
    balances sensitivity and specificity."""
    unified: bool = False
    """Also fit a unified deep ensemble to compare with, as the paper preset always does."""
    audit: str | None = None
    """Check for bias between the groups in this column, such as sex."""
    method: Annotated[str, AfterValidator(known_method)] = "deep_split"
    """The model: deep_split, or the paper's baseline deep_ensemble, anchored, depc or aepc."""
    text_model: str | None = None
    """A pretrained sentence encoder for the text: a Hugging Face id or a folder."""
    latency: bool = True
    """Convert the model for LiteRT, which takes a few seconds, and time it for the report."""

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.leave_out and (self.folds or self.repeats > 1):
            raise ValueError("--leave-out makes its own folds, so drop --folds and --repeats")
        if isinstance(self.target, tuple) and len(set(self.target)) < len(self.target):
            raise ValueError("Give each --target once")
        return self


class PredictOptions(Parallel, Forecasting):
    """Apply an earlier run's model to new rows or recordings.

    No target is needed. Where there is one, the forecasts are scored against it.
    """

    model: Path
    """A run folder of tabular or adress, or a folder written by an estimator's save."""
    data: Path
    """A table; or, for a speech model, a folder of recordings, one recording or a manifest."""
    id: str | None = None
    """A table's column that names each row; by default the one used in training."""
    target: str | None = None
    """The column to score against; by default the one used in training, if present."""
    labels: Path | None = None
    """For recordings: a table of their IDs and scores."""
    speaker: str | None = None
    """Who the participant is: a name in the transcripts, or first, second, left, right, most or
    all. By default it is as in training."""
    language: str | None = None
    """The language of the transcripts, such as pt; by default as in training."""
    add: tuple[str, ...] = ()
    """NAME=FILE: the table of a source that was added in training. Repeat for several."""
    transcripts: Path | None = None
    """Where a model that transcribes keeps the texts; by default beside the run folder."""
