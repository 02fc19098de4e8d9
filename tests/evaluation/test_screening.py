import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from evaluation.screening import CaseRule, screen
from models.forecast.numbers import Forecast


def test_whole_scores_are_cut_half_a_point_towards_the_cases():
    def boundary(cutoff, **rule):
        return CaseRule(cutoff=cutoff, whole_scores=True, **rule).boundary

    assert CaseRule(cutoff=24).boundary == 24
    assert boundary(24) == boundary(23.2) == 23.5
    assert boundary(9, cases="above") == boundary(9.8, cases="above") == 9.5


def test_cases_above_the_cutoff_are_those_with_high_scores():
    rule, y = CaseRule(cutoff=10, cases="above"), np.array([8.0, 10, 12])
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
