import numpy as np
import pytest

from features.benchmarks.toys import product_noise, product_toy, sine_toy


@pytest.mark.parametrize("power", [3, 4])
def test_the_product_toy_has_the_moments_of_its_formula(power):
    X, y = product_toy(power, 20_000, np.random.default_rng(0))
    a, b = X["x1"] ** power, X["x2"] ** power
    z = (y - a * b) / product_noise(power, X)
    np.testing.assert_allclose(product_noise(power, X), np.sqrt(9 * a**2 + 9 * b**2 + 81))
    assert z.mean() == pytest.approx(0, abs=0.03)
    assert z.std() == pytest.approx(1, abs=0.03)


def test_the_sine_toy_is_noisier_on_the_left():
    x, y = sine_toy(np.random.default_rng(0))
    noise = y - 10 * np.sin(x)
    np.testing.assert_allclose(np.diff(x), 0.001)
    assert (noise[x < 0].std(), noise[x >= 0].std()) == pytest.approx((3, 1), rel=0.05)
