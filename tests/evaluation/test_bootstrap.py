import numpy as np
import pytest
from scipy import stats

from evaluation.bootstrap import bootstrap, bootstrap_means, share_interval

SQUARED = np.random.default_rng(0).normal(size=200) ** 2


def root_mean(values):
    return np.sqrt(np.mean(values))


def both(values, **options):
    return bootstrap(root_mean, values, **options), bootstrap_means(np.sqrt, values, **options)


def test_intervals_match_scipy():
    expected = stats.bootstrap((SQUARED,), root_mean, method="percentile", rng=1, n_resamples=4000)
    for estimate in both(SQUARED):
        assert estimate.value == pytest.approx(root_mean(SQUARED))
        assert estimate[1:] == pytest.approx(tuple(expected.confidence_interval), abs=0.01)


def test_repeated_visits_add_no_certainty():
    groups = np.repeat([f"p{number}" for number in range(200)], 4)
    np.testing.assert_allclose(both(np.repeat(SQUARED, 4), groups=groups), both(SQUARED))
    hits = SQUARED < 2
    assert share_interval(np.repeat(hits, 4), groups) == pytest.approx(share_interval(hits))


def test_many_rows_get_the_textbook_interval():
    values = np.sort(np.random.default_rng(0).normal(size=200_000))
    estimate = bootstrap_means(np.positive, values)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.08)


@pytest.mark.parametrize("hits", [0, 43, 48])
def test_shares_get_wilsons_interval(hits):
    expected = stats.binomtest(hits, 48).proportion_ci(method="wilson")
    assert share_interval(np.arange(48) < hits)[1:] == pytest.approx(tuple(expected), abs=1e-12)


def test_one_unit_gives_no_interval():
    for estimate in both(SQUARED, groups=np.zeros(200)):
        assert np.isnan(estimate[1:]).all()
