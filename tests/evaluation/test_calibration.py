import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from evaluation.calibration import linear_calibration, logistic_calibration

RNG = np.random.default_rng(0)
ROWS = np.arange(600)
CHANCE = expit(RNG.normal(-1, 2, 600))
IS_CASE = RNG.uniform(size=600) < expit(0.4 + 0.6 * logit(CHANCE))


@pytest.mark.parametrize("unit", [1, 1e9])
def test_the_line_for_a_number_matches_scipy(unit):
    estimate = unit * RNG.normal(25, 3, 600)
    y = 0.8 * estimate + unit * RNG.normal(6, 2, 600)
    expected, found = stats.linregress(estimate, y), linear_calibration(estimate, y, ROWS)
    assert (found.slope.value, found.intercept.value) == pytest.approx(expected[:2])
    assert found.slope.high - found.slope.value == pytest.approx(1.96 * expected.stderr, rel=0.1)
    gap = stats.ttest_1samp(y - estimate, 0).confidence_interval()
    assert found.in_the_large[1:] == pytest.approx(tuple(gap))


def test_the_line_for_a_chance_matches_scikit_learn():
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(logit(CHANCE)[:, None], IS_CASE)
    shift = optimize.brentq(lambda a: np.mean(expit(logit(CHANCE) + a) - IS_CASE), -5, 5)
    found = logistic_calibration(CHANCE, IS_CASE, ROWS)
    values = [each.value for each in found]
    assert values == pytest.approx([expected.coef_.item(), expected.intercept_.item(), shift], 1e-4)
    assert found.slope.low < 0.6 < found.slope.high < 1


def test_repeats_add_no_certainty():
    again = np.tile(ROWS, 3)
    np.testing.assert_allclose(
        logistic_calibration(CHANCE[again], IS_CASE[again], again),
        logistic_calibration(CHANCE, IS_CASE, ROWS),
    )


def test_no_slope_is_made_up_where_none_exists():
    assert np.isnan(logistic_calibration(CHANCE, CHANCE > 0.5, ROWS).slope).all()
    assert np.isnan(logistic_calibration(CHANCE, CHANCE > 2, ROWS)).all()
    constant = linear_calibration(np.full(600, 3.0), CHANCE, ROWS)
    assert np.isnan(constant.slope).all()
    assert constant.in_the_large.value == pytest.approx(CHANCE.mean() - 3)
