"""One row through the correction and the interval, and later its label."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from models.streams import intervals
from models.streams.arrays import Array, indicator
from models.streams.correction import Correction, Filters
from models.streams.intervals import Widths
from models.streams.normal import ABSURD, standardise

_FARTHEST = 5.0  # standard deviations: beyond them a straight line is not to be trusted
_CLOCK = 2.0**23  # rows are counted modulo this, which float32 holds exactly
_WILD = 8.0  # times a row's scale, by which a label must miss to be taken for a code
_WARM_UP = 10.0  # labels at which the filters have half their say in a row's scale


class Clock(NamedTuple):
    now: Array
    age: Array  # rows since the last labelled one


class Learnt(NamedTuple):
    """The state."""

    filters: Filters
    widths: Widths
    clock: Clock
    wild_label: Array  # the last one


class Ticket(NamedTuple):
    """What must be kept of a row until its label comes."""

    issued_at: Array
    estimate: Array  # the model's own; NaN if the row had no source
    correction: Array
    scale: Array
    half_widths: Array
    terms: Array
    each: Array  # every filter's correction


class Learner:
    """Works in standard deviations of the target. `xp` is numpy, or keras.ops for an export."""

    def __init__(self, xp: Any, scales: Mapping[str, Array], level: float) -> None:
        self.xp, self.scales, self.level = xp, scales, level
        self.correction = Correction(xp, scales["axes"].shape[1])

    def start(self, sigma: float, quantiles: np.ndarray) -> Learnt:
        """From the model's usual sigma, and how many its interval reaches below and above."""
        widths = Widths(np.log(quantiles), np.zeros(1))
        zero = np.zeros(1)
        return Learnt(self.correction.start(sigma), widths, Clock(zero, zero), zero)

    def predict(
        self, state: Learnt, estimate: Array, sigma: Array, readings: Array
    ) -> tuple[Learnt, Ticket]:
        xp, now = self.xp, state.clock.now + 1
        clock = Clock(now - _CLOCK * indicator(xp, now >= _CLOCK), state.clock.age + 1)
        inputs = xp.matmul(standardise(xp, readings, self.scales, _FARTHEST), self.scales["axes"])
        centred = standardise(xp, estimate, {"centre": 0.0, "inverse_scale": 1.0}, _FARTHEST)
        terms = self.correction.terms(centred, inputs)
        each, correction, spread = self.correction.predict(state.filters, terms, clock.age)
        # The model knows which rows are hard, and the filters how stale their knowledge is.
        say = 0.5 * state.filters.labels / (state.filters.labels + _WARM_UP)
        scale = sigma * xp.exp(say * xp.log(spread / sigma))
        half_widths = intervals.half_widths(xp, state.widths, scale)
        ticket = Ticket(clock.now, estimate, correction, scale, half_widths, terms, each)
        return state._replace(clock=clock), ticket

    def is_code(self, state: Learnt, ticket: Ticket, label: Array) -> Array:
        """Whether a label stands for no label, as -9999 may: it is absurd, or wild once again."""
        xp = self.xp
        repeats = xp.logical_and(self._is_wild(ticket, label), label == state.wild_label)
        return xp.logical_or(repeats, xp.abs(label) > ABSURD)

    def observe(self, state: Learnt, ticket: Ticket, label: Array) -> Learnt:
        """The state after a row's label. Neither the label nor the row's estimate may be NaN."""
        xp, clock, error = self.xp, state.clock, label - ticket.estimate
        waited = clock.now - ticket.issued_at
        waited = waited + _CLOCK * indicator(xp, waited < 0)
        gap = xp.maximum(clock.age - waited, 1.0)
        left = error - ticket.correction
        return Learnt(
            self.correction.update(state.filters, ticket.terms, ticket.each, error, gap),
            intervals.update(xp, state.widths, left, ticket.scale, ticket.half_widths, self.level),
            Clock(clock.now, waited),
            xp.where(self._is_wild(ticket, label), label, state.wild_label),
        )

    def _is_wild(self, ticket: Ticket, label: Array) -> Array:
        return self.xp.abs(label - ticket.estimate - ticket.correction) > _WILD * ticket.scale
