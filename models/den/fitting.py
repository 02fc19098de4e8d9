"""Trains each of the four methods, all by the one trainer and on the same schedule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import keras
import numpy as np
import pandas as pd

from configs.den import DenSettings
from configs.errors import InputError
from configs.settings import merged, validated
from models.den.image_layers import PatchConv2D
from models.den.losses import OBJECTIVES
from models.den.network import Trunk, build_divergent, build_mc_dropout, fix_masks, join_members
from models.layers import Seeds
from models.regressors.holdout import deal_holdout, split_holdout
from models.trainer import Schedule, train

Method = Literal["den", "deep_ensemble", "mc_dropout", "bootstrap"]

_FEWEST_TO_SPLIT = 30
_MOST_HELD_OUT = 5000
_BATCH_SIZES = ((20_000, 256), (2000, 128), (0, 32))  # from this many rows on
_EPOCH_LIMITS = (10, 200)


@dataclass(frozen=True)
class Examples:
    features: np.ndarray  # standardised
    targets: np.ndarray
    weights: np.ndarray
    held_out: np.ndarray  # a mask
    n_classes: int | None

    @property
    def learning(self) -> np.ndarray:
        """The numbers of the rows to train on."""
        return np.flatnonzero(~self.held_out & (self.weights > 0))

    @property
    def calibrating(self) -> np.ndarray:
        """The numbers of the held-out rows or, if there are none, of some training rows."""
        held = np.flatnonzero(self.held_out)
        return held if len(held) else self.learning[:: 1 + len(self.learning) // _MOST_HELD_OUT]

    def resampled(self, seed: int) -> Self:
        """The training rows drawn with replacement; the held-out rows as they are."""
        drawn = np.random.default_rng(seed).choice(self.learning, len(self.learning))
        rows = np.concatenate([drawn, np.flatnonzero(self.held_out)])
        names = ("features", "targets", "weights", "held_out")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


def hold_out(
    targets: np.ndarray, weights: np.ndarray, groups: Any, cv: Any, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows to train on, and of those that pick the epoch and calibrate."""
    rows = len(targets)
    if cv is not None:
        trains, held = (mask[:, 0] for mask in split_holdout(cv, targets, 1, groups))
    else:
        share = min(share, _MOST_HELD_OUT / rows) if rows >= _FEWEST_TO_SPLIT else 0
        held = deal_holdout(rows, 1, share, True, groups, seed).holds[:, 0]
        if targets.dtype.kind == "i":  # a rare class is better learnt than scored
            unlearnt = ~np.isin(targets, targets[~held])
            held &= ~(unlearnt if groups is None else np.isin(groups, groups[unlearnt]))
        trains = ~held
    if not weights[trains].any():
        raise InputError("Every row of non-zero weight is held out. Check cv and sample_weight.")
    return trains & (weights > 0), held & (weights > 0)


def sized(settings: DenSettings, rows: int, epochs: int | None) -> DenSettings:
    """The settings with the batch size and the epochs filled in for this many training rows."""
    training = settings.training
    batch = training.batch_size or next(size for least, size in _BATCH_SIZES if rows >= least)
    if epochs is None:
        wanted = round(training.updates / math.ceil(rows / batch))
        epochs = training.epochs or int(np.clip(wanted, *_EPOCH_LIMITS))
    filled = {"training": {"epochs": epochs, "batch_size": batch}}
    return validated(DenSettings, merged(settings.model_dump(), filled))


def fit_members(
    method: Method,
    examples: Examples,
    n_members: int,
    trunk: Trunk,
    settings: DenSettings,
    seeds: Seeds,
    progress: Callable[[float], None] | None,
) -> tuple[keras.Model, pd.DataFrame]:
    """All members as one model (see `join_members`), and their history.

    Separate networks train one after another, so each has its own batches, warps and best epoch.
    """
    count = n_members if method in ("deep_ensemble", "bootstrap") else 1
    width = n_members if method == "den" else 1
    turns = width if settings.network.take_turns else 1
    training, shape = settings.training, examples.features.shape[1:]
    assert training.epochs and training.batch_size
    schedule = Schedule(
        epochs=training.epochs * turns,
        batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        decay=training.decay,
        weight_decay=training.weight_decay,
        beta2=0.99,
        stop_together=True,
    )
    networks, histories = [], []
    for index in range(count):

        def report(share: float, done: int = index) -> None:
            if progress:
                progress((done + share) / count)

        design = (settings.network, _copy(trunk), seeds)
        if method == "mc_dropout":
            network = build_mc_dropout(shape, examples.n_classes, *design)
        else:
            network = build_divergent(shape, examples.n_classes, width, *design)
        own = examples.resampled(seeds()) if method == "bootstrap" else examples
        history = train(
            network,
            own.features,
            own.targets,
            np.outer(own.weights * ~own.held_out, np.ones(width)),
            np.outer(own.weights * own.held_out, np.ones(width)),
            objective=OBJECTIVES["crossentropy" if own.n_classes else training.regression_loss],
            schedule=schedule,
            seed=seeds(),
            progress=report,
        )
        networks.append(fix_masks(network, n_members, seeds) if method == "mc_dropout" else network)
        histories.append(history.assign(member=history["member"] + index))
    return join_members(networks), pd.concat(histories, ignore_index=True)


def _copy(trunk: Trunk) -> Trunk:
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
