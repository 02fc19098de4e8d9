"""Positive, skewed targets: the choice of their scale, and forecasts that agree with it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from deepsplit import DeepSplitRegressor, Forecast, load
from models.export import LiteModel
from models.forecast.scale import LogScale
from models.heads.numbers.scale import best_scale, log_scales

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1400, 2)), columns=["dose", "hours"])
NOISE = RNG.normal(size=1400)
LEVELS = 30 * np.exp(0.9 * X["dose"] - 0.4 * X["hours"] + 0.5 * NOISE).to_numpy()


def chosen(y, inputs=X):
    scales = log_scales(y[:300])
    return scales and best_scale(scales, y[:300], [np.asarray(inputs)[:300]], None, 0)


def test_errors_that_grow_with_the_target_get_a_log_scale():
    assert chosen(LEVELS).shift == 0
    assert chosen(np.round(LEVELS / 20)).shift > 0  # counts, with zeros


def test_a_skewed_target_with_even_errors_keeps_its_scale():
    assert chosen(5 + LEVELS + NOISE, LEVELS[:, None]) is None


@pytest.mark.parametrize("y", [50 + NOISE, LEVELS - 20, LEVELS.max() - LEVELS, 1.0 * (NOISE > 1)])
def test_other_targets_are_not_tried_on_a_log_scale(y):
    assert log_scales(y) == []


def test_a_forecast_on_a_log_scale_is_lognormal():
    wide = LogScale(0.0, -20.0, 20.0, 3.0, 2.0)
    forecast = Forecast.from_members([0.5, -1.0], [0.2, 0.4])
    forecast = replace(forecast, _scales=np.tile(wide, (2, 1)))
    truth, y = stats.lognorm([0.4, 0.8], scale=np.exp([4.0, 1.0])), np.array([70.0, 1.5])
    assert_allclose(forecast.logpdf(y), truth.logpdf(y))
    assert_allclose(forecast.cdf(y), truth.cdf(y))
    assert_allclose(forecast.quantile(0.2), truth.ppf(0.2))
    assert_allclose(forecast.interval(0.8), truth.interval(0.8))
    moments = wide.moments(np.array([0.5, -1.0]), np.array([0.2, 0.4]), 1.0)
    assert_allclose(moments, [truth.mean(), truth.std()], rtol=1e-3)
    # The closed form of Baran and Lerch (2015).
    sigma, z = np.array([0.4, 0.8]), stats.norm.ppf(truth.cdf(y))
    tail = stats.norm.cdf(z - sigma) + stats.norm.cdf(sigma / 2**0.5) - 1
    assert_allclose(forecast.crps(y), y * (2 * truth.cdf(y) - 1) - 2 * truth.mean() * tail, 1e-6)


@pytest.mark.parametrize("y", [-3.0, 0.0, 1.0, 4.0, 50.0])
def test_the_chance_beyond_a_bound_lies_on_it(y):
    forecast = Forecast.from_members([[0.5, 3.0]], [[1.0, 2.0]], bounds=(0, 4))
    assert forecast.cdf(-1e-9) == 0 and forecast.cdf(4) == 1
    assert_allclose(forecast.cdf(0), stats.norm.cdf([-0.5, -1.5]).mean())
    wanted = integrate.quad(
        lambda t: (forecast.cdf(t)[0] - (t >= y)) ** 2, -5, 60, points=[0, 4, y]
    )
    assert_allclose(forecast.crps(y), wanted[0], rtol=1e-6)


@pytest.fixture(scope="module")
def model():
    return DeepSplitRegressor("each", 2, epochs=30, random_state=0).fit(X[:400], LEVELS[:400])


@pytest.mark.slow
def test_intervals_are_positive_and_hold_for_low_and_high_estimates(model):
    forecast, y = model.predict_dist(X[400:]), LEVELS[400:]
    lower, upper = forecast.interval()
    held = ((lower <= y) & (y <= upper))[np.argsort(forecast.mean)]
    assert lower.min() > 0
    assert held[:333].mean() > 0.83 and 0.83 < held[-333:].mean() < 0.97
    true_means = y * np.exp(0.5**2 / 2 - 0.5 * NOISE[400:])
    assert np.median(forecast.mean / true_means) == pytest.approx(1, abs=0.1)
    assert_allclose(forecast.cdf(forecast.quantile(0.3)), 0.3)
    assert_allclose(model.explain(X[400:420]).sum(axis=1), forecast.mean[:20])


@pytest.mark.slow
def test_a_saved_model_an_export_and_a_monitor_keep_the_scale(model, tmp_path):
    rows = X[400:440].assign(dose=np.linspace(-6, 6, 40))
    model.save(tmp_path / "model")
    wanted = model.predict_dist(rows).to_frame()
    pd.testing.assert_frame_equal(load(tmp_path / "model").predict_dist(rows).to_frame(), wanted)
    found = LiteModel(model.export(tmp_path / "model.tflite").path).predict(model.raw_inputs(rows))
    for name in ("mean", "sigma", "lower", "upper"):
        assert_allclose(found[name], wanted[name], rtol=1e-3, atol=1e-3)
    assert model.monitor().replay(rows, LEVELS[400:440]).interval()[0].min() >= 0


@pytest.mark.slow
def test_the_paper_preset_keeps_the_targets_own_scale():
    paper = DeepSplitRegressor("each", 1, preset="paper", epochs=1, trust=False, random_state=0)
    assert paper.fit(X[:100], LEVELS[:100]).predict_dist(X).interval()[0].min() < 0
