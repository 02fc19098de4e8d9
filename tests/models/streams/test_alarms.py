import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from deepsplit import DeepSplitRegressor
from models.streams.normal import fill

pytestmark = pytest.mark.slow
ROWS = np.arange(500)


def alarms(model, X, **options):
    return model.monitor(**options).predict(X).to_frame()


def test_false_alarms_are_rare_on_dependent_rows_with_gaps_and_a_held_column(model, log):
    X, _ = log(3000, 1)
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    for rows in (X, X.mask(gaps)):
        found = alarms(model, rows)
        assert np.mean(found["alarm"] != "") < 0.02
        assert not found["alarm_kind"].str.startswith("frozen").any()


@pytest.mark.parametrize(
    ("kind", "fault", "latest_start"),
    [
        ("shift", lambda dew: dew + 1.5 * (ROWS >= 200), 202),
        ("ramp", lambda dew: dew + np.maximum(ROWS - 200, 0) / 80, 250),
        ("noise", lambda dew: dew + 2.0 * (ROWS >= 200) * (-1) ** ROWS, 202),
        ("frozen", lambda dew: dew.mask(ROWS >= 200, 8.0), 200),
    ],
)
def test_a_fault_is_named_with_its_source_kind_and_start(model, log, kind, fault, latest_start):
    X, _ = log(500, 2)
    found = alarms(model, X.assign(dew=fault(X["dew"])))[350:]
    # Two sensors that disagree cannot show which of them is wrong, unless one stands still.
    assert set(found["alarm"]) <= ({"dew"} if kind == "frozen" else {"dew", "damp"})
    assert set(zip(found["alarm_source"], found["alarm_kind"], strict=True)) == {("air", kind)}
    assert found["alarm_start"].between(190, latest_start).all()


def test_a_frozen_logger(model, log):
    X, _ = log(500, 2)
    found = alarms(model, X.iloc[np.minimum(ROWS, 200)].reset_index(drop=True))[205:]
    assert set(zip(found["alarm_kind"], found["alarm_start"], strict=True)) == {
        ("frozen logger", 200)
    }


def test_a_logger_that_sticks_where_every_column_often_rests():
    rain = np.random.default_rng(0).poisson(0.7, (600, 3)).astype(float)
    X = pd.DataFrame(rain, columns=["hill", "vale", "coast"])
    quick = DeepSplitRegressor("each", 1, epochs=1, random_state=0).fit(X[:300], rain[:300, 0])
    X.loc[450:] = 0.0
    kinds = alarms(quick, X[300:])["alarm_kind"]
    assert set(kinds[:150]) <= {"", "shift"} and set(kinds[200:]) == {"frozen logger"}


@pytest.mark.parametrize(
    ("lost", "kind", "due"), [(["dew"], "dead", 211), (slice(None), "dead logger", 203)]
)
def test_sensors_that_die_raise_an_alarm_until_they_return(model, log, lost, kind, due):
    X, _ = log(500, 2)
    X.loc[200:399, lost] = np.nan
    found = alarms(model, X)
    assert found.index[found["alarm_kind"] == kind][[0, -1]].tolist() == [due, 399]
    assert set(found["alarm_start"][found["alarm_kind"] == kind]) == {200}
    assert (found["alarm"][due:400] != "").all()


def test_a_gap_that_is_normal_or_asked_for_is_no_alarm(model, log):
    (normal, _), (X, _) = log(800, 3), log(500, 2)
    seldom = [rows.assign(dew=rows["dew"].mask(rows.index % 20 > 0)) for rows in (normal, X)]
    assert "dead" in set(alarms(model, seldom[1])["alarm_kind"])
    assert "dead" not in set(alarms(model, seldom[1], normal=seldom[0])["alarm_kind"])
    monitor = model.monitor()
    monitor.without = ["air"]
    found = monitor.predict(X)
    assert found.missing["air"].all() and "dead" not in set(found.alarm_kind)


def test_one_wild_row_is_no_alarm_and_an_alarm_ends_with_its_fault(model, log):
    X, _ = log(500, 2)
    X.loc[100, "heat"] = 1e30
    X.loc[200:249, "heat"] += 500
    on = alarms(model, X)["alarm"] != ""
    assert not on[100:120].any() and on[202:250].all() and on[280:].mean() < 0.04


def test_a_fresh_normal_run_resets_the_alarms(model, log):
    (normal, _), (X, _) = log(800, 3), log(500, 2)
    for rows in (normal, X):
        rows["dew"] += 2
    assert np.mean(alarms(model, X)["alarm"] != "") > 0.9
    assert np.mean(alarms(model, X, normal=normal)["alarm"] != "") < 0.03


def test_absent_cells_get_their_conditional_mean():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6))
    covariance, absent = np.cov(rows.T), np.array([True, False, True, True, False, False])
    slopes = np.linalg.solve(covariance[~absent][:, ~absent], covariance[~absent][:, absent])
    found = fill(np, rows, absent * 1.0, np.linalg.inv(covariance))
    assert_allclose(found[:, absent], rows[:, ~absent] @ slopes, atol=1e-6)
