import numpy as np
import pytest

from configs.settings import load_settings
from deepsplit import (
    AEPCRegressor,
    AnchoredEnsembleRegressor,
    DeepEnsembleRegressor,
    DEPCRegressor,
)
from models.networks.anchored import build_anchored

pytestmark = pytest.mark.slow

KINDS = [DeepEnsembleRegressor, AnchoredEnsembleRegressor, DEPCRegressor, AEPCRegressor]


@pytest.mark.parametrize("kind", KINDS)
def test_each_learns_and_is_calibrated(kind, quick, draw):
    model = quick(kind, n_members=5, epochs=30, set_aside=False).fit(*draw(500, seed=0))
    X, y = draw(2000, seed=1)
    forecast = model.predict_dist(X)
    lower, upper = forecast.interval()
    assert model.score(X, y) > 0.6
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=0.06)

    moved = model.predict_dist(X.assign(c=X["c"] + 1))
    own_source_only = kind in (DEPCRegressor, AEPCRegressor)
    assert (
        moved.source_mean["lab / wet"].equals(forecast.source_mean["lab / wet"]) == own_source_only
    )
    if not own_source_only:
        np.testing.assert_allclose(forecast.source_sigma["sensor"], forecast.sigma, rtol=1e-5)
    else:
        alone = model.predict_dist(X, without="sensor")
        np.testing.assert_allclose(alone.mean, forecast.source_mean["lab / wet"], atol=1e-5)


def test_published_anchored_variance_is_sample_variance_plus_noise(quick, draw):
    X, y = draw(100, seed=0)
    model = quick(AnchoredEnsembleRegressor, n_members=5, preset="paper").fit(X, y)
    features = model.source_features(X).values()
    means = np.asarray(model.network_({f"source_{i}": x for i, x in enumerate(features)}))[..., 0]
    expected = y.var() * (means.var(axis=1, ddof=1) + 0.06)
    np.testing.assert_allclose(model.predict(X, return_std=True)[1] ** 2, expected, rtol=1e-4)
    assert len(model.held_out_) == 0
    X, y = draw(1000, seed=1)
    lower, upper = model.predict_dist(X, without="sensor").interval()
    assert np.mean((lower < y) & (y < upper)) > 0.8


def test_the_anchors_pull_by_noise_over_prior_variance():
    settings = load_settings("paper").anchored
    network = build_anchored({"x": (4,)}, settings, np.array([0.06]), 64, per_source=False, seed=0)
    for variable in network.trainable_variables:
        variable.assign(variable + 1)
    network({"x": np.zeros((1, 4), "float32")}, training=True)
    expected = 0.06 * (4 * 50 / (10 / 4) + 50 / 10 + 50 / (1 / 50)) / 64
    assert float(sum(network.losses)) == pytest.approx(expected, rel=1e-4)
