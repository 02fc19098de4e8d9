import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from deepsplit import DeepSplitRegressor

SOURCES = {"oven": ["heat", "power"], "air": ["damp", "dew"], "log": ["setting", "shift"]}


def make_log(rows, seed):
    """Two slow causes, each read by two sensors, and a setting that is seldom changed."""
    rng = np.random.default_rng(seed)
    causes = lfilter([0.44], [1, -0.9], rng.normal(size=(rows + 50, 2)), axis=0)[50:]
    noisy = causes[:, [0, 0, 1, 1]] + 0.2 * rng.normal(size=(rows, 4))
    X = pd.DataFrame(
        noisy * [5, 2, 10, 1] + [70, 12, 50, 8], columns=["heat", "power", "damp", "dew"]
    )
    X["setting"] = 1.0 + np.arange(rows) // 40 % 2
    X["shift"] = rng.choice(["day", "night"], rows)
    return X, (100 + 10 * causes.sum(axis=1) + rng.normal(size=rows))


@pytest.fixture(scope="session")
def log():
    return make_log


@pytest.fixture(scope="session")
def model():
    with warnings.catch_warnings(action="ignore"):
        return DeepSplitRegressor(SOURCES, 2, epochs=30, random_state=0).fit(*make_log(1200, 0))
