"""Picks among networks on held-out rows, and trains the winner for as long as that helps."""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np
import pandas as pd

from models.trainer.loop import train
from models.trainer.plan import Objective, Schedule, TrainingSet

_GROWTH = 3  # each round's length over the last one's
_CLEAR_GAIN = 0.75
_STRONG_DECAY = 1.0
_LATE = 0.6  # a best epoch beyond this share of the run suggests that more would help


def train_in_rounds(
    networks: Sequence[keras.Model],
    data: TrainingSet,
    objective: Objective,
    schedule: Schedule,
    rounds: int,
) -> tuple[keras.Model, pd.DataFrame]:
    """The first network is kept unless the last is two standard errors better on held-out rows."""
    lengths = [1] * len(networks) + [_GROWTH**later for later in range(1, rounds)]
    stages, untrained = data.stages(lengths), networks[0].get_weights()
    histories = [train(network, next(stages), objective, schedule) for network in networks]
    first, last = (_curve(histories[which]).min() for which in (0, -1))
    chosen = -1 if last < first - 2 * data.relative_error * abs(first) else 0
    network, history = networks[chosen], histories[chosen]

    # A network that soon stops gaining may be learning noise, which strong weight decay prevents.
    curve, earlier = _curve(history), np.inf
    early = curve.iloc[: max(1, len(curve) // _GROWTH)].min()
    if rounds > 1 and not chosen and first > (1 - data.relative_error / 2) * early:
        kept, stronger = network.get_weights(), replace(schedule, weight_decay=_STRONG_DECAY)
        network.set_weights(untrained)
        again = train(network, replace(data, progress=lambda share: None), objective, stronger)
        if _curve(again).min() < first:
            return network, again
        network.set_weights(kept)

    for stage in stages:
        best = curve.min()
        kept_epoch = curve.index[schedule.accepts(curve, best)].max()
        is_falling = best < _CLEAR_GAIN * earlier and kept_epoch > _LATE * schedule.epochs
        if not (is_falling and data.has_weight(network, data.inputs)):
            break
        kept, schedule = network.get_weights(), replace(schedule, epochs=_GROWTH * schedule.epochs)
        further = train(network, stage, objective, schedule)
        curve, earlier = _curve(further), best
        if not schedule.accepts(curve.min(), best):
            network.set_weights(kept)
        further["epoch"] += history["epoch"].max()
        history = pd.concat([history, further], ignore_index=True)
    return network, history


def _curve(history: pd.DataFrame) -> pd.Series:
    """The members' mean held-out score by epoch."""
    return history.groupby("epoch")["validation"].mean()
