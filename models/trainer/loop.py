"""Feeds the compiled program, a stretch of epochs at a time, and hands back the best weights."""

import math
from collections.abc import Iterator

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from configs.errors import InputError
from models.trainer.plan import Objective, Schedule, TrainingSet
from models.trainer.program import (
    CHECKS_PER_CALL,
    Batch,
    Best,
    Compiled,
    OptimizerState,
    Steps,
    Work,
    program_for,
)

_ROWS_PER_CALL = 2**18  # small enough that Ctrl-C and the progress bar answer promptly
_FARTHEST_MOVE = 1e4  # of any weight; sound training moves them by tens at most
_MOST_HELD_OUT, _MOST_AT_ONCE = 2**14, 512
_NOT_WORTH_COMPILING = 400  # updates; as a plain graph they are over long before XLA would start
_FEW_CHECKS = 100  # of the held-out rows; so few do not repay compiling the network a second time


def train(
    network: keras.Model, data: TrainingSet, objective: Objective, schedule: Schedule
) -> pd.DataFrame:
    """Train `network` in place, leaving each member at its best epoch.

    All members see the same batches. Unless `schedule.stop_together`, every float variable that
    training changes must hold its members one after another.
    Name every layer: fits of equal config share a compilation.

    Returns:
        The objective's score at each check: `epoch`, `member`, `training`, `validation`.
    """
    rng = np.random.default_rng(data.seed)
    program = program_for(network, objective, schedule.stop_together)
    weights, held_out = data.weights, data.held_out
    n_rows, n_members = weights.shape
    batch = schedule.batch_size

    # Padding to a power of two lets folds of unequal size share a compilation.
    capacity = max(512, 2 ** n_rows.bit_length())
    learning = np.flatnonzero(weights.any(axis=1))
    weights = weights / np.maximum(weights[learning].mean(axis=0), np.finfo(float).tiny)
    rows = tf.nest.map_structure(
        lambda values: _padded(values, capacity),
        Batch(data.inputs, data.targets, weights, held_out),
    )

    checking = rng.permutation(np.flatnonzero(held_out.any(axis=1)))[:_MOST_HELD_OUT]
    at_once = min(_MOST_AT_ONCE, max(64, 2 ** (len(checking) - 1).bit_length()))
    held_out_batches = np.full((_MOST_HELD_OUT // at_once, at_once), n_rows, np.int32)
    held_out_batches.flat[: len(checking)] = checking  # the rest point at a weightless pad row

    updates_per_epoch = math.ceil(len(learning) / batch)
    total = schedule.epochs * updates_per_epoch
    room = math.ceil(max(_ROWS_PER_CALL, capacity) / batch)
    per_check = updates_per_epoch * min(schedule.epochs_per_check, room // updates_per_epoch)
    per_call = per_check * min(CHECKS_PER_CALL, room // per_check)

    start = np.concatenate([np.ravel(variable) for variable in network.trainable_variables])
    others = [tf.convert_to_tensor(variable.value) for variable in network.non_trainable_variables]
    flat, zeros = tf.constant(start), tf.zeros(len(start))
    state = OptimizerState(flat, flat, zeros, zeros, others, tf.constant(0.0))
    best = Best(flat, others, tf.fill([1 if schedule.stop_together else n_members], np.inf))

    epochs = _shuffled_epochs(learning, updates_per_epoch * batch, rng)
    scores = []
    compiled: Compiled = (
        "nothing"
        if total <= _NOT_WORTH_COMPILING
        else "updates"
        if total <= _FEW_CHECKS * per_check
        else "all"
    )
    for first in range(0, total, per_call):
        updates = min(per_call, total - first)
        order = np.concatenate([next(epochs) for _ in range(updates // updates_per_epoch)])
        steps = Steps(
            batches=_padded(order.reshape(updates, batch), room),
            rates=_padded(schedule.rates(np.arange(first, first + updates), total), room),
            weight_decay=tf.constant(schedule.weight_decay, tf.float32),
            beta2=tf.constant(schedule.beta2, tf.float32),
            average_rate=tf.constant(1 / max(1.0, schedule.averaging * total), tf.float32),
        )
        work = Work(
            steps=steps,
            updates=tf.constant(updates),
            updates_per_check=tf.constant(per_check),
            held_out_batches=tf.constant(held_out_batches),
            n_held_out_batches=tf.constant(math.ceil(len(checking) / at_once)),
            tolerance=tf.constant(schedule.tolerance, tf.float32),
        )
        state, best, history = program(state, best, rows, work, compiled)
        scores.append(history.numpy()[: math.ceil(updates / per_check)])
        data.progress((first + updates) / total)

    if not (np.isfinite(best.score).all() and np.abs(best.weights - start).max() < _FARTHEST_MOVE):
        raise InputError("Training diverged. Lower the `learning_rate` in the settings.")
    kept = [*program.unflatten(best.weights), *best.others]
    variables = [*network.trainable_variables, *network.non_trainable_variables]
    for variable, value in zip(variables, kept, strict=True):
        variable.assign(value)
    return _history(np.concatenate(scores), per_check // updates_per_epoch, schedule, held_out)


def _padded(values: np.ndarray, length: int) -> tf.Tensor:
    """Floats become float32 and 64-bit integers int32; bytes, such as pixels, stay bytes."""
    narrow = np.int32 if values.dtype == np.int64 else values.dtype
    dtype = np.float32 if values.dtype.kind in "fb" else narrow
    padded = np.zeros((length, *values.shape[1:]), dtype)
    padded[: len(values)] = values
    return tf.constant(padded)


def _shuffled_epochs(
    rows: np.ndarray, length: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each epoch's row numbers; the last batch is filled by starting the epoch again."""
    while True:
        yield np.resize(rng.permutation(rows), length)


def _history(
    scores: np.ndarray, epochs_per_check: int, schedule: Schedule, held_out: np.ndarray
) -> pd.DataFrame:
    checks, _, members = scores.shape
    epochs = np.minimum(np.arange(1, checks + 1) * epochs_per_check, schedule.epochs)
    return pd.DataFrame(
        {
            "epoch": np.repeat(epochs, members),
            "member": np.tile(np.arange(members), checks),
            "training": scores[:, 0].ravel(),
            "validation": np.where(held_out.any(axis=0), scores[:, 1], np.nan).ravel(),
        }
    )
