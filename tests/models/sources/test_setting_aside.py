"""Three thermometers read one oven, and a fourth source says something of its own."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from deepsplit import DeepSplitRegressor, InputError, load

pytestmark = pytest.mark.slow

SOURCES = {"door": ["door"], "grill": ["grill"], "fan": ["fan"], "load": ["mass", "tray", "mains"]}


def oven(rows, seed, heat=None):
    rng = np.random.default_rng(seed)
    heat = rng.normal(180, 20, rows) if heat is None else np.full(rows, heat)
    X = pd.DataFrame({name: heat + rng.normal(0, 3, rows) for name in ("door", "grill", "fan")})
    X = X.assign(mass=rng.normal(size=rows), tray=rng.choice(["steel", "glass"], rows), mains=230.0)
    return X, heat + 10 * X["mass"].to_numpy()


def rmse(estimates, y):
    return np.sqrt(np.mean((estimates - y) ** 2))


@pytest.fixture(scope="module")
def model():
    return DeepSplitRegressor(SOURCES, 2, epochs=30, random_state=0).fit(*oven(800, 0))


@pytest.mark.parametrize("reading", [0.0, 320.0, 1e12])
def test_a_broken_sensor_is_left_out_and_its_row_says_so(model, reading):
    X, y = oven(500, 1)
    broken = X.assign(fan=reading)
    forecast, lost = (
        model.predict_dist(broken),
        model.predict_dist(X, without="fan", set_aside=False),
    )
    assert set(forecast.to_frame()["set_aside"]) == {"fan"}
    assert not forecast.missing.any(axis=None) and set(lost.set_aside) == {""}
    np.testing.assert_allclose(forecast.interval(), lost.interval())
    assert rmse(model.predict(broken), y) < 3.5
    assert rmse(model.predict_dist(broken, set_aside=False).mean, y) > 10


def test_clean_rows_lose_next_to_nothing_though_some_have_a_suspect(model):
    X, y = oven(10_000, 2)
    never, default, always = (model.predict_dist(X, (), how, False) for how in (False, None, True))
    assert np.mean(default.suspect != "") > 0.001
    assert always.set_aside.tolist() == always.suspect.tolist()
    assert rmse(default.mean, y) < 1.05 * rmse(never.mean, y) < rmse(always.mean, y)


def test_among_many_columns_of_few_rows_only_a_gross_fault_is_set_aside():
    rng = np.random.default_rng(0)
    X = {"words": rng.standard_t(4, (2050, 30)), "age": rng.normal(size=(2050, 1))}
    train, new = ({name: x[rows] for name, x in X.items()} for rows in np.split(np.r_[:2050], [50]))
    model = DeepSplitRegressor(n_members=2, epochs=3, false_alarm_rate=0.05, random_state=0)
    forecast = model.fit(train, train["words"][:, 0]).predict_dist(new, conflict=False)
    assert np.mean(forecast.suspect == "words") > 0.01
    assert np.mean(forecast.set_aside != "") < 0.003
    new["words"][:, 3] = 999
    assert np.mean(model.predict_dist(new, conflict=False).set_aside == "words") > 0.99


def test_a_monitor_keeps_a_source_that_has_only_drifted():
    rng = np.random.default_rng(0)
    gas = rng.normal(size=700)
    X = pd.DataFrame({"a": gas, "b": gas, "heat": gas}) + rng.normal(0, 0.1, (700, 3))
    model = DeepSplitRegressor({"gas": ["a", "b"], "air": ["heat"]}, 2, epochs=3, random_state=0)
    model.fit(X[:600], gas[:600])
    drifted, broken = (X[600:].assign(a=-2.0, b=reading, heat=0.0) for reading in (3.0, 20.0))
    assert set(model.predict_dist(drifted).set_aside) == {"gas"}
    assert set(model.monitor().predict(drifted).set_aside) == {""}
    assert set(model.monitor().predict(broken).set_aside) == {"gas"}


def test_an_extreme_row_in_which_the_sensors_agree_keeps_them_all(model):
    X, _ = oven(300, 3, heat=290)
    forecast = model.predict_dist(X)
    assert "" not in forecast.suspect
    assert set(forecast.set_aside) == {""}
    assert set(model.predict_dist(X.assign(fan=2000.0)).set_aside) == {"fan"}


@pytest.mark.parametrize("change", [{"tray": "silicone"}, {"mains": 110.0}])
def test_a_change_that_cannot_mislead_the_members_is_only_named(model, change):
    forecast = model.predict_dist(oven(100, 4)[0].assign(**change))
    assert set(forecast.suspect) == {"load"}
    assert np.mean(forecast.set_aside != "") < 0.02


def test_a_trusted_source_is_never_a_suspect(model):
    trusting = clone(model).set_params(epochs=1, trusted=["Fan"]).fit(*oven(800, 0))
    forecast = trusting.predict_dist(oven(50, 7)[0].assign(fan=0.0), set_aside="all")
    assert forecast.novelty["fan"].min() > 0.99
    assert "fan" not in {*forecast.suspect, *forecast.set_aside}


def test_the_last_source_is_never_set_aside(model):
    forecast = model.predict_dist(oven(5, 5)[0].assign(fan=0.0), ["door", "grill", "load"], True)
    assert np.isfinite(forecast.mean).all() and set(forecast.set_aside) == {""}


def test_a_saved_model_keeps_its_setting(model, tmp_path):
    copy.copy(model).set_params(set_aside=False).save(tmp_path / "model")
    assert set(load(tmp_path / "model").predict_dist(oven(5, 6)[0].assign(fan=0.0)).set_aside) == {
        ""
    }
    with pytest.raises(InputError, match="set_aside is 'auto'"):
        model.predict_dist(oven(5, 6)[0], set_aside="yes")


def test_all_also_sets_aside_the_source_of_a_conflicting_column(quick, draw):
    def tied(rows, seed):
        X, y = draw(rows, seed)
        return X.assign(b=X["a"] + 0.05 * X["b"], d=X["a"] + 0.05 * X["d"]), y

    model, (X, _) = quick(set_aside="all").fit(*tied(400, 0)), tied(200, 1)
    X = X[X["a"].abs().between(0.7, 1.5)].assign(d=lambda X: -X["d"])  # ordinary in its own source
    forecast = model.predict_dist(X)
    named = (forecast.suspect_column == "d") & (forecast.suspect == "")
    assert named.mean() > 0.9 and forecast.novelty.notna().all(axis=None)
    lost = model.predict_dist(X, without="sensor", set_aside=False).mean
    np.testing.assert_array_equal(model.predict(X)[named], lost[named])
    assert (model.predict_dist(X, set_aside=True).mean != lost)[named].all()
    assert np.isfinite(model.predict_dist(X, without="lab / wet").mean).all()
    assert set(forecast.set_aside[named]) == {"sensor"}
