"""Alarms across rows: a shift, ramp or noise in the joint pattern; a frozen or dead column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from models.streams.arrays import Array, indicator
from models.streams.normal import (
    ABSURD,
    FAST,
    NEVER,
    SHORTEST_FAULT,
    SLOW,
    fill,
    quadratic,
    standardise,
)

KINDS = ("", "shift", "ramp", "noise", "frozen", "frozen logger", "dead", "dead logger")
_SHIFT, _RAMP, _NOISE, FROZEN, _FROZEN_LOGGER, _DEAD, _DEAD_LOGGER = map(
    float, range(1, len(KINDS))
)

_HIGHEST = 4.0  # times its threshold that an average may reach, so that an alarm ends soon
_WIDEST = 30.0  # the same for a column's departure, in standard deviations
_REST = 4.0  # times as long that a logger may hold still while every column is at rest
_WILD_SPACING = 10  # rows; wild rows closer than this are not lone
_SHAPE_ROWS = 20  # that it takes to tell a ramp or noise from a shift
_NOISY = 4.0  # a column's mean squared departure
_RAMP_CENTROID = 3**-0.5  # beyond this, a ramp fits an excursion better than a step does


class Holds(NamedTuple):
    reading: Array  # each column's last
    held: Array  # for how many readings it has been the same
    logger_held: Array


class Averages(NamedTuple):
    row: Array  # the last one, standardised and filled in
    fast: Array  # of the surprises
    slow: Array  # of the rows
    scatter: Array  # of the surprises' squared lengths
    follows: Array  # 1 if `row` is the row just before the next
    since_wild: Array
    raised: Array  # for how many rows the alarm has been on


class Departures(NamedTuple):
    """For each column, of how far it lies from what the other columns imply."""

    mean: Array
    square: Array
    length: Array  # in rows, of the present excursion of `mean` beyond 1
    area: Array  # of that excursion
    moment: Array  # of that area about its start


class Watch(NamedTuple):
    """The state."""

    holds: Holds
    averages: Averages
    departures: Departures
    empty: Array  # for how many rows each column has had no reading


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
            self.deviation = np.diag(normal["precision"]) ** -0.5  # given the other columns

    def start(self) -> Watch:
        zeros, zero = np.zeros(len(self.positions)), np.zeros(1)
        return Watch(
            Holds(zeros + NEVER, zeros, zero),
            Averages(zeros, zeros, zeros, zero, zero, zero + _WILD_SPACING, zero),
            Departures(zeros, zeros, zeros, zeros, zeros),
            zeros,
        )

    def run(
        self, state: Watch, rows: np.ndarray, gaps: np.ndarray, wanted: np.ndarray
    ) -> tuple[Watch, np.ndarray]:
        """`step` over many rows, in numpy: the state, and (rows, 3) alarms. `gaps` precede some."""
        alarms = np.empty((len(rows), len(Alarm._fields)))
        for row, values in enumerate(rows):
            if gaps[row]:
                state = state._replace(averages=state.averages._replace(follows=np.zeros(1)))
            state, alarm = self.step(state, values, wanted)
            alarms[row] = np.concatenate(alarm)
        return state, alarms

    def step(self, state: Watch, values: Array, wanted: Array) -> tuple[Watch, Alarm]:
        """The alarm after one more row of readings. `wanted` is 0 for a column left out on purpose.

        Freezing, the surest finding, comes first. A dead column comes last, so it hides no other.
        """
        xp = self.xp
        if "hold_limit" not in self.normal:
            return state, self._alarm(*[state.averages.raised] * 3)
        absent = indicator(xp, xp.isnan(values))
        holds, frozen = self._freezing(state.holds, values, absent)
        empty = absent * (state.empty + 1)
        dead = self._dying(empty, wanted)
        if "precision" not in self.normal:
            return state._replace(holds=holds, empty=empty), self._either(frozen, dead)
        absent = xp.maximum(absent, self.constant)
        row, surprise, counts, averages = self._surprise(state.averages, values, absent)
        departures = self._depart(state.departures, row, absent, counts)
        averages = self._judge(averages, row, surprise, counts, departures)
        moved = self._diagnose(averages, departures, absent)
        alarm = self._either(frozen, self._either(moved, dead))
        return Watch(holds, averages, departures, empty), alarm

    def _freezing(self, state: Holds, values: Array, absent: Array) -> tuple[Holds, Alarm]:
        xp, normal, present = self.xp, self.normal, 1 - absent
        reading = xp.where(absent > 0, state.reading, values)
        same = indicator(xp, reading == state.reading)
        held = state.held * same + present
        several = indicator(xp, xp.sum(present, keepdims=True) > 1)
        logger_held = state.logger_held * xp.min(same) + several
        moving = present * indicator(xp, reading != normal["resting"])
        overdue = moving * held / normal["hold_limit"]
        column, worst = self._largest(overdue)
        pace = xp.maximum(xp.max(moving), 1 / _REST)
        is_logger = indicator(xp, several * pace * logger_held >= normal["logger_limit"])
        kind = xp.maximum(
            FROZEN * indicator(xp, xp.max(overdue, keepdims=True) >= 1), _FROZEN_LOGGER * is_logger
        )
        rows = xp.where(is_logger > 0, logger_held, xp.sum(worst * held, keepdims=True))
        return Holds(reading, held, logger_held), self._alarm(column, kind, rows)

    def _dying(self, empty: Array, wanted: Array) -> Alarm:
        xp = self.xp
        # With no record of the normal gaps, only the loss of every column is sure to be a fault.
        overdue = wanted * empty / self.normal.get("gap_limit", NEVER)
        column, worst = self._largest(overdue)
        all_empty = xp.min(empty, keepdims=True) * xp.max(wanted)
        is_logger = indicator(xp, all_empty >= self.normal.get("logger_gap_limit", SHORTEST_FAULT))
        kind = xp.maximum(
            _DEAD * indicator(xp, xp.max(overdue, keepdims=True) >= 1), _DEAD_LOGGER * is_logger
        )
        rows = xp.where(is_logger > 0, all_empty, xp.sum(worst * empty, keepdims=True))
        return self._alarm(column, kind, rows)

    def _surprise(
        self, state: Averages, values: Array, absent: Array
    ) -> tuple[Array, Array, Array, Averages]:
        """The row filled in, how it differs from what the last implied, and whether it counts."""
        xp, normal = self.xp, self.normal
        expected = xp.matmul(state.row, normal["transition"]) * state.follows
        surprise = standardise(xp, values, normal, ABSURD) - expected
        if xp is not np or absent.any():
            metric = xp.where(state.follows > 0, normal["surprise_precision"], normal["precision"])
            surprise = fill(xp, surprise, absent, metric)
        row, surprise = expected + surprise, surprise * state.follows
        # One wild row is `suspect`'s business. It is passed over, unless another came just before.
        seen = 1 - xp.min(absent, keepdims=True)
        square = quadratic(xp, surprise, normal["surprise_precision"])
        wild = indicator(xp, square > float(normal["thresholds"][-1]))
        counts = seen * (1 - wild * indicator(xp, state.since_wild >= _WILD_SPACING))
        row = xp.where(counts > 0, row, expected)
        state = state._replace(
            row=row,
            scatter=state.scatter + FAST * counts * (square - state.scatter),
            follows=seen,
            since_wild=(1 - wild) * (state.since_wild + 1),
        )
        return row, surprise, counts, state

    def _depart(self, state: Departures, row: Array, absent: Array, counts: Array) -> Departures:
        """A departure squared is the column's reconstruction-based contribution to the distance."""
        xp = self.xp
        departure = xp.matmul(row, self.normal["precision"]) * self.deviation * (1 - absent)
        departure = departure * _WIDEST / xp.maximum(xp.max(xp.abs(departure)), _WIDEST)
        mean = state.mean + FAST * counts * (departure - state.mean)
        square = state.square + FAST * counts * (departure * departure - state.square)
        outside = indicator(xp, xp.abs(mean) > 1)
        goes_on = outside * indicator(xp, mean * state.mean > 0)
        excess = outside * counts * (departure * xp.sign(mean) - 1)
        length = goes_on * state.length + outside
        area, moment = goes_on * state.area + excess, goes_on * state.moment + excess * length
        return Departures(mean, square, length, area, moment)

    def _judge(
        self, state: Averages, row: Array, surprise: Array, counts: Array, departures: Departures
    ) -> Averages:
        xp, normal = self.xp, self.normal
        fast_limit, slow_limit, scatter_limit = map(float, normal["thresholds"][:-1])
        fast = state.fast + FAST * counts * (surprise - state.fast)
        slow = state.slow + SLOW * counts * (row - state.slow)
        fast_height = quadratic(xp, fast, normal["surprise_precision"]) / fast_limit
        slow_height = quadratic(xp, slow, normal["precision"]) / slow_limit
        # The slow average outlives its cause, so it counts only while recent rows bear it out.
        recent = xp.sum(departures.mean / self.deviation * slow) / slow_limit
        lasting = slow_height * indicator(xp, 2 * recent > xp.minimum(slow_height, _HIGHEST))
        highest = xp.maximum(xp.maximum(fast_height, lasting), state.scatter / scatter_limit)
        return state._replace(
            fast=fast * xp.sqrt(_HIGHEST / xp.maximum(fast_height, _HIGHEST)),
            slow=slow * xp.sqrt(_HIGHEST / xp.maximum(slow_height, _HIGHEST)),
            scatter=xp.minimum(state.scatter, _HIGHEST * scatter_limit),
            raised=indicator(xp, highest > 1) * (state.raised + 1),
        )

    def _diagnose(self, averages: Averages, each: Departures, absent: Array) -> Alarm:
        """The column that departs most, and the shape of its departure."""
        xp, raised = self.xp, averages.raised
        lasting = xp.matmul(averages.slow, self.normal["precision"]) * self.deviation
        sizes = xp.abs(each.mean + lasting) + xp.sqrt(each.square) + 1e-6
        column, worst = self._largest((1 - absent) * sizes)
        length, area, moment, square = (
            xp.sum(worst * part, keepdims=True)
            for part in (each.length, each.area, each.moment, each.square)
        )
        is_ramp = indicator(xp, moment > _RAMP_CENTROID * area * length)
        is_ramp = is_ramp * indicator(xp, length >= _SHAPE_ROWS)
        # Noise is large, but does not keep to one side.
        is_noise = indicator(xp, square > _NOISY) * indicator(xp, length < _SHAPE_ROWS)
        is_noise = is_noise * indicator(xp, raised > 2 * length + 2)
        kind = xp.maximum(xp.maximum(_RAMP * is_ramp, _NOISE * is_noise), _SHIFT)
        kind = kind * averages.follows * indicator(xp, raised > 0)
        return self._alarm(column, kind, xp.maximum(length, raised))

    def _largest(self, scores: Array) -> tuple[Array, Array]:
        """The position of the first largest score, and a one-hot vector for it."""
        xp = self.xp
        column = xp.min(xp.where(scores >= xp.max(scores), self.positions, NEVER), keepdims=True)
        return column, indicator(xp, column == self.positions)

    def _either(self, first: Alarm, second: Alarm) -> Alarm:
        pairs = zip(first, second, strict=True)
        return Alarm(*(self.xp.where(first.kind > 0, *pair) for pair in pairs))

    def _alarm(self, column: Array, kind: Array, rows: Array) -> Alarm:
        return Alarm(
            self.xp.where(kind > 0, column, -1.0), kind, self.xp.where(kind > 0, rows, 0.0)
        )
