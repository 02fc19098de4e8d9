import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from deepsplit import DeepSplitRegressor

EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A repeated row falls into other batches and held-out folds than a weighted one."
    ),
}


@pytest.mark.filterwarnings("ignore::configs.errors.InputWarning")
@parametrize_with_checks(
    [DeepSplitRegressor(n_members=2, epochs=10, random_state=0)],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
