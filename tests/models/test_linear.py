import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from deepsplit import DeepSplitRegressor, load
from models.members.linear import blend_share, fit_linear

OWNERS = np.repeat([0, 1], [3, 200])


def rows(count, seed):
    """Three columns that tell the target, beside two hundred of noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, len(OWNERS)))
    return X, 5 + X[:, :3] @ [1.0, -1.0, 0.5] + rng.normal(0, 0.3, count)


def test_a_wide_source_of_noise_does_not_drown_a_narrow_one():
    (X, y), (new, truth) = rows(50, 0), rows(500, 1)
    coefficients, intercept = fit_linear(X, y, OWNERS, np.ones(50), 0)
    ridge = RidgeCV(np.logspace(-2, 4, 25)).fit(X, y)
    np.testing.assert_allclose(coefficients[:3], [1, -1, 0.5], atol=0.15)
    assert np.std(new @ coefficients + intercept - truth) < 0.4 * np.std(ridge.predict(new) - truth)


def test_a_row_with_no_weight_teaches_nothing():
    X, y = rows(50, 0)
    weighted = fit_linear(X, np.r_[1e6, y[1:]], OWNERS, np.r_[0, np.ones(49)], 0)
    np.testing.assert_allclose(weighted[0], fit_linear(X[1:], y[1:], OWNERS, np.ones(49), 0)[0])


@pytest.mark.parametrize(
    ("count", "share", "within"), [(0, 0.5, 1e-9), (8, 0.5, 0.15), (4000, 0.8, 0.03)]
)
def test_the_share_starts_at_a_half_and_tends_to_the_inverse_variances(count, share, within):
    errors = np.random.default_rng(0).normal(size=(2, count, 1)) * [[[2]], [[1]]]
    assert blend_share(errors, np.ones((count, 1))) == pytest.approx(share, abs=within)


def test_few_wide_rows_gain_from_it_and_it_is_saved(tmp_path):
    def sources(X):
        return {"narrow": X[:, :3], "wide": X[:, 3:]}

    (X, y), (new, truth) = rows(50, 0), rows(200, 1)
    with_it, without = (
        DeepSplitRegressor(settings=settings, trust=False, random_state=0).fit(sources(X), y)
        for settings in (None, {"linear": False})
    )
    answers = with_it.predict(sources(new))
    assert np.std(answers - truth) < 0.8 * np.std(without.predict(sources(new)) - truth)
    with_it.save(tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").predict(sources(new)), answers, atol=1e-6)
