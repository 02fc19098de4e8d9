"""The toy problems of the two papers, whose true function and noise are known."""

import numpy as np
import pandas as pd

PRODUCT_RANGE = 4.0
SINE_RANGE = 3.0
_PRODUCT_NOISE = 3.0


def product_toy(power: int, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """y = (x1^power + e1)(x2^power + e2), with x uniform on [-4, 4] and e from N(0, 3^2)."""
    x = rng.uniform(-PRODUCT_RANGE, PRODUCT_RANGE, size=(rows, 2))
    y = np.prod(x**power + rng.normal(0, _PRODUCT_NOISE, size=x.shape), axis=1)
    return pd.DataFrame(x, columns=["x1", "x2"]), y


def product_noise(power: int, X: pd.DataFrame) -> np.ndarray:
    """The standard deviation of that y at each row."""
    squares = X.to_numpy() ** (2 * power)
    return np.sqrt(_PRODUCT_NOISE**2 * squares.sum(axis=1) + _PRODUCT_NOISE**4)


def sine_mean(x: np.ndarray) -> np.ndarray:
    return 10 * np.sin(x)


def sine_noise(x: np.ndarray) -> np.ndarray:
    """The standard deviation of the noise: 3 left of zero, and 1 from there on."""
    return np.where(x < 0, 3.0, 1.0)


def sine_toy(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """x from -3 to 3 in steps of 0.001, and y = 10 sin(x) plus noise."""
    x = np.linspace(-SINE_RANGE, SINE_RANGE, 6001)
    return x, rng.normal(sine_mean(x), sine_noise(x))
