import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from features.layout import UNSEEN, Column, SourceLayout
from models.encoding import PCA_LIMIT, fit_encoder
from models.folds import deal_folds, sample_rows


def numbers(width):
    return SourceLayout(name="s", columns=tuple(Column(name=f"x{i}") for i in range(width)))


def encoded(encoder, raw):
    return encoder.reduce(encoder.expand(raw))


def test_numbers_categories_and_gaps():
    kind = Column(name="kind", kind="category", categories=("a", "b"))
    source = SourceLayout(name="s", columns=(Column(name="x"), kind, Column(name="constant")))
    encoder, _ = fit_encoder(source, np.array([[1, 0, 7], [3, 1, 7], [np.nan, 1, 7]]))
    new = np.array([[4, 0, 9], [np.nan, UNSEEN, 7]], "float32")
    # z of x, z of the constant, a, b, x is empty
    np.testing.assert_array_equal(encoder.expand(new), [[2, 0, 1, 0, 0], [0, 0, 0, 0, 1]])


def test_daily_dates_get_a_weekly_cycle():
    source = SourceLayout(name="s", columns=(Column(name="day", kind="date"),))
    _, features = fit_encoder(source, np.arange(28.0)[:, None])
    angle = 2 * np.pi * np.arange(28) / 7
    np.testing.assert_allclose(features[:, 1:], np.c_[np.sin(angle), np.cos(angle)], atol=1e-5)


@pytest.mark.parametrize("shape", [(30, 80), (80, 12)])
def test_components_are_those_of_scikit_learn(shape):
    raw = np.random.default_rng(0).lognormal(size=shape)
    _, features = fit_encoder(numbers(shape[1]), raw, 4)
    wanted = PCA(4).fit_transform(StandardScaler().fit_transform(raw))
    np.testing.assert_allclose(features, wanted / wanted[:, 0].std(), atol=1e-4)


def test_cross_fitted_scores_spread_as_new_rows_do():
    train, new = np.random.default_rng(0).normal(size=(2, 60, 1000)).astype("float32")
    encoder, cross_fitted = fit_encoder(numbers(1000), train, 10, cross_fit=True)
    spread = np.std(encoded(encoder, new))
    assert np.std(encoded(encoder, train)) > 3 * spread
    assert cross_fitted.std() < 1.2 * spread


def test_one_wild_column_cannot_drag_the_components():
    raw = np.random.default_rng(0).normal(size=(50, 200)).astype("float32")
    encoder, _ = fit_encoder(numbers(200), raw, 3)
    wild, edge = raw[:1].copy(), raw[:1].copy()
    wild[0, 0], edge[0, 0] = np.inf, raw[:, 0].mean() + PCA_LIMIT * raw[:, 0].std()
    np.testing.assert_allclose(encoded(encoder, wild), encoded(encoder, edge), atol=1e-4)


def test_folds_hold_every_row_once_and_keep_groups_whole():
    groups = np.random.default_rng(0).choice(list("abcdefghij"), 100)
    folds = deal_folds(100, 4, groups)
    assert sorted(np.concatenate(folds)) == list(range(100))
    assert sum(len(set(groups[fold])) for fold in folds) == 10
    assert len(deal_folds(100, 4, np.zeros(100))) == 4
    assert len(set(sample_rows(100, 30))) == 30


def test_long_tails_are_compressed_unless_the_target_follows_one_in_a_line():
    rng = np.random.default_rng(0)
    sparse = rng.lognormal(0, 1.3, (2, 500)) * (rng.random((2, 500)) < 0.3)
    raw = np.column_stack([*sparse, rng.uniform(size=500), 1e3 * rng.standard_cauchy(500)])
    raw[0, 0] = np.nan
    targets = (4 * (sparse[0] > 0) + sparse[1])[:, None]
    encoder, features = fit_encoder(numbers(4), raw, targets=targets)
    wanted = raw.copy()
    wanted[:, 0] = np.log1p(4 * raw[:, 0] / np.median(raw[raw[:, 0] > 0, 0]))
    wanted = np.nan_to_num(StandardScaler().fit_transform(wanted))
    np.testing.assert_allclose(features[:, :4], wanted, atol=1e-4)
    assert encoder.invent(50, rng)[:, 0].min() == 0
    assert fit_encoder(numbers(4), raw)[0].knees is None
