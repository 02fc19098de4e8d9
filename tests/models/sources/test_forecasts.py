"""On data whose true noise is known."""

import copy

import numpy as np
import pytest

from deepsplit import DeepSplitRegressor, InputError, load

pytestmark = pytest.mark.slow


def coverage(forecast, y, level=0.9):
    lower, upper = forecast.interval(level)
    return np.mean((lower <= y) & (y <= upper))


@pytest.fixture(scope="module")
def new(draw):
    return draw(4000, seed=1)


def test_error_and_sigma_approach_the_true_noise(fitted, new):
    X, y = new
    forecast = fitted.predict_dist(X)
    true_sigma = np.where(X["a"] < 0, 0.2, 0.8)
    assert np.sqrt(np.mean((forecast.mean - y) ** 2)) < 1.1 * np.sqrt(np.mean(true_sigma**2))
    assert np.median(forecast.sigma[X["a"] < -0.3]) < 0.36
    assert np.median(forecast.sigma[X["a"] > 0.3]) == pytest.approx(0.8, abs=0.15)


def test_only_the_source_that_knows_the_noise_shows_it(fitted, new):
    X, _ = new
    sigma = fitted.predict_dist(X).source_sigma
    ratio = sigma[X["a"] > 0.3].median() / sigma[X["a"] < -0.3].median()
    assert ratio["lab / wet"] > 1.7
    assert ratio["sensor"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("without", [(), "lab / wet", ["sensor"]])
def test_intervals_hold_their_share(fitted, new, without):
    X, y = new
    assert coverage(fitted.predict_dist(X, without=without), y) == pytest.approx(0.9, abs=0.035)


def test_a_missing_source_widens_sigma_by_what_it_knew(fitted, new):
    X, _ = new
    forecast = fitted.predict_dist(X.assign(c=np.nan, d=np.nan))
    assert np.sqrt(np.mean(forecast.sigma**2)) == pytest.approx(np.hypot(2, 0.58), rel=0.1)
    assert forecast.source_sigma["sensor"].isna().all()
    assert forecast.source_sigma["lab / wet"].notna().all()
    assert set(forecast.to_frame()["missing"]) == {"sensor"}
    np.testing.assert_array_equal(forecast.mean, fitted.predict_dist(X, without="sensor").mean)


def test_a_row_with_no_source_is_flagged_not_guessed(fitted, new):
    X = new[0][:3].copy()
    X.iloc[1] = np.nan
    forecast = fitted.predict_dist(X)
    for values in (forecast.mean, forecast.sigma, *forecast.interval(), forecast.logpdf(0)):
        assert np.isnan(values).tolist() == [False, True, False]
    assert forecast.defer().tolist() == [False, True, False]


def test_a_source_of_another_row_dissents_from_those_that_repeat_it(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    X = {name: rng.normal(y[:, None], 0.3, (2000, 2)) for name in "abcd"}
    train, new = ({name: part[rows] for name, part in X.items()} for rows in np.s_[:1000, 1000:])
    DeepSplitRegressor(epochs=20, random_state=0).fit(train, y[:1000]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert np.mean(model.predict_dist(new).dissenter != "") < 0.025
    far = np.abs(y[1000:] - y[:1000]) > 1.5
    forecast = model.predict_dist(new | {"c": train["c"]})[far]
    assert np.mean(forecast.dissenter == "c") > 0.8
    assert np.mean(forecast.suspect != "") < 0.05


def test_an_unknown_source_is_named_with_the_nearest(fitted, new):
    with pytest.raises(InputError, match=r"'senser'.*'sensor'"):
        fitted.predict_dist(new[0], without="senser")


@pytest.mark.parametrize("without", [(), "sensor"])
def test_calibrate_gives_the_split_conformal_rank(fitted, draw, without):
    X, y = draw(199, seed=2)
    y = y + 3 * np.sin(np.arange(199))  # errors that `fit` never met
    forecast = copy.deepcopy(fitted).calibrate(X, y).predict_dist(X, without=without)
    lower, upper = (end - forecast.mean for end in forecast.interval(0.8))
    errors = y - forecast.mean
    assert np.sort(np.maximum(errors / lower, errors / upper))[159] == pytest.approx(1, rel=1e-4)


def test_intervals_follow_a_skewed_error(quick, draw):
    X, _ = draw(12_000, seed=0)
    y = -(X["c"] + np.random.default_rng(1).exponential(size=len(X))).to_numpy()
    model = quick(n_members=5, trust=False, settings={"training": {"holdout": 0.2}}).fit(
        X[:2900], y[:2900]
    )
    lower, upper = model.predict_dist(X[2900:]).interval()
    np.testing.assert_allclose(
        [np.mean(y[2900:] < lower), np.mean(y[2900:] > upper)], 0.05, atol=0.025
    )


def test_held_out_forecasts_are_no_better_than_fresh_ones(fitted, draw):
    _, y = draw(1000, seed=0)
    assert len(fitted.held_out_) == 500
    errors = fitted.held_out_.mean - y[fitted.held_out_rows_]
    assert 0.53 < errors.std() < 0.7


def test_a_rows_answer_does_not_depend_on_the_rows_beside_it(fitted, new):
    X = new[0][:2000]
    alone = [fitted.predict(X[row : row + 1])[0] for row in (0, 1999)]
    np.testing.assert_allclose(alone, fitted.predict_dist(X).mean[[0, 1999]], rtol=0, atol=1e-10)
