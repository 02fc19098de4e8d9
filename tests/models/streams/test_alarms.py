import numpy as np
import pytest
from numpy.testing import assert_allclose

from models.streams.normal import fill

ROWS = np.arange(500)


def alarms(model, X, **options):
    return model.monitor(**options).predict(X).to_frame()


def test_false_alarms_are_rare_on_dependent_rows_with_gaps_and_a_held_column(model, log):
    X, _ = log(3000, 1)
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    for rows in (X, X.mask(gaps), X.assign(dew=np.nan)):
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
