import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

from features import ridge
from features.reduction import fit_reduction, reduce, ridge_targets

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("columns", [8, 90])
def test_ridge_agrees_with_scikit_learn(monkeypatch, form, columns):
    X = RNG.random((60, columns)) * (RNG.random((60, columns)) < 0.3)
    targets, held = X[:, :2] + RNG.normal(size=(60, 2)), np.eye(3)[np.arange(60) % 3]
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([2 / X.var(axis=0).sum()]))
    monkeypatch.setattr(ridge, "_SPARSE_PENALTIES", np.array([2 * 60 / np.sum(X**2)]))
    slopes, intercepts = ridge.fit_ridge(form(X), targets, 1 - held, held)
    expected = Ridge(2).fit(X[held[:, 1] == 0], targets[held[:, 1] == 0])
    assert_allclose(slopes[:, 1], expected.coef_.T, atol=5e-3)
    assert_allclose(intercepts[1], expected.intercept_, atol=5e-3)


def test_training_rows_look_like_new_ones():
    """With more columns than rows, an estimate within the fold would be near perfect."""
    signal = RNG.normal(size=(600, 1))
    wide = (RNG.normal(size=(600, 400)) + 0.1 * signal).astype("f4")
    targets = signal + 0.7 * RNG.normal(size=(600, 1))
    reduction, old = fit_reduction(wide[:300], targets[:300], np.arange(300), seed=0)
    new = reduce(reduction, wide[300:])
    skills = [
        np.corrcoef(x[:, 0], t[:, 0])[0, 1] for x, t in [(old, targets[:300]), (new, targets[300:])]
    ]
    assert 0.5 < skills[0] < skills[1] + 0.08
    assert (np.abs(old.mean(axis=0) - new.mean(axis=0)) < 0.6 * old.std(axis=0)).all()
    assert reduce(reduction, 3 * wide[:1])[0, 2] > old[:, 2].max()


def test_knowing_only_who_a_row_is_from_earns_no_estimate():
    people = np.repeat(np.arange(40), 5)
    wide = (RNG.normal(size=(40, 100))[people] + 0.1 * RNG.normal(size=(200, 100))).astype("f4")
    targets = RNG.normal(size=(40, 1))[people]
    assert fit_reduction(wide, targets, np.arange(200), seed=0)[1][:, 0].any()
    reduction, old = fit_reduction(wide, targets, people, seed=0)
    assert not old[:, 0].any()
    assert not reduce(reduction, wide)[:, 0].any()


def test_a_skewed_target_is_learnt_as_its_log_and_an_unknown_one_not_at_all():
    logs = pd.Series([*RNG.normal(size=50), np.nan])
    assert_allclose(ridge_targets(np.exp(logs))[""], (logs - logs.mean()) / logs.std())
    classes = ridge_targets(pd.Series(["no", "yes", None], dtype="category"))
    assert_allclose(classes["yes"], [0, 1, np.nan])
