"""Alarms across rows: a shift in the joint pattern, a slow ramp, a frozen column or logger."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from models.streams.arrays import Array, indicator
from models.streams.normal import FARTHEST, FAST, NEVER, SLOW, fill, quadratic, standardise

KINDS = ("", "shift", "ramp", "frozen", "frozen logger")

_HIGHEST = 4.0  # times its threshold that an average may reach, so that an alarm ends soon
_WIDEST = 30.0  # the same for a column's deviation, in standard deviations
_WILD_SPACING = 10  # rows; wild rows closer than this are not lone
_SHORTEST_RAMP = 20  # rows
_RAMP_CENTROID = 3**-0.5  # beyond this, a ramp fits an excursion better than a step does


class Watch(NamedTuple):
    """The state. Those in the first group have a value for each column."""

    reading: Array  # the last one
    held: Array  # for how many readings it has been the same
    row: Array  # the last row, standardised and filled in
    fast: Array  # moving average of the surprises
    slow: Array  # moving average of the rows
    deviation: Array  # moving average of the departure from what the other columns imply
    length: Array  # of the present excursion of `deviation` beyond 1, in rows
    area: Array  # of that excursion
    moment: Array  # of that area about its start

    logger_held: Array
    follows: Array  # 1 if `row` is the row just before the next
    since_wild: Array
    raised: Array  # for how many rows the pattern's alarm has been on


class Alarm(NamedTuple):
    column: Array  # -1 for none
    kind: Array  # a position in KINDS
    rows: Array  # how many it has lasted, this one included


class Alarms:
    """`xp` is numpy, or keras.ops for an export. `normal` is from `summarise_run`."""

    def __init__(self, xp: Any, normal: Mapping[str, Array]) -> None:
        self.xp, self.normal = xp, normal
        self.positions = np.arange(len(normal["centre"]), dtype=float)
        self.constant = (normal["inverse_scale"] == 0).astype(float)
        if "precision" in normal:
            self.inverse_deviation = np.diag(normal["precision"]) ** -0.5

    def start(self) -> Watch:
        zeros, zero = np.zeros(len(self.positions)), np.zeros(1)
        return Watch._make([zeros + NEVER, *[zeros] * 8, zero, zero, zero + _WILD_SPACING, zero])

    def run(self, state: Watch, rows: np.ndarray, gaps: np.ndarray) -> tuple[Watch, np.ndarray]:
        """`step` over many rows, in numpy: the state, and (rows, 3) alarms. `gaps` precede some."""
        alarms = np.empty((len(rows), len(Alarm._fields)))
        for row, values in enumerate(rows):
            if gaps[row]:
                state = state._replace(follows=np.zeros(1))
            state, alarm = self.step(state, values)
            alarms[row] = np.concatenate(alarm)
        return state, alarms

    def step(self, state: Watch, values: Array) -> tuple[Watch, Alarm]:
        """The alarm after one more row of readings. Freezing, the surer finding, comes first."""
        xp = self.xp
        if "hold_limit" not in self.normal:
            return state, self._alarm(*[0 * state.raised] * 3)
        absent = indicator(xp, xp.isnan(values))
        state, frozen = self._freezing(state, values, absent)
        if "precision" not in self.normal:
            return state, frozen
        state, moved = self._pattern(state, values, xp.maximum(absent, self.constant))
        return state, Alarm(
            *(xp.where(frozen.kind > 0, *two) for two in zip(frozen, moved, strict=True))
        )

    def _freezing(self, state: Watch, values: Array, absent: Array) -> tuple[Watch, Alarm]:
        xp, normal, present = self.xp, self.normal, 1 - absent
        reading = xp.where(absent > 0, state.reading, values)
        same = indicator(xp, reading == state.reading)
        held = state.held * same + present
        several = indicator(xp, xp.sum(present, keepdims=True) > 1)
        logger_held = state.logger_held * xp.min(same) + several
        moving = present * indicator(xp, reading != normal["resting"])
        overdue = moving * held / normal["hold_limit"]
        column, worst = self._largest(overdue)
        is_logger = indicator(xp, several * xp.max(moving) * logger_held >= normal["logger_limit"])
        kind = xp.maximum(3 * indicator(xp, xp.max(overdue, keepdims=True) >= 1), 4 * is_logger)
        rows = xp.where(is_logger > 0, logger_held, xp.sum(worst * held, keepdims=True))
        state = state._replace(reading=reading, held=held, logger_held=logger_held)
        return state, self._alarm(column, kind, rows)

    def _pattern(self, state: Watch, values: Array, absent: Array) -> tuple[Watch, Alarm]:
        xp, normal = self.xp, self.normal
        precision, surprise_precision = normal["precision"], normal["surprise_precision"]
        fast_limit, slow_limit, wild_limit = map(float, normal["thresholds"])
        z = standardise(xp, values, normal, FARTHEST)
        expected = xp.matmul(state.row, normal["transition"]) * state.follows
        surprise = z - expected
        if xp is not np or absent.any():
            metric = xp.where(state.follows > 0, surprise_precision, precision)
            surprise = fill(xp, surprise, absent, metric)
        row = expected + surprise
        # One wild row is `suspect`'s business. It is passed over, unless another came just before.
        seen = 1 - xp.min(absent, keepdims=True)
        surprise = surprise * state.follows
        wild = indicator(xp, quadratic(xp, surprise, surprise_precision) > wild_limit)
        counts = seen * (1 - wild * indicator(xp, state.since_wild >= _WILD_SPACING))
        row = xp.where(counts > 0, row, expected)

        def average(old: Array, new: Array, weight: float) -> Array:
            return old + weight * counts * (new - old)

        def capped(mean: Array, metric: Array, limit: float) -> tuple[Array, Array]:
            height = quadratic(xp, mean, metric) / limit
            return mean * xp.sqrt(_HIGHEST / xp.maximum(height, _HIGHEST)), height

        fast, fast_height = capped(
            average(state.fast, surprise, FAST), surprise_precision, fast_limit
        )
        slow, slow_height = capped(average(state.slow, row, SLOW), precision, slow_limit)

        # A column's departure is its reconstruction-based contribution (Alcala and Qin, 2009).
        departure = xp.matmul(row, precision) * self.inverse_deviation * (1 - absent)
        deviation = average(state.deviation, departure, FAST)
        deviation = deviation * _WIDEST / xp.maximum(xp.max(xp.abs(deviation)), _WIDEST)
        # The slow average outlives its cause, so it counts only while recent rows bear it out.
        recent = xp.sum(deviation / self.inverse_deviation * slow)
        slow_height = slow_height * indicator(xp, 2 * recent > quadratic(xp, slow, precision))
        is_on = indicator(xp, xp.maximum(fast_height, slow_height) > 1)
        outside = indicator(xp, xp.abs(deviation) > 1)
        excess = counts * (departure * xp.sign(deviation) - 1)
        length = outside * (state.length + 1)
        area = outside * (state.area + excess)
        moment = outside * (state.moment + excess * length)
        lasting = xp.matmul(slow, precision) * self.inverse_deviation
        column, worst = self._largest((1 - absent) * (1e-6 + xp.abs(deviation + lasting)))
        is_ramp = indicator(xp, moment > _RAMP_CENTROID * area * length)
        is_ramp = is_ramp * indicator(xp, length >= _SHORTEST_RAMP)
        raised = is_on * (state.raised + 1)
        state = state._replace(
            row=row,
            fast=fast,
            slow=slow,
            deviation=deviation,
            length=length,
            area=area,
            moment=moment,
            follows=seen,
            since_wild=(1 - wild) * (state.since_wild + 1),
            raised=raised,
        )
        kind = seen * is_on * (1 + xp.sum(worst * is_ramp))
        return state, self._alarm(column, kind, xp.maximum(xp.sum(worst * length), raised))

    def _largest(self, scores: Array) -> tuple[Array, Array]:
        """The position of the first largest score, and a one-hot vector for it."""
        xp = self.xp
        column = xp.min(xp.where(scores >= xp.max(scores), self.positions, NEVER), keepdims=True)
        return column, indicator(xp, column == self.positions)

    def _alarm(self, column: Array, kind: Array, rows: Array) -> Alarm:
        return Alarm(
            self.xp.where(kind > 0, column, -1.0), kind, self.xp.where(kind > 0, rows, 0.0)
        )
