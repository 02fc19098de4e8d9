import copy
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from deepsplit import DeepSplitClassifier, DeepSplitRegressor, InputError
from models.families.explanation import shapley_values
from models.network import KerasNetwork

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*cannot certify")]

SOURCES = {"lab": ["a", "b"], "sensor": ["c", "site"], "log": ["d", "e"], "noise": ["f", "g"]}


def additive(rows, seed):
    """Inputs, each column's true part, and the target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 7)), columns=[*"abcdefg"])
    X["site"] = rng.choice(["north", "south"], rows)
    parts = {
        "a": 2 * X.a,
        "b": 1.5 * np.sin(1.5 * X.b),
        "c": -X.c,
        "site": 2.0 * (X.site == "north"),
    }
    parts = pd.DataFrame(parts | {"d": 1.5 * X.d.abs(), "e": X.e})
    return X, parts, 1e6 - 10 * (parts.sum(axis=1) + 0.3 * rng.normal(size=rows))


@pytest.fixture(scope="module")
def model():
    X, _, y = additive(1000, 0)
    return DeepSplitRegressor(SOURCES, epochs=60, random_state=0).fit(X, y)


def test_shapley_values_are_the_mean_gain_over_all_orders():
    values = np.random.default_rng(0).normal(size=(16, 3))
    gains = np.zeros((4, 3))
    for order in permutations(range(4)):
        gains[list(order)] += np.diff(values[np.cumsum([0, *2 ** np.array(order)])], axis=0) / 24
    np.testing.assert_allclose(
        shapley_values(lambda flags: values[flags @ 2 ** np.arange(4)], 4), gains.T
    )


def test_sampled_values_are_exact_for_interactions_between_pairs():
    pairs = np.random.default_rng(0).normal(size=(20, 20))
    found = shapley_values(lambda flags: np.sum(flags @ pairs * flags, 1, keepdims=True), 20)
    np.testing.assert_allclose(found[0], (pairs.sum(axis=0) + pairs.sum(axis=1)) / 2)


def test_contributions_recover_the_parts_of_an_additive_target(model):
    X, parts, y = additive(500, 1)
    by_source, by_column = model.explain(X), model.explain(X, by="column")
    assert list(by_source) == ["base", *SOURCES]
    np.testing.assert_allclose(by_source.sum(axis=1), model.predict(X), rtol=0, atol=1e-4 * y.std())
    for name, columns in SOURCES.items():
        np.testing.assert_allclose(by_column[columns].sum(axis=1), by_source[name], atol=1e-6)
        assert name == "noise" or by_source[name].corr(-parts[columns].sum(axis=1)) > 0.95
    assert (by_column[list(parts)].corrwith(-parts) > 0.9).all()
    for found, noise in ((by_source, ["noise"]), (by_column, SOURCES["noise"])):
        sizes = found.drop(columns="base").abs().mean()
        assert sizes[noise].sum() < 0.05 * sizes.sum()


def test_bounds_and_sources_that_are_missing_or_set_aside(model):
    X = additive(20, 2)[0].set_axis(range(100, 120))
    X.loc[100, "a"], X.loc[101, ["d", "e"]], X.loc[102] = 50, np.nan, np.nan
    bounded = copy.copy(model).set_params(bounds=(None, 1e6), set_aside=True)
    for by in ("column", "source"):
        found = bounded.explain(X, by, without="noise")
        wanted = bounded.predict_dist(X, without="noise").mean
        np.testing.assert_allclose(found.sum(axis=1, skipna=False), wanted, rtol=0, atol=1e-3)
    assert found.loc[100, "lab"] == found.loc[101, "log"] == found["noise"].abs().max() == 0


def test_a_class_is_explained_through_pca_and_a_sequence():
    rng = np.random.default_rng(0)
    X = {"interventions": rng.normal(size=(300, 3, 2)), "wide": rng.normal(size=(300, 6))}
    X["wide"][:, :3] = X["wide"][:, :1] + 0.2 * X["wide"][:, :3]
    y = np.where(
        X["interventions"][..., 0].sum(axis=1) / 2 + X["wide"][:, 0] > 0, "case", "control"
    )
    model = DeepSplitClassifier(
        n_members=2, epochs=10, settings={"pca": {"wide": 2}}, random_state=0
    )
    found = model.fit(X, y).explain(X, by="column", label="case")
    np.testing.assert_allclose(found.sum(axis=1), model.predict_proba(X)[:, 0], atol=1e-5)
    np.testing.assert_allclose(
        model.explain(X).sum(axis=1), model.predict_proba(X)[:, 1], atol=1e-5
    )
    sizes = found.abs().mean()
    assert (
        sizes["interventions_0"] > 3 * sizes["interventions_1"]
        and sizes["wide_1"] > 3 * sizes["wide_4"]
    )
    with pytest.raises(InputError, match="Did you mean 'case'"):
        model.explain(X, label="cases")


def test_numpys_gradients_are_tensorflows(model):
    X, through_keras = additive(4, 3)[0], copy.deepcopy(model)
    through_keras._model.network = KerasNetwork(model.network_)
    found, wanted = (each.explain(X, by="column") for each in (model, through_keras))
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-3)


def test_bad_arguments_are_named(model):
    X = additive(5, 0)[0]
    for options in ({"by": "row"}, {"label": "AD"}):
        with pytest.raises(InputError, match=next(iter(options))):
            model.explain(X, **options)
