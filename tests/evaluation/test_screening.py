import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from evaluation.case_rules import ClassRule, CutoffRule, balanced_threshold
from evaluation.screening import decision_curve, screen
from models.forecast.classes import ClassForecast
from models.forecast.numbers import Forecast


def test_whole_scores_are_cut_half_a_point_towards_the_cases():
    def boundary(cutoff, **rule):
        return CutoffRule(cutoff=cutoff, whole_scores=True, **rule).boundary

    assert CutoffRule(cutoff=24).boundary == 24
    assert boundary(24) == boundary(23.2) == 23.5
    assert boundary(9, cases="above") == boundary(9.8, cases="above") == 9.5


def test_cases_above_the_cutoff_are_those_with_high_scores():
    rule, y = CutoffRule(cutoff=10, cases="above"), np.array([8.0, 10, 12])
    assert list(rule.is_case(y)) == [False, False, True]
    np.testing.assert_allclose(rule.chance(Forecast.from_members(y, 2)), [0.159, 0.5, 0.841], 0.01)


def test_figures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    chance = rng.uniform(size=60).round(1)  # with ties
    is_case, flagged = rng.uniform(size=60) < chance, chance >= 0.5
    result = screen(chance, flagged, is_case, np.arange(60))
    assert result.auroc.value == pytest.approx(roc_auc_score(is_case, chance))
    assert result.auroc.low < result.auroc.value < result.auroc.high
    assert result.sensitivity.value == pytest.approx(recall_score(is_case, flagged))
    assert result.specificity.value == pytest.approx(recall_score(~is_case, ~flagged))
    assert result.ppv.value == pytest.approx(precision_score(is_case, flagged))
    assert result.npv.value == pytest.approx(precision_score(~is_case, ~flagged))


def test_predictive_values_follow_the_prevalence():
    """Of 1,000 people with 10 cases, this test flags 9 of those and 198 others."""
    is_case = np.arange(200) < 100
    flagged = np.r_[np.arange(100) < 90, np.arange(100) < 20]
    result = screen(flagged * 1.0, flagged, is_case, np.arange(200), prevalence=0.01)
    assert (result.ppv.value, result.npv.value) == pytest.approx((9 / 207, 792 / 793))
    assert result.ppv[1:] == pytest.approx((0.0296, 0.0634), rel=0.08)  # by Mercaldo's logit


def test_with_no_cases_only_specificity_is_known():
    chance = np.array([0.1, 0.9])
    result = screen(chance, chance > 0.5, np.array([False, False]), np.arange(2), 0.1)
    assert np.isnan([result.sensitivity.value, result.auroc.value, result.ppv.value]).all()
    assert result.specificity.value == 0.5


def test_net_benefit_matches_vickers_and_elkins_worked_example():
    """Of their 902 men 87 were cases. From a chance of 10%, 65 of those and 225 others were."""
    chance = np.repeat([0.1, 0.09, 0.3, 0.02], [65, 22, 225, 590])
    line = decision_curve(chance, np.arange(902) < 87).set_index("threshold").loc[0.1]
    assert tuple(line) == pytest.approx((0.0443, -0.0039), abs=5e-5)


def test_net_benefit_at_a_prevalence_is_that_of_such_a_sample():
    chance = np.random.default_rng(0).uniform(size=40)
    rare = np.r_[0:20, np.tile(np.arange(20, 40), 9)]
    expected = decision_curve(chance[rare], rare < 20)
    np.testing.assert_allclose(decision_curve(chance, np.arange(40) < 20, 0.1), expected)


def forecast_of(chance):
    return ClassForecast.from_proba(np.c_[chance, 1 - chance], ["ill", "well"])


def test_the_balanced_threshold_lies_midway_between_two_like_groups():
    """Whatever the share of cases, and however badly the chances are calibrated."""
    rng = np.random.default_rng(0)
    threshold = balanced_threshold(expit(rng.normal(-2, 1, 2000)), expit(rng.normal(-4, 1, 9000)))
    assert threshold == pytest.approx(expit(-3), rel=0.05)
    assert 0.1 < balanced_threshold(np.full(8, 0.9), np.full(40, 0.1)) < 0.9


@pytest.mark.parametrize("asked", [0.8, 0.95])
def test_few_cases_still_give_the_sensitivity_asked_for(asked):
    rule, y = ClassRule(positive="ill", sensitivity=asked), np.array(["ill"] * 12, object)
    samples = np.random.default_rng(0).uniform(size=(300, 12))
    thresholds = [rule.learn_threshold(y, y, forecast_of(chances)) for chances in samples]
    assert 1 - np.mean(thresholds) == pytest.approx(asked, abs=0.015)


def test_without_held_out_rows_the_threshold_is_the_share_of_cases():
    rule, y = CutoffRule(cutoff=2), np.arange(10.0)
    assert rule.learn_threshold(y, y[:0], None) == 0.2
    assert rule.learn_threshold(y + 5, y[:0], None) == 0.5  # with no case at all


def test_a_rule_with_no_threshold_flags_the_likeliest():
    forecast = ClassForecast.from_proba([[0.4, 0.3, 0.3], [0.4, 0.5, 0.1]], list("abc"))
    assert list(ClassRule(positive="a").flagged(forecast)) == [True, False]
    assert list(CutoffRule(cutoff=0).flagged(Forecast.from_members([-0.1, 0.1], 1))) == [
        True,
        False,
    ]


def test_a_probable_case_is_flagged_even_where_the_balance_lies_higher():
    y = np.array(["ill", "well"] * 10, object)
    held_out = forecast_of(np.tile([0.95, 0.8], 10))
    assert ClassRule(positive="ill").learn_threshold(y, y, held_out) == 0.5
