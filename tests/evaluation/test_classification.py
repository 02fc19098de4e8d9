import numpy as np
import pytest
from sklearn import metrics

from evaluation import classification as measures

RNG = np.random.default_rng(0)
MEMBERS = RNG.dirichlet(np.ones(4), size=(300, 3))
POOLED = MEMBERS.mean(axis=1)
LABELS = RNG.integers(4, size=300)


def test_accuracy_and_nll_match_scikit_learn():
    singles = [
        metrics.accuracy_score(LABELS, member.argmax(1)) for member in MEMBERS.swapaxes(0, 1)
    ]
    assert measures.accuracy(LABELS, MEMBERS[:, 0]) == singles[0]
    assert measures.accuracy(LABELS[:, None], MEMBERS) == pytest.approx(np.mean(singles))
    assert measures.class_nll(LABELS, POOLED) == pytest.approx(metrics.log_loss(LABELS, POOLED))


def test_class_scores_match_scikit_learn():
    expected = metrics.roc_auc_score(LABELS, POOLED, multi_class="ovr")
    assert measures.class_auroc(LABELS, POOLED) == pytest.approx(expected)
    expected = metrics.balanced_accuracy_score(LABELS, POOLED.argmax(axis=1))
    assert measures.balanced_accuracy(LABELS, POOLED) == pytest.approx(expected)


def test_calibration_error_by_hand():
    probabilities = np.array([[0.9, 0.1]] * 4 + [[0.3, 0.7]])
    error = measures.expected_calibration_error(np.array([0, 0, 1, 1, 1]), probabilities)
    assert error == pytest.approx(0.8 * 0.4 + 0.2 * 0.3)


def test_spread_of_members_by_hand():
    members = np.array([[[1.0, 0], [1, 0], [0, 1]]])
    assert measures.pair_disagreement(members) == pytest.approx(2 / 3)
    assert measures.member_variance(members) == pytest.approx(2 / 9)


def test_detection_by_hand():
    familiar, unfamiliar = np.arange(1.0, 101), np.array([50.5, 95, 95.5, 200])
    assert measures.detection_auroc(familiar, unfamiliar) == pytest.approx(
        (50 + 94.5 + 95 + 100) / 400
    )
    assert measures.fpr_at_95_tpr(familiar, unfamiliar) == 0.5


def test_mcnemar_counts_only_the_rows_that_differ():
    one, other = np.ones(100, bool), np.arange(100) >= 5
    assert measures.mcnemar_p_value(one, other) == pytest.approx(2 / 2**5)
    assert measures.mcnemar_p_value(one, one) == 1
