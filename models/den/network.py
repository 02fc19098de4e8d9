"""Builds a divergent ensemble, and its baselines, as functional Keras models."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import keras
from keras import initializers, layers, ops

from configs.den import DenNetworkSettings, DenSettings, Track, WarpSettings, load_den_settings
from configs.errors import InputError
from models.den.image_layers import PatchConv2D, RandomWarp
from models.den.layers import (
    HashedDropout,
    MeanAndNoise,
    MemberMasks,
    MemberViews,
    TakeTurns,
)
from models.layers import MemberDense, RowsFirst, Seeds, Tensor
from models.regressors.checks import MAX_MEMBERS, checked_count

Trunk: TypeAlias = str | keras.Model

_KERNEL = 4
_SMALLEST_WARPED = 8  # pixels a side


def build_den(
    input_shape: Sequence[int],
    n_classes: int | None = None,
    n_members: int = 5,
    *,
    trunk: Trunk = "dense",
    preset: str = "default",
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> keras.Model:
    """A divergent ensemble: one shared trunk, then independent branches on a member axis.

    Compile it with `BranchCrossentropy` for classes, and `BranchNLL` or `BranchMSE` for numbers.
    Give it inputs, and numeric targets, of about unit size.

    Args:
        input_shape: Without the rows: (columns,), (height, width) or (height, width, channels).
        n_classes: How many classes there are, or None to predict a number.
        n_members: How many branches there are.
        trunk: "dense", "conv", or a Keras model with one input and one output, which is used
            (and so trained) as it is.
        preset: "default" or "paper".
        settings: Laid over the preset, such as `{"network": {"branch_units": [64]}}`.
        seed: Fixes the starting weights, the dropout and the augmentation.

    Returns:
        A model giving (rows, members, classes) logits, or (rows, members, 2): each branch's mean
        and noise, a standard deviation. Its layer "features" holds the trunk's output.
    """
    if not (
        isinstance(input_shape, Sequence)
        and 1 <= len(input_shape) <= 3
        and all(isinstance(size, Integral) and size > 0 for size in input_shape)
    ):
        raise InputError(
            f"input_shape is {input_shape!r}. Give (columns,), (height, width) or "
            "(height, width, channels)."
        )
    if n_classes is not None and not (isinstance(n_classes, Integral) and n_classes >= 2):
        raise InputError(f"n_classes must be at least 2, or None for a number, not {n_classes!r}.")
    checked_count("n_members", n_members, MAX_MEMBERS)
    network = settings_for(input_shape, n_classes, trunk, preset, settings).network
    return build_divergent(input_shape, n_classes, n_members, network, trunk, Seeds(seed))


def settings_for(
    shape: Sequence[int],
    n_classes: int | None,
    trunk: Trunk,
    preset: str,
    overrides: Mapping[str, Any] | DenSettings | None,
) -> DenSettings:
    """The preset's settings for this kind of input, target and trunk."""
    if not isinstance(trunk, keras.Model) and trunk not in ("dense", "conv"):
        raise InputError(f"trunk must be 'dense', 'conv' or a Keras model, not {trunk!r}.")
    track: Track = "table" if len(shape) == 1 else "images"
    settings = load_den_settings(preset, "conv" if trunk == "conv" else track, overrides)
    if settings.network.filters and len(shape) == 1:
        raise InputError(
            f"A convolutional trunk needs images, but each row has the shape {tuple(shape)}. "
            "Reshape the rows to (height, width), or use trunk='dense'."
        )
    if n_classes is None:
        # A number, such as a position or an area, may change when its image is warped.
        unwarped = settings.network.model_copy(update={"warp": WarpSettings()})
        return settings.model_copy(update={"network": unwarped})
    return settings


def build_divergent(
    shape: Sequence[int],
    n_classes: int | None,
    n_members: int,
    settings: DenNetworkSettings,
    trunk: Trunk,
    seeds: Seeds,
) -> keras.Model:
    """With one member there is nothing to diverge from, and this is a plain network."""
    inputs = keras.Input(tuple(shape), name="inputs")
    hidden = _stem(inputs, settings, trunk, seeds)
    for depth, units in enumerate(_trunk_units(settings, trunk)):
        hidden = _dense(units, settings.activation, seeds, f"trunk_{depth}")(hidden)
    hidden = layers.Identity(name="features")(hidden)
    if settings.masking and n_members > 1:
        hidden = MemberViews(settings.masking, n_members, name="views")(hidden)
    for depth, units in enumerate(settings.branch_units):
        name = f"branch_{depth}"
        hidden = MemberDense(units, n_members, settings.activation, seed=seeds(), name=name)(hidden)
        if settings.dropout:
            hidden = HashedDropout(settings.dropout, seed=seeds(), name=f"{name}_dropout")(hidden)
    hidden = MemberDense(n_classes or 2, n_members, seed=seeds(), name="head")(hidden)
    if settings.take_turns and n_members > 1:
        hidden = TakeTurns(name="turns")(hidden)
    return _finish(inputs, hidden, n_classes)


