import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from evaluation.screening import boundary, screen


def test_whole_scores_are_cut_half_a_point_lower():
    assert boundary(24, whole_scores=False) == 24
    assert boundary(24, whole_scores=True) == boundary(23.2, whole_scores=True) == 23.5


def test_figures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    chance = rng.uniform(size=60).round(1)  # with ties
    is_case = rng.uniform(size=60) < chance
    result = screen(chance, is_case, np.arange(60))
    assert result.auroc.value == pytest.approx(roc_auc_score(is_case, chance))
    assert result.auroc.low < result.auroc.value < result.auroc.high
    assert result.sensitivity.value == pytest.approx(recall_score(is_case, chance >= 0.5))
    assert result.specificity.value == pytest.approx(recall_score(~is_case, chance < 0.5))


def test_with_no_cases_only_specificity_is_known():
    result = screen(np.array([0.1, 0.9]), np.array([False, False]), np.arange(2))
    assert np.isnan([result.sensitivity.value, result.auroc.value]).all()
    assert result.specificity.value == 0.5
