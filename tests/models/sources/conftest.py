import numpy as np
import pandas as pd
import pytest

from deepsplit import DeepSplitRegressor


@pytest.fixture(scope="session")
def draw():
    """Two sources of equal width. The noise is 0.2 where `a` is negative, and 0.8 elsewhere."""

    def rows(count, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(count, 4)), columns=["a", "b", "c", "d"])
        noise = np.where(X["a"] < 0, 0.2, 0.8) * rng.normal(size=count)
        return X, (X["a"] + 0.5 * X["a"] * X["b"] + 2 * X["c"] + noise).to_numpy()

    return rows


@pytest.fixture(scope="session")
def sources():
    return {"lab / wet": ["a", "b"], "sensor": ["c", "d"]}


@pytest.fixture(scope="session")
def fitted(draw, sources):
    """Shared, so leave it as it is."""
    return DeepSplitRegressor(sources, epochs=60, random_state=0).fit(*draw(1000, seed=0))


@pytest.fixture
def quick(sources):
    """Makes a regressor that trains for a moment."""

    def make(kind=DeepSplitRegressor, **options):
        return kind(
            **{"sources": sources, "n_members": 2, "epochs": 5, "random_state": 0} | options
        )

    return make
