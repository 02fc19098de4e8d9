import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evaluation.audit import as_groups, score_groups
from evaluation.two_sample import Shift, shifted_sources, two_sample_test
from models.forecast.numbers import Forecast


def test_auroc_nears_the_best_possible():
    rng = np.random.default_rng(0)
    sides = np.arange(1000) % 2
    features = rng.normal(size=(1000, 5))
    features[:, 0] += 1.5 * sides
    shift = two_sample_test(features, sides)
    assert shift.shift_auroc == pytest.approx(stats.norm.cdf(1.5 / np.sqrt(2)), abs=0.025)
    assert shift.p_value == 0.001


@pytest.mark.parametrize("visits", [1, 3])
def test_false_alarms_are_as_rare_as_stated(visits):
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(30), visits)
    p_values = np.array(
        [
            two_sample_test(rng.normal(size=(30, 8))[groups], groups < 12, groups, seed).p_value
            for seed in range(100)
        ]
    )
    assert np.mean(p_values <= 0.05) <= 0.1
    assert 0.4 < p_values.mean() < 0.6


def test_one_of_three_sides_can_differ_and_missing_rows_are_skipped():
    sides = np.array(["a", "b", "c", None] * 30)
    features = np.random.default_rng(0).normal(size=(120, 3)) + 3 * (sides == "c")[:, None]
    features[:7] = np.nan
    assert two_sample_test(features, sides).p_value == 0.001


def test_constant_features_and_tiny_sides_show_nothing():
    assert two_sample_test(np.ones((40, 2)), np.arange(40) % 2) == (0.5, 1)
    sides = np.arange(60) < 9
    assert np.isnan(two_sample_test(sides[:, None] * 1.0, sides)).all()
    sides, groups = np.arange(60) < 30, np.arange(60) // 5
    assert np.isnan(two_sample_test(sides[:, None] * 1.0, sides, groups)).all()


def test_a_shift_must_be_both_large_and_unlikely():
    shifts = {"a": Shift(0.9, 0.001), "b": Shift(0.55, 0.001), "c": Shift(0.7, 0.03), "d": Shift()}
    assert shifted_sources(shifts) == ["a"]


def test_groups_ignore_spelling_and_measures_are_halved():
    assert list(as_groups(["F", " f ", "M", None, np.nan, ""])) == ["F", "F", "M", None, None, None]
    assert list(as_groups([1.0, 2, np.nan])) == ["1", "2", None]
    halves = ["up to 66"] * 7 + ["over 66"] * 7 + [None]
    assert list(as_groups([*range(60, 74), None])) == halves
    assert list(as_groups([*map(str, range(60, 74)), None])) == halves
    assert len(set(as_groups([f"ward {number}" for number in range(14)]))) == 14
    assert as_groups(pd.date_range("2020-01-01", periods=13))[0] == "up to 2020-01-07"


def test_group_scores_find_a_bias_and_give_tiny_groups_no_interval():
    sides = np.array(["a"] * 50 + ["b"] * 50 + ["c"] * 3, object)
    y = np.random.default_rng(0).normal(size=103)
    scores = score_groups(
        y, Forecast.from_members(2.0 * (sides == "b"), 1.0), sides, np.arange(103)
    )
    assert scores["b"]["signed_error"].value == pytest.approx(2 - y[50:100].mean())
    assert scores["b"]["signed_error"].low > scores["a"]["signed_error"].high
    assert scores["b"]["coverage90"].high < 0.6 < scores["a"]["coverage90"].low
    assert np.isnan(scores["c"]["rmse"][1:]).all()
