"""The XLA function that trains one architecture, and the cache that lets fits share it."""

import json
import operator
import threading
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from models.formulas import Tensor
from models.trainer.cache import kept_on_disk, with_stable_names
from models.trainer.plan import Objective

CHECKS_PER_CALL = 128
_KEPT_PROGRAMS = 16
_BETA1, _EPSILON = 0.9, 1e-7
_tracing_lock, _programs_lock = threading.Lock(), threading.Lock()


class OptimizerState(NamedTuple):
    """What every update changes. Trainable weights lie end to end: it compiles far faster."""

    weights: Tensor
    average: Tensor
    momentum: Tensor
    variance: Tensor
    others: list[Tensor]  # batch statistics, random states
    step: Tensor


class Best(NamedTuple):
    weights: Tensor
    others: list[Tensor]
    score: Tensor  # (members,)


class Batch(NamedTuple):
    inputs: Any
    targets: Tensor
    weights: Tensor  # (rows, members)
    held_out: Tensor  # (rows, members)


class Steps(NamedTuple):
    """What the updates of one call need. The arrays are padded."""

    batches: Tensor  # (updates, batch) row numbers
    rates: Tensor  # (updates,)
    weight_decay: Tensor
    beta2: Tensor
    average_rate: Tensor


class Work(NamedTuple):
    """One call's share of a run. The counts say how much of the arrays is real."""

    steps: Steps
    updates: Tensor
    updates_per_check: Tensor
    held_out_batches: Tensor
    n_held_out_batches: Tensor
    tolerance: Tensor


Compiled = Literal["nothing", "updates", "all"]


