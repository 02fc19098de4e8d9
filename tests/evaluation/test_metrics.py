import numpy as np
import pandas as pd
import properscoring
import pytest
from scipy import stats
from sklearn import metrics as reference

from evaluation import metrics
from evaluation.calibration import entropy
from evaluation.row_scores import risk_coverage
from models.forecast.coverage import LEVELS, coverage, gaussian_curve
from models.forecast.numbers import Forecast

RNG = np.random.default_rng(0)
MEANS = RNG.normal(50, 3, (60, 1)) + RNG.normal(0, 1, (60, 3))
SIGMAS = RNG.uniform(0.5, 2, (60, 3))
Y = MEANS.mean(axis=1) + RNG.normal(0, 2, 60)
FORECAST = Forecast.from_members(MEANS, SIGMAS)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.rmse, reference.root_mean_squared_error),
        (metrics.mae, reference.mean_absolute_error),
        (metrics.r2, reference.r2_score),
    ],
)
def test_point_scores_match_scikit_learn(ours, theirs):
    assert ours(Y, FORECAST.mean) == pytest.approx(theirs(Y, FORECAST.mean))
    assert ours(Y[:, None], FORECAST.mean) == pytest.approx(theirs(Y, FORECAST.mean))


def test_nll_is_that_of_the_mixture():
    density = stats.norm.pdf(Y[:, None], MEANS, SIGMAS).mean(axis=1)
    assert metrics.nll(Y, FORECAST) == pytest.approx(-np.log(density).mean())


def test_crps_matches_properscoring():
    single = Forecast.from_members(MEANS[:, 0], SIGMAS[:, 0])
    expected = properscoring.crps_gaussian(Y, MEANS[:, 0], SIGMAS[:, 0]).mean()
    assert metrics.crps(Y, single) == pytest.approx(expected)
    quantiles = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    sample = (MEANS[:, :, None] + SIGMAS[:, :, None] * quantiles).reshape(60, -1)[:3, ::7]
    expected = properscoring.crps_ensemble(Y[:3], sample).mean()
    assert metrics.crps(Y[:3], FORECAST[:3]) == pytest.approx(expected, rel=0.01)


def test_coverage_width_and_calibration_match_the_probability_transform():
    gaussian = stats.norm(FORECAST.mean, FORECAST.sigma)
    centrality = np.abs(2 * gaussian.cdf(Y) - 1)
    observed = np.array([np.mean(centrality <= level) for level in LEVELS])
    scores = metrics.score(Y, FORECAST)
    np.testing.assert_allclose(gaussian_curve(Y, FORECAST.mean, FORECAST.sigma), observed)
    assert scores["coverage90"] == pytest.approx(observed[-1])
    assert scores["calibration_error"] == pytest.approx(np.abs(observed - LEVELS).mean())
    assert scores["width90"] == pytest.approx(np.mean(gaussian.ppf(0.95) - gaussian.ppf(0.05)))


def test_a_value_on_a_bound_is_covered():
    assert coverage([30, 0, 31, np.nan], [20, 0, 20, 0], [30, 5, 30, 1]) == 2 / 3


def test_rows_without_a_truth_or_a_forecast_are_not_scored():
    y, means = Y.copy(), MEANS.copy()
    y[0], means[1] = np.nan, np.nan
    scores = metrics.score(y, Forecast.from_members(means, SIGMAS))
    assert scores == metrics.score(Y[2:], FORECAST[2:])
    assert scores["n"] == 58
    assert metrics.score(Y * np.nan, FORECAST) == {"n": 0}


def test_entropy_matches_scipy():
    np.testing.assert_allclose(entropy(SIGMAS), stats.norm(0, SIGMAS).entropy())


def test_risk_coverage_drops_the_widest_first():
    widths = RNG.permutation(60)
    curve = risk_coverage(pd.Series((Y - FORECAST.mean) ** 2, name="rmse"), widths).set_index(
        "kept"
    )
    kept = widths < 30
    expected = reference.root_mean_squared_error(Y[kept], FORECAST.mean[kept])
    assert curve.loc[0.5, "error"] == pytest.approx(expected)
    assert curve.loc[0.5, "doubt"] == 29
    assert (curve["oracle"] <= curve["error"] + 1e-12).all()