def build_mc_dropout(
    shape: Sequence[int],
    n_classes: int | None,
    settings: DenNetworkSettings,
    trunk: Trunk,
    seeds: Seeds,
) -> keras.Model:
    """One plain network with dropout between its dense layers, to pass to `fix_masks`."""

    def dense(units: int, activation: str | None, name: str, hidden: Tensor) -> Tensor:
        if name != "trunk_0":
            hidden = HashedDropout(settings.mc_dropout, seed=seeds(), name=f"{name}_drop")(hidden)
        return _dense(units, activation, seeds, name)(hidden)

    inputs = keras.Input(tuple(shape), name="inputs")
    hidden = _stem(inputs, settings, trunk, seeds)
    for depth, units in enumerate(_trunk_units(settings, trunk)):
        hidden = dense(units, settings.activation, f"trunk_{depth}", hidden)
    hidden = layers.Identity(name="features")(hidden)
    for depth, units in enumerate(settings.branch_units):
        hidden = dense(units, settings.activation, f"branch_{depth}", hidden)
    outputs = n_classes or 2
    hidden = dense(outputs, None, "head", hidden)
    return _finish(inputs, ops.reshape(hidden, (1, -1, outputs)), n_classes)


def fix_masks(network: keras.Model, n_members: int, seeds: Seeds) -> keras.Model:
    """A trained `build_mc_dropout` network with one fixed draw of its dropout for each member."""
    hidden = inputs = keras.Input(network.input.shape[1:], name="inputs")
    for layer in network.layers[1:]:
        if isinstance(layer, HashedDropout):
            hidden = MemberMasks(layer.rate, n_members, seed=seeds(), name=layer.name)(hidden)
        elif isinstance(layer, keras.Model):
            hidden = layer(hidden)
        else:  # a copy, because Keras reports a layer's shape from the first call of it
            copy = type(layer).from_config(layer.get_config())
            hidden = copy(hidden)
            copy.set_weights(layer.get_weights())
    return keras.Model(inputs, hidden, name="den")


def join_members(networks: Sequence[keras.Model]) -> keras.Model:
    """One model giving all the networks' members side by side, and the first one's features."""
    first, *rest = networks
    inputs = keras.Input(first.input.shape[1:], name="inputs")
    tapped = [first.output, first.get_layer("features").output]
    outputs, features = keras.Model(first.input, tapped, name="network_0")(inputs)
    if rest:
        others = [
            keras.Model(network.input, network.output, name=f"network_{index}")(inputs)
            for index, network in enumerate(rest, 1)
        ]
        outputs = layers.Concatenate(axis=1, name="side_by_side")([outputs, *others])
    features = features if len(features.shape) == 2 else ops.take(features, 0, axis=0)
    return keras.Model(inputs, [outputs, features], name="members")


def _stem(inputs: Tensor, settings: DenNetworkSettings, trunk: Trunk, seeds: Seeds) -> Tensor:
    """Augmentation, then the user's trunk or the convolutions, flattened to (rows, units)."""
    shape, hidden = inputs.shape[1:], inputs
    if len(shape) == 2:
        hidden = layers.Reshape((*shape, 1), name="grey")(hidden)
    if settings.warp != WarpSettings() and len(shape) > 1 and min(shape[:2]) >= _SMALLEST_WARPED:
        hidden = RandomWarp(**settings.warp.model_dump(), seed=seeds(), name="warp")(hidden)
    if isinstance(trunk, keras.Model):
        hidden = _apply_own(trunk, hidden, shape)
    else:
        for depth, filters in enumerate(settings.filters):
            hidden = PatchConv2D(
                filters,
                _KERNEL,
                strides=2,
                padding="same",
                activation=settings.activation,
                kernel_initializer=initializers.GlorotUniform(seeds()),
                name=f"convolution_{depth}",
            )(hidden)
    return layers.Flatten(name="flat")(hidden) if len(hidden.shape) > 2 else hidden


def _apply_own(trunk: keras.Model, hidden: Tensor, shape: tuple[int, ...]) -> Tensor:
    wanted = getattr(trunk, "input_shape", None) or ()
    if len(shape) == 2 and len(wanted) != 4:
        hidden = layers.Reshape(shape, name="no_channels")(hidden)
    try:
        features = trunk(hidden)
    except ValueError as error:
        raise InputError(f"The trunk does not take rows of the shape {shape}: {error}") from error
    if not keras.backend.is_keras_tensor(features):
        raise InputError("The trunk has several outputs. Give it one.")
    return features


def _trunk_units(settings: DenNetworkSettings, trunk: Trunk) -> tuple[int, ...]:
    return () if isinstance(trunk, keras.Model) else settings.trunk_units


def _dense(units: int, activation: str | None, seeds: Seeds, name: str) -> layers.Dense:
    start = initializers.GlorotUniform(seeds())
    return layers.Dense(units, activation, kernel_initializer=start, name=name)


def _finish(inputs: Tensor, heads: Tensor, n_classes: int | None) -> keras.Model:
    if n_classes is None:
        heads = MeanAndNoise(name="mean_and_noise")(heads)
    return keras.Model(inputs, RowsFirst(name="rows_first")(heads), name="den")
