"""A divergent ensemble, or with one member a plain network, as a functional Keras model."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import keras
from keras import initializers, layers, ops

from configs.den import DenNetworkSettings, DenSettings, Track, WarpSettings, load_den_settings
from configs.errors import InputError
from models.arrays import Tensor
from models.backend import float32
from models.divergent.convolution import PatchConv2D, augmented, image_branch
from models.divergent.diversity import HashedDropout, MemberMasks, MemberViews, TakeTurns
from models.folds import Seeds
from models.heads.numbers.outputs import MeanAndNoise
from models.inputs.checks import MAX_MEMBERS, checked_classes, checked_count
from models.layers import MemberDense, RowsFirst, concatenated

Trunk: TypeAlias = str | keras.Model


@float32()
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
    checked_classes(n_classes)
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
    dropout: float = 0.0,
) -> keras.Model:
    """With `dropout`, one member of plain dense layers with that much dropout between them."""

    def dense(hidden: Tensor, units: int, activation: str | None, name: str) -> Tensor:
        if dropout and name != "trunk_0":
            hidden = HashedDropout(dropout, seeds(), name=f"{name}_drop")(hidden)
        if dropout or name.startswith("trunk"):
            start = initializers.GlorotUniform(seeds())
            return layers.Dense(units, activation, kernel_initializer=start, name=name)(hidden)
        return MemberDense(units, n_members, activation, seed=seeds(), name=name)(hidden)

    hidden = inputs = keras.Input(tuple(shape), name="inputs")
    if len(shape) > 1:
        hidden = augmented(hidden, settings.warp, seeds)
    is_own = isinstance(trunk, keras.Model)
    hidden = (
        _apply_own(trunk, hidden, tuple(shape)) if is_own else image_branch(hidden, settings, seeds)
    )
    if len(hidden.shape) > 2:
        hidden = layers.Flatten(name="flat")(hidden)
    for depth, units in enumerate(() if is_own else settings.trunk_units):
        hidden = dense(hidden, units, settings.activation, f"trunk_{depth}")
    hidden = layers.Identity(name="features")(hidden)
    if settings.masking and n_members > 1:
        hidden = MemberViews(settings.masking, n_members, name="views")(hidden)
    for depth, units in enumerate(settings.branch_units):
        hidden = dense(hidden, units, settings.activation, f"branch_{depth}")
        if settings.dropout and not dropout:
            hidden = HashedDropout(settings.dropout, seeds(), name=f"branch_{depth}_dropout")(
                hidden
            )
    hidden = dense(hidden, n_classes or 2, None, "head")
    if dropout:
        hidden = ops.reshape(hidden, (1, -1, n_classes or 2))
    if settings.take_turns and n_members > 1:
        hidden = TakeTurns(name="turns")(hidden)
    if n_classes is None:
        hidden = MeanAndNoise(name="mean_and_noise")(hidden)
    return keras.Model(inputs, RowsFirst(name="rows_first")(hidden), name="den")


def with_fixed_masks(network: keras.Model, n_members: int, seeds: Seeds) -> keras.Model:
    """A network trained with dropout as an ensemble: each member is one draw of the masks."""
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
    others = [
        keras.Model(network.input, network.output, name=f"network_{index}")(inputs)
        for index, network in enumerate(rest, 1)
    ]
    outputs = concatenated([outputs, *others], "side_by_side", axis=1)
    features = features if len(features.shape) == 2 else ops.take(features, 0, axis=0)
    return keras.Model(inputs, [outputs, features], name="members")


def copied(trunk: Trunk) -> Trunk:
    """An estimator must not train the model that it was given."""
    if not isinstance(trunk, keras.Model):
        return trunk

    def fresh(layer: keras.Layer) -> keras.Layer:
        kind = PatchConv2D if type(layer) is keras.layers.Conv2D else type(layer)
        return kind.from_config(layer.get_config())

    is_graph = isinstance(trunk, keras.Sequential | keras.Function)
    copy = keras.models.clone_model(trunk, clone_function=fresh if is_graph else None)
    if trunk.weights:
        copy.set_weights(trunk.get_weights())
    return copy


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
