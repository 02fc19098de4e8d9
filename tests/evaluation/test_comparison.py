import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evaluation.comparison import holm
from evaluation.dataset import Dataset
from evaluation.row_scores import paired_test
from evaluation.splits import cross_validation

PEOPLE, FOLDS, REPEATS, STUDIES = 60, 5, 3, 200


def test_without_folds_it_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    expected = stats.ttest_rel(first, second)
    found = paired_test(pd.Series(first), pd.Series(second), np.arange(30))
    assert found[1:] == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_repeats_and_visits_add_no_certainty():
    first, second = (
        pd.Series(v**2, name="rmse") for v in np.random.default_rng(0).normal(size=(2, 30))
    )
    once = paired_test(first, second, np.arange(30), 5)
    again = np.tile(np.arange(30), 4)
    copies = (scores[again].reset_index(drop=True) for scores in (first, second))
    assert paired_test(*copies, again, 5) == pytest.approx(once)
    assert once.difference == pytest.approx(first.mean() ** 0.5 - second.mean() ** 0.5)


def test_holms_steps():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.9]), [0.09, 0.04, 0.09, 0.9])
    np.testing.assert_allclose(holm([np.nan, 0.04, 0.01]), [np.nan, 0.04, 0.02])


def simulated_study(seed, lead):
    """Two ridge models cross-validated on two visits of each person, each seeing half the signal.

    The second one's half is stronger by `lead`.
    """
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(PEOPLE), 2)
    views = rng.normal(size=(2, PEOPLE, 8))[:, person] + 0.3 * rng.normal(size=(2, 2 * PEOPLE, 8))
    y = views[:, :, :3].sum(axis=(0, 2)) + rng.normal(size=PEOPLE)[person]
    y += lead * views[1, :, :3].sum(axis=1)
    squared = np.empty((2, REPEATS, len(y)))
    for repeat, splits in enumerate(SPLITS):
        for fit, held in splits:
            for X, errors in zip(views, squared[:, repeat], strict=True):
                weights = np.linalg.solve(X[fit].T @ X[fit] + 10 * np.eye(8), X[fit].T @ y[fit])
                errors[held] = (X[held] @ weights - y[held]) ** 2
    first, second = (pd.Series(errors.ravel(), name="rmse") for errors in squared)
    return paired_test(first, second, np.tile(person, REPEATS), FOLDS)


VISITS = Dataset(None, np.arange(2 * PEOPLE), groups=np.repeat(np.arange(PEOPLE), 2))
SPLITS = [cross_validation(VISITS, FOLDS, seed) for seed in range(REPEATS)]


def test_equally_good_methods_seldom_get_a_winner():
    claimed = [simulated_study(seed, 0).p_value < 0.05 for seed in range(STUDIES)]
    assert np.mean(claimed) <= 0.08


def test_a_lead_of_three_standard_errors_is_mostly_found():
    tests = pd.DataFrame(simulated_study(seed, 0.6) for seed in range(STUDIES))
    lead, error = tests["difference"].mean(), tests["difference"].std()
    assert 2.7 < lead / error < 3.1
    assert (tests["low"] > 0).mean() >= 0.7
