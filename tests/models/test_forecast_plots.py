import numpy as np
import pytest

from configs.errors import InputError
from models.forecast.coverage import gaussian_curve
from models.forecast.numbers import Forecast

MEAN = np.array([3.0, np.nan, 1.0, 2.0])
FORECAST = Forecast.from_members(MEAN, 1.0)


def test_the_plot_orders_estimates_and_marks_the_misses():
    figure = FORECAST.plot([3.5, 0, 9, 2])
    ranked = figure.axes[1]
    assert list(ranked.lines[0].get_ydata()) == [1, 2, 3]
    assert ranked.collections[-1].get_offsets().tolist() == [[1, 9]]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_calibration_plot_shows_the_curve():
    y = [3.5, 0, 9, 2]
    (ax,) = FORECAST.plot_calibration(y).axes
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), gaussian_curve(y, MEAN, 1))


def test_misuse_is_explained():
    with pytest.raises(InputError, match="y has 2 values, but the forecast has 4 rows"):
        FORECAST.plot([1, 2])
    with pytest.raises(InputError, match="no sigma by source"):
        FORECAST.plot_sources()
