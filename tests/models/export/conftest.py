import numpy as np
import pandas as pd
import pytest

from deepsplit import DeepSplitRegressor


@pytest.fixture(scope="session")
def table():
    """Categories, dates, empty cells, values far from zero, and sources of equal width."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["ph", "heat", "flow"])
    X["flow"] = rng.lognormal(0, 1.3, 300) * (rng.random(300) < 0.3)  # mostly zero, and long-tailed
    X["tank"] = rng.choice(["north", "south", "east"], 300)
    X["clock"] = 1.7e9 + rng.normal(size=300)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=300), "D")
    y = 1e6 + X["ph"] - 2 * X["heat"] + (X["tank"] == "north") + 0.3 * rng.normal(size=300)
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy()


@pytest.fixture(scope="session")
def table_sources():
    return {"zéro lab": ["ph", "tank"], "sensor/1": ["heat", "flow"], "a": ["clock", "day"]}


@pytest.fixture(scope="session")
def table_model(table, table_sources):
    X, y = table
    return DeepSplitRegressor(table_sources, epochs=10, random_state=0).fit(X[:200], y[:200])


@pytest.fixture(scope="session")
def exported(table_model, tmp_path_factory):
    return table_model.export(tmp_path_factory.mktemp("export") / "model.tflite")
