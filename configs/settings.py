"""The settings of the ensembles with sources. Their values are in `presets/`."""

from collections.abc import Mapping
from functools import cache, reduce
from importlib import resources
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from configs.errors import InputError, suggestion

PRESETS = ("default", "paper")
Regime = Literal["usual", "few_rows"]
Share = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
_Section = TypeVar("_Section", bound="Section")
_RENAMED = {"ramps": "bins", "hiding": "source_dropout", "lenience": "tolerance"}


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _by_current_names(cls, values: Any) -> Any:
        """Saved models and config files may give a setting under its former name."""
        if not isinstance(values, Mapping):
            return values
        return {_RENAMED.get(name, name): value for name, value in values.items()}


class NetworkSettings(Section):
    branch_units: tuple[PositiveInt, ...] | None  # the dense layers of each source
    hidden_units: PositiveInt | None  # instead, one layer shared out in proportion to source width
    lstm_units: PositiveInt
    sequence_units: tuple[PositiveInt, ...]  # the dense layers after an LSTM
    fusion_units: tuple[PositiveInt, ...]  # none: a linear mean, and no overall noise head
    activation: Literal["relu", "silu", "gelu", "tanh"]
    batch_norm: bool
    dropout: Share
    head_l2: NonNegative
    source_dropout: Share | None  # the share of training rows that lose sources; None: by size
    bins: Annotated[int, Field(ge=0)] | None  # of a piecewise-linear embedding; None: by size
    jitter: NonNegative  # the spread of noise on standardised columns in training


class TrainingSettings(Section):
    """None stands for "chosen from the number of training rows"."""

    epochs: PositiveInt | None
    rounds: PositiveInt | None  # at most; each is three times as long as the last
    batch_size: PositiveInt | None
    learning_rate: PositiveFloat
    decay: Literal["none", "cosine"]
    weight_decay: NonNegative
    beta2: Share
    averaging: Share
    beta: Annotated[float, Field(ge=0, le=1)] | None  # of beta-NLL; None: the paper's loss
    holdout: Share | None  # the share of rows that each member does not train on
    same_holdout: bool  # all members hold out the same rows
    stop_together: bool
    tolerance: NonNegative  # keep the last epoch within this many standard errors of the best
    checks: PositiveInt | None  # how often the held-out rows are scored; None: every epoch


class AnchoredSettings(Section):
    """Variances are in standardised units. A `noise_variance` of None is estimated."""

    hidden_units: PositiveInt
    noise_variance: PositiveFloat | None
    bias_variance: PositiveFloat
    epochs: PositiveInt | None
    batch_size: PositiveInt | None
    learning_rate: PositiveFloat
    decay: Annotated[float, Field(gt=0, le=1)] | None  # per 20 updates; None: cosine
    holdout: Share | None  # None: as under `training`
    pull_per_batch: bool  # divide the anchors' pull by the batch size, not by all rows


class Settings(Section):
    network: NetworkSettings
    training: TrainingSettings
    anchored: AnchoredSettings
    recalibrate: bool  # fit sigma's scale and tails to held-out errors
    pca: dict[str, PositiveInt]  # source name to number of components
    cross_fit_pca: bool  # give training rows the spread that new rows' scores will have
    linear: bool = False  # stack linear models, solved in closed form, with the network
    log_tails: bool = False  # read a column with a long tail on a logarithmic scale


def load_settings(
    preset: str = "default",
    regime: Regime = "usual",
    overrides: Mapping[str, Any] | Settings | None = None,
) -> Settings:
    """A preset's settings for a regime, with `overrides` laid over them section by section."""
    if isinstance(overrides, Settings):
        return overrides
    regimes = read_preset(checked_preset(preset))
    return validated(Settings, reduce(merged, [regimes["usual"], regimes[regime], overrides or {}]))


def checked_preset(preset: str) -> str:
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. {suggestion(preset, PRESETS)}")
    return preset


@cache
def read_preset(name: str) -> dict[str, Any]:
    return yaml.safe_load((resources.files("configs") / "presets" / f"{name}.yaml").read_text())


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(overrides, Mapping):
        raise InputError(f"Settings must map names to values, not be {overrides!r}.")
    result = dict(base)
    for key, value in overrides.items():
        nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if nested else value
    return result


def validated(kind: type[_Section], values: Mapping[str, Any]) -> _Section:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [_explain(kind, fault) for fault in error.errors()]
        raise InputError(" ".join(faults)) from None


def _explain(kind: Any, fault: Mapping[str, Any]) -> str:
    *sections, name = fault["loc"]
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        return f"Setting {place} is {fault['input']!r}: {fault['msg'].lower()}."
    for section in sections:
        kind = kind.model_fields[section].annotation
    return f"There is no setting {place}. {suggestion(name, kind.model_fields)}"
