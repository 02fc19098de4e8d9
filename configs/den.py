"""The settings of the divergent ensembles and their baselines, valued in `presets/den.yaml`."""

from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from configs.settings import (
    NonNegative,
    Section,
    Share,
    checked_preset,
    merged,
    read_preset,
    validated,
)

Track = Literal["table", "images", "conv"]
_TRACKS = get_args(Track)  # each is laid over those before it


class WarpSettings(Section):
    """Standard deviations of the random distortion of training images."""

    shift: Share = 0  # as a share of the side
    skew: Share = 0  # of each entry of a linear map, which turns, zooms and shears
    bend: Share = 0  # of each slow wave laid on top, as a share of the side


class DenNetworkSettings(Section):
    filters: tuple[PositiveInt, ...]  # of the convolutions that open the trunk; each halves a side
    trunk_units: tuple[PositiveInt, ...]
    branch_units: tuple[PositiveInt, ...]
    activation: Literal["relu", "silu", "gelu", "tanh"]
    masking: Share  # the share of the trunk's features that each branch never sees
    dropout: Share  # within each branch
    mc_dropout: Annotated[float, Field(gt=0, lt=1)]  # between that baseline's dense layers
    take_turns: bool  # one branch learns from each batch
    warp: Annotated[WarpSettings, BeforeValidator(lambda given: given or {})]  # None: no warps


class DenTrainingSettings(Section):
    """None stands for "chosen from the number of training rows"."""

    epochs: PositiveInt | None  # passes of each member over the rows
    updates: PositiveInt  # how many to aim for when choosing the epochs
    batch_size: PositiveInt | None
    learning_rate: PositiveFloat
    decay: Literal["none", "cosine"]
    weight_decay: NonNegative
    holdout: Share  # the share of rows that picks the epoch and calibrates
    regression_loss: Literal["nll", "mse"]


class DenSettings(Section):
    network: DenNetworkSettings
    training: DenTrainingSettings


def load_den_settings(
    preset: str, track: Track, overrides: Mapping[str, Any] | DenSettings | None = None
) -> DenSettings:
    """A preset's settings for a track, with `overrides` laid over them section by section."""
    if isinstance(overrides, DenSettings):
        return overrides
    tracks = read_preset("den")[checked_preset(preset)]
    layers = [tracks[name] for name in _TRACKS[: _TRACKS.index(track) + 1]]
    return validated(DenSettings, reduce(merged, [*layers, overrides or {}]))
