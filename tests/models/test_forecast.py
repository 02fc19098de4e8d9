from dataclasses import replace

import numpy as np
import properscoring
import pytest
from scipy import integrate, stats

from deepsplit import Forecast, InputError, InputWarning

MEANS = np.array([[0.0, 1.0, 4.0], [10.0, 10.5, 9.0]])
SIGMAS = np.array([[1.0, 0.5, 2.0], [0.3, 0.2, 0.4]])
Y = np.array([2.0, 9.7])


@pytest.fixture
def forecast():
    return Forecast.from_members(MEANS, SIGMAS)


def test_it_equals_scipys_mixture(forecast):
    for row, y in enumerate(Y):
        members = [
            stats.Normal(mu=m, sigma=s) for m, s in zip(MEANS[row], SIGMAS[row], strict=True)
        ]
        mixture = stats.Mixture(members)
        assert forecast.sigma[row] == pytest.approx(mixture.standard_deviation())
        assert forecast.logpdf(Y)[row] == pytest.approx(mixture.logpdf(y))
        assert forecast.cdf(Y)[row] == pytest.approx(mixture.cdf(y))
        assert forecast.quantile(0.2)[row] == pytest.approx(mixture.icdf(0.2))


def test_one_member_is_a_gaussian_with_sigma_as_its_standard_deviation():
    forecast = Forecast.from_members([1.0, 2.0], [3.0, 4.0])
    np.testing.assert_allclose(forecast.sigma, [3, 4])
    np.testing.assert_allclose(forecast.interval(0.8), stats.norm([1, 2], [3, 4]).interval(0.8))
    np.testing.assert_allclose(forecast.crps(Y), properscoring.crps_gaussian(Y, [1, 2], [3, 4]))


def test_heavy_tails_keep_sigma_and_agree_with_integrals(forecast):
    row = replace(forecast[0], _tails=np.array([0.4]))

    def integral(function):
        return integrate.quad(function, -60, 60, points=[0, 2, 4], limit=200)[0]

    variance = integral(lambda y: (y - row.mean[0]) ** 2 * np.exp(row.logpdf(y)[0]))
    assert variance == pytest.approx(row.sigma[0] ** 2)
    assert row.crps(2)[0] == pytest.approx(integral(lambda y: (row.cdf(y)[0] - (y > 2)) ** 2))
    assert row.logpdf(20)[0] > forecast.logpdf(20)[0]


def test_joined_forecasts_keep_their_own_intervals(forecast):
    narrow, wide = (replace(forecast, _scores=(np.arange(1, 20) * k,)) for k in (0.1, 1.0))
    joined = Forecast.concat([narrow, wide])[[0, 2]]
    np.testing.assert_allclose((joined.interval()[1] - joined.mean) / joined.sigma, [1.8, 18])


def test_too_few_rows_for_the_level_draw_a_warning(forecast):
    with pytest.warns(InputWarning, match="87 calibration rows cannot certify a 99% .* takes 99"):
        replace(forecast, _scores=(np.linspace(0, 3, 87),)).interval(0.99)


def test_bounds_cut_what_is_shown():
    frame = Forecast.from_members([31.0, 1.0], 2.0, bounds=(0, 30)).to_frame()
    assert frame["mean"].tolist() == [30, 1]
    assert (frame["upper"].max(), frame["lower"].min()) == (30, 0)


def test_defer_takes_the_widest():
    forecast = Forecast.from_members(np.zeros(4), [1.0, 4.0, 2.0, 3.0])
    assert forecast.defer(share=0.5).tolist() == [False, True, False, True]
    assert forecast.defer(width=10).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.interval(90),
        lambda f: f.quantile(1),
        lambda f: f.logpdf([1, 2, 3]),
        lambda f: f.defer(share=10),
        lambda f: f.defer(width=1, share=0.1),
    ],
)
def test_bad_arguments_are_refused(forecast, call):
    with pytest.raises(InputError):
        call(forecast)
