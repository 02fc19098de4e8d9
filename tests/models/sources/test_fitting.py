"""What users of similar libraries complain of, and other things `fit` must get right."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deepsplit import AnchoredEnsembleRegressor, DeepSplitRegressor, InputError, InputWarning
from models.inputs.rows import deal_holdout, split_holdout, with_copies
from models.sizing import regime_for
from models.trainer import program

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data(draw):
    return draw(120, seed=3)


def test_the_targets_unit_does_not_matter(quick, data):
    X, y = data
    mean, sigma = quick().fit(X, y).predict(X, return_std=True)
    for a, b in [(40_000, 250_000), (-3, 7), (1e-9, 0)]:
        moved_mean, moved_sigma = quick().fit(X, a * y + b).predict(X, return_std=True)
        np.testing.assert_allclose((moved_mean - b) / a, mean, atol=1e-5)
        np.testing.assert_allclose(moved_sigma / abs(a), sigma, rtol=1e-5)


def test_wild_values_give_no_nan(quick, data):
    X, y = data[0].copy(), data[1].copy()
    X.loc[0, "a"], X.loc[1, "c"], y[2] = 1e30, np.nan, 1e12
    with pytest.warns(InputWarning, match=r"1e\+?12"):
        model = quick().fit(X, y)
    assert model.target_scale_ < 3
    assert np.isfinite(model.history_[["training", "validation"]]).all(axis=None)
    assert np.isfinite(model.predict_dist(X).logpdf(y)).all()


def test_constant_columns_and_a_constant_target(quick, data):
    X = data[0].assign(b=1.0, c=0.0, d=0.0)
    mean, sigma = quick().fit(X, np.full(len(X), 42.0)).predict(X, return_std=True)
    np.testing.assert_allclose(mean, 42, rtol=1e-5)
    assert ((sigma > 0) & (sigma < 1e-3)).all()


def test_the_paper_preset_follows_equations_6_and_7(quick, data):
    X, y = data
    y = np.exp(y / 3)
    model = quick(preset="paper").fit(X, y)
    features = model.source_features(X).values()
    outputs = np.asarray(model.network_({f"source_{i}": part for i, part in enumerate(features)}))
    means, sigmas = y.mean() + y.std() * outputs[..., :1], y.std() * outputs[..., 2:]
    expected = np.mean(sigmas**2 + means**2, axis=1) - means.mean(axis=1) ** 2
    forecast = model.predict_dist(X)
    np.testing.assert_allclose(forecast.mean, means.mean(axis=(1, 2)), atol=1e-5)
    np.testing.assert_allclose(forecast.source_sigma**2, expected, rtol=1e-4)
    np.testing.assert_allclose(forecast.sigma**2, expected.mean(axis=1), rtol=1e-4)


def test_one_seed_gives_one_result_and_leaves_global_generators_alone(quick, data):
    X, y = data
    python_state, numpy_state = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (quick(random_state=seed).fit(X, y).predict(X) for seed in (4, 4, 5))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert random.getstate() == python_state
    np.testing.assert_array_equal(np.random.get_state()[1], numpy_state)  # noqa: NPY002


def test_clone_and_pickle_keep_everything(quick, data):
    X, y = data
    model = quick(bounds=(-1, 1), settings={"training": {"learning_rate": 0.02}}).fit(X, y)
    expected = model.predict_dist(X).to_frame()
    for twin in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(twin.predict_dist(X).to_frame(), expected)


def test_columns_go_by_name(fitted, data):
    X, _ = data
    shuffled = X[["d", "c", "b", "a"]].assign(extra=1)
    np.testing.assert_array_equal(fitted.predict(shuffled), fitted.predict(X))


def test_repeated_fits_build_no_new_programs(quick, data, monkeypatch):
    X, y = data
    quick().fit(X, y)
    monkeypatch.setattr(program.tf, "function", None)
    assert len(quick(random_state=9).fit(X[:100], y[:100]).history_)


def test_weights_move_the_fit_and_zero_removes_a_row(quick, data):
    X, y = data
    odd = np.arange(len(y)) % 2 == 1
    torn = np.where(odd, 1.0, -1.0)
    assert quick(epochs=20).fit(X, torn, np.where(odd, 99, 1)).predict(X).mean() > 0.6
    dropped = quick().fit(X, np.where(odd, y, 1e6), sample_weight=odd)
    np.testing.assert_array_equal(dropped.predict(X), quick().fit(X[odd], y[odd]).predict(X))


def test_a_member_learns_nothing_from_rows_it_holds_out(quick, data):
    X, y = data
    held = np.arange(100, 120)
    options = {
        "cv": [(np.arange(100), held)],
        "settings": {"training": {"checks": 1}, "linear": False},
    }
    swapped = y.copy()
    swapped[held] = y[held[::-1]]
    first, second = (quick(**options).fit(X, target) for target in (y, swapped))
    np.testing.assert_array_equal(first.held_out_rows_, held)
    np.testing.assert_allclose(first.predict(X), second.predict(X), atol=1e-9)


def test_groups_are_held_out_whole():
    groups = np.arange(200) // 7
    for holdout in (
        deal_holdout(np.zeros(200), 5, 0.1, False, groups, seed=0),
        split_holdout(5, np.zeros(200), 5, groups),
    ):
        for trains, holds in zip(holdout.trains.T, holdout.holds.T, strict=True):
            assert holds.any()
            assert not set(groups[trains]) & set(groups[holds])


def test_rows_go_by_their_index(quick, data):
    X, y = data[0].set_axis([f"lot {row}" for row in range(120)]), data[1]
    by_row = {"y": y, "sample_weight": 1 + np.arange(120) % 3, "groups": np.arange(120) // 4}
    shuffled = {
        name: pd.Series(values, X.index).sample(frac=1, random_state=seed)
        for seed, (name, values) in enumerate(by_row.items())
    }
    found, wanted = (quick().fit(X, **given).predict(X) for given in (shuffled, by_row))
    np.testing.assert_array_equal(found, wanted)


def test_the_copies_of_a_row_are_held_out_together(quick, data):
    original = np.random.default_rng(0).permutation(np.tile(np.arange(40), 3))
    model = quick(n_members=1).fit(data[0].iloc[original], data[1][original])
    assert set(np.bincount(original[model.held_out_rows_])) == {0, 3}


def test_copies_join_groups_in_any_kind_of_input():
    rng, original = np.random.default_rng(0), np.r_[np.arange(30), 0]
    y, windows = rng.normal(size=30)[original], rng.normal(size=(30, 20, 5))[original]
    for X in (windows, {"walk": list(windows), "age": y + 1}, pd.DataFrame(windows[:, 0])):
        assert with_copies(X, y, None).tolist() == original.tolist()
        joined = with_copies(X, y, np.arange(31) // 2)
        assert joined.tolist() == [*np.arange(30) // 2, 0]
    assert with_copies(windows[:30], y[:30], None) is None


def test_a_time_splitter_never_trains_on_later_rows():
    holdout = split_holdout(TimeSeriesSplit(8), np.zeros(90), 3, None)
    assert [np.flatnonzero(rows).max() for rows in holdout.trains.T] == [59, 69, 79]
    assert [np.flatnonzero(rows).min() for rows in holdout.holds.T] == [60, 70, 80]


def test_few_levels_earn_no_density_spike(quick, data):
    X, _ = data
    y = np.where(X["c"] > 0, 6.0, 5.0)
    X = X.assign(c=y)
    y[::15] = 11 - y[::15]  # a few large errors among many of none call for heavy tails
    peak = -np.log(np.sqrt(2 * np.pi / 12))  # of a Gaussian as wide as the rounding
    assert quick(epochs=40).fit(X, y).predict_dist(X).logpdf(y).max() <= peak + 1e-3


def test_inside_scikit_learns_tools(quick, data):
    X, y = data
    groups = np.arange(len(y)) // 4
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), quick())
    search = GridSearchCV(pipeline, {"deepsplitregressor__bounds": [(0, 1), None]}, cv=2).fit(X, y)
    assert search.best_params_ == {"deepsplitregressor__bounds": None}
    scores = cross_validate(
        quick(epochs=20), X, y, groups=groups, cv=GroupKFold(2), params={"groups": groups}
    )
    assert scores["test_score"].min() > 0.6


def test_a_dict_with_a_sequence_and_gaps():
    rng = np.random.default_rng(0)
    X = {"interventions": rng.normal(size=(150, 4, 2)), "age": rng.normal(size=150)}
    y = X["interventions"][:, -1, 0].copy()
    X["interventions"][:10] = X["age"][5:20] = np.nan
    with pytest.warns(InputWarning, match="no input at all: 5 rows"):
        model = DeepSplitRegressor(n_members=2, epochs=40, random_state=0).fit(X, y)
    assert np.corrcoef(model.predict(X)[10:], y[10:])[0, 1] > 0.85
    assert not set(model.held_out_rows_) & set(range(5, 10))
    assert model.settings_.network.jitter == 0


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ({"n_members": 0}, None, "n_members"),
        ({"epochs": 2.5}, None, "epochs"),
        ({"bounds": (3, 1)}, None, "bounds"),
        ({"preset": "papper"}, None, "Did you mean 'paper'"),
        ({"settings": {"training": {"epoch": 3}}}, None, "Did you mean 'epochs'"),
        ({"settings": {"pca": {"senser": 1}}}, None, "Did you mean 'sensor'"),
        ({"cv": [(np.arange(100), np.arange(90, 120))]}, None, "held out"),
        ({}, ["1"] * 7 + ["high"] * 113, "row 7, 'high'"),
        ({}, [np.inf] * 120, "infinity"),
        ({}, [1.0] * 119, "120 rows"),
    ],
)
def test_bad_arguments_are_refused(quick, data, options, target, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(data[0], data[1] if target is None else target)


@pytest.mark.parametrize(
    ("preset", "shapes", "rows", "regime"),
    [
        ("default", [(32, 3), (6373,)], 108, "few_rows"),
        ("default", [(300,)], 48, "few_rows"),
        ("default", [(32, 3), (11,)], 20_000, "usual"),
        ("default", [(13,)], 108, "usual"),
        ("paper", [(32, 3), (11,)], 20_000, "few_rows"),
        ("paper", [(300,)], 48, "usual"),
    ],
)
def test_the_size_of_the_data_picks_the_settings(preset, shapes, rows, regime):
    assert regime_for(preset, shapes, rows) == regime


def test_a_setting_for_pca_also_serves_each_task_of_a_source():
    rng = np.random.default_rng(0)
    X = {"words": rng.normal(size=(60, 40)), "sound_a": rng.normal(size=(60, 30))}
    options = {"n_members": 2, "epochs": 2, "trust": False, "settings": {"pca": {"sound": 3}}}
    model = DeepSplitRegressor(**options, random_state=0).fit(X, X["words"][:, 0])
    assert model.source_features(X)["sound_a"].shape == (60, 3)


def test_tables_that_divide_their_columns_differently_share_a_program():
    X, known = np.random.default_rng(0).normal(size=(120, 7)), program._program.cache_info().misses
    for cut in (3, 4):
        sources = {"a": range(cut), "b": range(cut, 7)}
        DeepSplitRegressor(sources, 3, epochs=2, trust=False).fit(X, X[:, 0])
    assert program._program.cache_info().misses == known + 1


def test_wide_sources_of_nearly_one_width_share_a_program():
    X, known = np.random.default_rng(0).normal(size=(40, 210)), program._program.cache_info().misses
    for width in (200, 210):
        DeepSplitRegressor(n_members=1, epochs=1, trust=False).fit({"words": X[:, :width]}, X[:, 0])
    assert program._program.cache_info().misses == known + 1


@pytest.mark.parametrize("kind", [DeepSplitRegressor, AnchoredEnsembleRegressor])
def test_refit_also_learns_from_the_latest_rows(quick, draw, kind):
    X, y = draw(250, seed=0)
    X["d"] = np.arange(250) >= 200
    y, cv = y + 10 * X["d"], [(np.arange(200), np.arange(200, 250))]
    before, after = (
        quick(kind, cv=cv, epochs=40, refit=refit).fit(X, y) for refit in (False, True)
    )
    np.testing.assert_array_equal(after.held_out_.mean, before.held_out_.mean)
    assert (
        abs(np.mean(y[200:] - after.predict(X[200:])))
        < 3
        < np.mean(y[200:] - before.predict(X[200:]))
    )


@pytest.mark.parametrize("rate", [30, 1e6])
def test_training_that_diverged_is_refused(quick, data, rate):
    model = quick(preset="paper", epochs=2, settings={"training": {"learning_rate": rate}})
    with pytest.raises(InputError, match=r"diverged.*learning_rate"):
        model.fit(*data)


def test_a_target_beyond_float32_fits_but_is_not_exported(quick, data, tmp_path):
    model = quick().fit(data[0], 1e37 * data[1])
    assert np.isfinite(model.predict(data[0])).all()
    with pytest.raises(InputError, match="in a unit"):
        model.export(tmp_path / "model.tflite")


def test_too_few_rows_are_refused(quick, data):
    with pytest.raises(InputError, match="too few rows"):
        quick().fit(data[0][:4], data[1][:4])
