import numpy as np
from numpy.testing import assert_allclose

from models.streams.correction import Correction


def test_each_filter_is_a_gaussian_process_regression():
    rng = np.random.default_rng(0)
    correction, errors = Correction(np, inputs=2), 0.3 * rng.normal(size=20)
    terms = np.array([correction.terms(rng.normal(size=1), rng.normal(size=2)) for _ in range(21)])
    state = correction.start(sigma=1.0)
    for row, error in zip(terms, errors, strict=False):
        state = correction.update(state, row, np.zeros(len(state.loss)), error, 1.0)
    found = correction.predict(state, terms[-1], 1.0)[0]
    lags = np.abs(np.subtract.outer(range(21), range(21)))[..., None]
    for each, variance, rate in zip(found, correction.variance, correction.rate, strict=True):
        kernel = np.sum(terms[:, None] * terms * variance * np.exp(-rate * lags), axis=-1)
        expected = kernel[-1, :-1] @ np.linalg.solve(kernel[:-1, :-1] + np.eye(20), errors)
        assert_allclose(each, expected, atol=2e-3)
