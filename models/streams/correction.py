"""Correcting the estimate from late labels, with a bank of Kalman filters on the model's error.

Each filter takes the error to be linear in the inputs and the estimate, plus a passing disturbance.
They differ in how fast these change, and one never corrects. They are weighed by the errors of the
forecasts that they really made, so the weights suit whatever delay the labels have.
Everything is in standard deviations of the target.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from models.streams.arrays import Array

# Variances are in units of the noise's, so that a filter's gain does not depend on the scale.
_DRIFT_RATES = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2)  # for each row
_DRIFT_VARIANCE = 3.0
_DISTURBANCES = ((0.0, 1.0), (1.0, 0.3), (4.0, 0.1), (16.0, 0.1), (16.0, 0.01))  # variance, rate
_MEMORY = 500.0  # labels
_SHARPNESS = 0.2  # the share of those labels that count as independent
_HEAD_START = 4.0  # of the filter that never corrects, in log odds
_HUBER = 4.0  # root mean squares at which an error is cut off
_NOISE_MEMORY = 50.0


class Filters(NamedTuple):
    """The state. The last coefficient is the disturbance."""

    coefficients: Array  # (filters, terms)
    covariance: Array  # (filters, terms, terms)
    noise: Array  # (filters,): recent mean square of the standardised innovations
    loss: Array  # (filters,): recent mean squared error of the forecasts
    labels: Array  # (1,): the discounted count behind `loss`


class Correction:
    """`xp` is numpy, or keras.ops for an export."""

    def __init__(self, xp: Any, inputs: int) -> None:
        self.xp = xp
        grid = [(0.0, 0.0, 0.0, 1.0)]
        grid += [(_DRIFT_VARIANCE, rate, *d) for rate, d in product(_DRIFT_RATES, _DISTURBANCES)]
        drift, drift_rate, disturbance, disturbance_rate = np.array(grid).T
        shares = np.array([1.0, 1.0, *[1 / max(inputs, 1) ** 0.5] * inputs])
        self.variance = np.column_stack([np.outer(drift, shares), disturbance])
        self.rate = np.column_stack([np.outer(drift_rate, shares > 0), disturbance_rate])
        self.prior = np.where(drift == 0, _HEAD_START, 0.0)
        self.identity = np.eye(inputs + 3)

    def start(self, sigma: float) -> Filters:
        """`sigma` is the model's usual error."""
        usual = np.full(len(self.prior), sigma**2)
        covariance = self.variance[:, None] * self.identity
        return Filters(np.zeros_like(self.variance), covariance, usual, usual, np.zeros(1))

    def terms(self, estimate: Array, inputs: Array) -> Array:
        one = self.xp.ones_like(estimate)
        return self.xp.concatenate([one, estimate, inputs, one], axis=0)

    def predict(self, state: Filters, terms: Array, age: Array) -> tuple[Array, Array, Array]:
        """Each filter's correction `age` rows after the last labelled one; their weighted mean;
        and how much less sure the filters are than of a known coefficient, as a factor on sigma."""
        xp = self.xp
        kept, renewed = self._decay(age)
        seen = kept * terms
        each = xp.sum(state.coefficients * seen, axis=1)
        spread = xp.sum(xp.sum(state.covariance * seen[:, None, :], axis=2) * seen, axis=1)
        variance = 1 + spread + xp.sum(renewed * terms * terms, axis=1)
        evidence = self.prior - _SHARPNESS * state.labels * xp.log(state.loss / xp.min(state.loss))
        weights = xp.exp(evidence - xp.max(evidence))
        weights = weights / xp.sum(weights)
        total = xp.sum(weights * each, keepdims=True)
        return each, total, xp.sqrt(xp.sum(weights * variance * state.noise, keepdims=True))

    def update(
        self, state: Filters, terms: Array, each: Array, error: Array, gap: Array
    ) -> Filters:
        """Learn the model's `error` on a row that came `gap` rows after the last labelled one."""
        xp = self.xp
        kept, renewed = self._decay(gap)
        coefficients = kept * state.coefficients
        covariance = state.covariance * (kept[:, :, None] * kept[:, None, :])
        covariance = covariance + renewed[:, None, :] * self.identity
        gain = xp.sum(covariance * terms, axis=2)
        spread = xp.sqrt(1 + xp.sum(gain * terms, axis=1))
        limit = _HUBER * xp.sqrt(state.noise)
        innovation = (error - xp.sum(coefficients * terms, axis=1)) / spread
        innovation = xp.minimum(xp.maximum(innovation, -limit), limit)
        gain = gain / spread[:, None]
        # A wild label is pulled in once for all filters, so that it favours none.
        reach = _HUBER * xp.sqrt(xp.min(state.loss))
        error = xp.minimum(xp.maximum(error, xp.min(each) - reach), xp.max(each) + reach)
        labels = state.labels * (1 - 1 / _MEMORY) + 1
        return Filters(
            coefficients + gain * innovation[:, None],
            covariance - gain[:, :, None] * gain[:, None, :],
            state.noise + (innovation * innovation + _TINY - state.noise) / _NOISE_MEMORY,
            state.loss + ((error - each) * (error - each) + _TINY - state.loss) / (labels + 1),
            labels,
        )

    def _decay(self, rows: Array) -> tuple[Array, Array]:
        """The share of a coefficient that outlasts `rows`, and the variance that takes its place.

        This is exp(-rate * rows) to second order: float32 would round 1 - exp(-1e-7) away.
        """
        elapsed = self.rate * rows
        growth = elapsed * (1 + elapsed / 2)
        kept = 1 / (1 + growth)
        return kept, self.variance * growth * kept * (1 + kept)


_TINY = 1e-10