class Program:
    """Holds a network only as a template: all values come in and go out as arguments."""

    def __init__(self, network: keras.Model, objective: Objective, stop_together: bool) -> None:
        self._network, self._objective, self._together = network, objective, stop_together
        variables = network.trainable_variables
        self._shapes = [tuple(variable.shape) for variable in variables]
        self._sizes = [int(np.prod(shape)) for shape in self._shapes]
        self._decays = ["kernel" in variable.name for variable in variables]
        self._traces: dict[tuple[Any, ...], Any] = {}
        self._stable: dict[Any, Any] = {}
        self._compiling = threading.Lock()

    def __call__(
        self, state: OptimizerState, best: Best, rows: Batch, work: Work, compiled: Compiled
    ) -> Any:
        """The new `state` and `best`, and (checks, 2, members) training and held-out scores."""
        arguments, count = (state, best, rows, work), work.updates
        with _tracing_lock:
            updates = self._traced(
                self._updates, compiled == "updates", state, rows, work.steps, count, count
            )
            run = self._traced(partial(self._run, updates), compiled == "all", *arguments)
            if compiled == "all":  # a renamed graph keeps XLA only for the functions that it calls
                run = self._traced(partial(operator.call, run), False, *arguments)
        if compiled == "nothing":
            return run(*arguments)
        flat = [*tf.nest.flatten(arguments), *run.captured_inputs]
        with self._compiling:
            if run not in self._stable:
                with _tracing_lock:
                    stable, digest = with_stable_names(run)
                with kept_on_disk(digest):  # one update is enough to compile it
                    stable(*(tf.constant(1) if part is count else part for part in flat))
                self._stable[run] = stable
        return tf.nest.pack_sequence_as(run.structured_outputs, self._stable[run](*flat))

    def _traced(self, function: Any, xla: bool, *arguments: Any) -> Any:
        # By hand, since TensorFlow would warn of retracing after a few different networks.
        shapes = ((part.dtype, *part.shape) for part in tf.nest.flatten(arguments))
        key = (*getattr(function, "args", ()), xla, *shapes)
        if key not in self._traces:
            traced = tf.function(function, jit_compile=xla, autograph=False)
            self._traces[key] = traced.get_concrete_function(*arguments)
        return self._traces[key]

    def unflatten(self, flat: Tensor) -> list[Tensor]:
        pieces = tf.split(flat, self._sizes)
        return [tf.reshape(piece, shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    def _run(self, updates: Any, state: OptimizerState, best: Best, rows: Batch, work: Work) -> Any:
        members = rows.weights.shape[1]

        def until_next_check(
            check: Tensor, state: OptimizerState, best: Best, history: Tensor
        ) -> Any:
            first = check * work.updates_per_check
            last = tf.minimum(first + work.updates_per_check, work.updates)
            state, trained = updates(state, rows, work.steps, first, last)
            held_out = self._score_held_out(state, rows, work)
            tallies = tf.stack([trained, held_out])
            scores = tf.math.divide_no_nan(tallies[:, 0], tallies[:, 1])
            history = tf.tensor_scatter_nd_update(history, [[check]], scores[None])
            return check + 1, state, self._keep_best(best, state, held_out, work), history

        return tf.while_loop(
            lambda check, *_: check * work.updates_per_check < work.updates,
            until_next_check,
            (0, state, best, tf.zeros((CHECKS_PER_CALL, 2, members))),
        )[1:]

    def _updates(
        self, state: OptimizerState, rows: Batch, steps: Steps, first: Tensor, last: Tensor
    ) -> Any:
        def update(index: Tensor, state: OptimizerState, tally: Tensor) -> Any:
            state, seen = self._update(state, rows, steps, index)
            return index + 1, state, tally + seen

        start = (first, state, tf.zeros((2, rows.weights.shape[1])))
        return tf.while_loop(lambda index, *_: index < last, update, start)[1:]

    def _update(self, state: OptimizerState, rows: Batch, steps: Steps, index: Tensor) -> Any:
        batch = _take(rows, steps.batches[index])
        variables = self.unflatten(state.weights)
        with tf.GradientTape() as tape:
            tape.watch(variables)
            outputs, others, penalties = self._network.stateless_call(
                variables, state.others, batch.inputs, training=True, return_losses=True
            )
            losses = batch.weights * self._objective.loss(batch.targets, outputs)
            loss = tf.reduce_sum(tf.reduce_mean(losses, axis=0)) + sum(penalties)
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        gradient = tf.concat([tf.reshape(piece, [-1]) for piece in gradients], axis=0)

        step = state.step + 1
        momentum = _BETA1 * state.momentum + (1 - _BETA1) * gradient
        variance = steps.beta2 * state.variance + (1 - steps.beta2) * tf.square(gradient)
        unbiasing = tf.sqrt(1 - steps.beta2**step) / (1 - _BETA1**step)
        decays = np.repeat(self._decays, self._sizes)
        direction = unbiasing * momentum / (tf.sqrt(variance) + _EPSILON)
        direction += tf.where(decays, steps.weight_decay * state.weights, 0.0)
        weights = state.weights - steps.rates[index] * direction
        share = tf.maximum(steps.average_rate, 1 / step)
        average = (1 - share) * state.average + share * weights
        others = [tf.convert_to_tensor(value) for value in others]
        seen = self._tally(batch.targets, outputs, batch.weights)
        return OptimizerState(weights, average, momentum, variance, others, step), seen

    def _tally(self, targets: Tensor, outputs: Tensor, weights: Tensor) -> Tensor:
        scores = tf.math.multiply_no_nan(self._objective.score(targets, outputs), weights)
        return tf.stack([tf.reduce_sum(scores, axis=0), tf.reduce_sum(weights, axis=0)])

    def _score_held_out(self, state: OptimizerState, rows: Batch, work: Work) -> Tensor:
        variables = self.unflatten(state.average)

        def add_batch(index: Tensor, tally: Tensor) -> Any:
            batch = _take(rows, work.held_out_batches[index])
            outputs, _ = self._network.stateless_call(
                variables, state.others, batch.inputs, training=False
            )
            return index + 1, tally + self._tally(batch.targets, outputs, batch.held_out)

        start = (0, tf.zeros((2, rows.weights.shape[1])))
        return tf.while_loop(lambda i, _: i < work.n_held_out_batches, add_batch, start)[1]

    def _keep_best(self, best: Best, state: OptimizerState, tally: Tensor, work: Work) -> Best:
        if self._together:
            tally = tf.reduce_sum(tally, axis=1, keepdims=True)
        score = tf.math.divide_no_nan(tally[0], tally[1])
        # Ties go to the later epoch, so a member with nothing held out keeps its last.
        improved = score - work.tolerance * tf.abs(score) <= best.score

        def keep(new: Tensor, old: Tensor) -> Tensor:
            if self._together:
                return tf.where(improved[0], new, old)
            if not new.dtype.is_floating or new.shape.num_elements() % improved.shape[0]:
                return new
            by_member = (improved.shape[0], -1)
            kept = tf.where(
                improved[:, None], tf.reshape(new, by_member), tf.reshape(old, by_member)
            )
            return tf.reshape(kept, new.shape)

        if self._together:
            weights = keep(state.average, best.weights)
        else:
            owners = [np.arange(size) * improved.shape[0] // size for size in self._sizes]
            chosen = tf.gather(improved, np.concatenate(owners).astype(np.int32))
            weights = tf.where(chosen, state.average, best.weights)
        others = [keep(new, old) for new, old in zip(state.others, best.others, strict=True)]
        return Best(weights, others, tf.where(score < best.score, score, best.score))


def _take(rows: Batch, numbers: Tensor) -> Batch:
    return tf.nest.map_structure(lambda values: tf.gather(values, numbers), rows)


@dataclass(frozen=True)
class _Template:
    """A network, which equals any other of its architecture."""

    architecture: str
    network: keras.Model = field(compare=False)


@lru_cache(_KEPT_PROGRAMS)
def _program(template: _Template, objective: Objective, stop_together: bool) -> Program:
    return Program(template.network, objective, stop_together)


def program_for(network: keras.Model, objective: Objective, stop_together: bool) -> Program:
    """Networks that differ only in their weights and seeds get the same program."""
    template = _Template(_architecture(network), network)
    with _programs_lock:  # or two folds in threads would each compile their own
        return _program(template, objective, stop_together)


def _architecture(network: keras.Model) -> str:
    def without_seeds(config: Any) -> Any:
        if isinstance(config, dict):
            ignored = ("seed", "shared_object_id")
            return {key: without_seeds(item) for key, item in config.items() if key not in ignored}
        if isinstance(config, list | tuple):
            return [without_seeds(item) for item in config]
        return config

    try:
        return json.dumps(without_seeds(network.get_config()))
    except (NotImplementedError, TypeError):
        # A user's layer with no plain config. The program keeps the network, so its id is unique.
        return str(id(network))
