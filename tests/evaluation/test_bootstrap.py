import numpy as np
import pytest
from scipy import stats

from evaluation.bootstrap import bootstrap_auroc, bootstrap_means, share_interval

SQUARED = np.random.default_rng(0).normal(size=200) ** 2
IS_CASE = np.arange(200) < 50
SCORES = (np.random.default_rng(1).normal(size=200) + IS_CASE).round(1)  # with ties


def root_mean(values):
    return np.sqrt(np.mean(values))


def test_intervals_match_scipy():
    expected = stats.bootstrap((SQUARED,), root_mean, method="percentile", rng=1, n_resamples=4000)
    estimate = bootstrap_means(np.sqrt, SQUARED)
    assert estimate.value == pytest.approx(root_mean(SQUARED))
    assert estimate[1:] == pytest.approx(tuple(expected.confidence_interval), abs=0.01)


def test_the_aurocs_interval_matches_scipy():
    def auroc(scores, is_case):
        gaps = scores[is_case == 1][:, None] - scores[is_case == 0]
        return np.mean(gaps > 0) + np.mean(gaps == 0) / 2

    options = {"paired": True, "method": "percentile", "rng": 1, "n_resamples": 2000}
    expected = stats.bootstrap((SCORES, IS_CASE), auroc, **options).confidence_interval
    estimate = bootstrap_auroc(SCORES, IS_CASE, np.arange(200))
    assert estimate.value == pytest.approx(auroc(SCORES, IS_CASE))
    assert estimate[1:] == pytest.approx(tuple(expected), abs=0.01)


def test_repeated_visits_add_no_certainty():
    def estimates(rows):
        hits = SQUARED[rows] < 2
        return [
            bootstrap_means(np.sqrt, SQUARED[rows], groups=rows),
            bootstrap_auroc(SCORES[rows], IS_CASE[rows], rows),
            share_interval(hits, rows),
        ]

    rows = np.arange(200)
    np.testing.assert_allclose(estimates(np.repeat(rows, 4)), estimates(rows), atol=0.005)


def test_many_rows_get_the_textbook_interval():
    values = np.sort(np.random.default_rng(0).normal(size=200_000))
    estimate = bootstrap_means(np.positive, values)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)


@pytest.mark.parametrize("hits", [0, 43, 48])
def test_shares_get_wilsons_interval(hits):
    expected = stats.binomtest(hits, 48).proportion_ci(method="wilson")
    assert share_interval(np.arange(48) < hits)[1:] == pytest.approx(tuple(expected), abs=1e-12)


def test_one_unit_gives_no_interval():
    assert np.isnan(bootstrap_means(np.sqrt, SQUARED, groups=np.zeros(200))[1:]).all()
    assert np.isnan(bootstrap_auroc(SCORES, IS_CASE, np.zeros(200))[1:]).all()
