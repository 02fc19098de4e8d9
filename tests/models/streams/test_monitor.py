import copy
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from configs.errors import InputError, InputWarning
from deepsplit import DeepSplitRegressor, load
from models.export import LiteModel
from models.streams import Monitor, MonitorForecast
from models.streams.export import run_exported

pytestmark = pytest.mark.slow


def rmse(forecast, y):
    return np.sqrt(np.mean((forecast.mean - y) ** 2))


def coverage(forecast, y):
    lower, upper = forecast.interval()
    return np.mean((lower <= y) & (y <= upper))


def changed(model, **parameters):
    return copy.copy(model).set_params(**parameters)


@pytest.fixture(scope="module")
def drifting(log):
    X, y = log(1500, 1)
    return X, y + np.linspace(0, 1, len(y)) * (20 + 2 * (X["heat"].to_numpy() - 70))


def test_before_any_label_it_repeats_the_model(model, log):
    X, _ = log(50, 1)
    found, own = model.monitor().predict(X), model.predict_dist(X)
    assert_allclose(found.mean, own.mean)
    assert_allclose(found.sigma, own.sigma)
    assert_allclose(found.interval(), own.interval(), rtol=1e-5)
    assert_allclose(found.cdf(100), own.cdf(100), atol=1e-5)


@pytest.mark.parametrize(("delay", "level"), [(1, 0.9), (24, 0.9), (1, 0.6)])
def test_drift_is_corrected_and_the_level_is_kept(model, drifting, delay, level):
    X, y = drifting
    found = model.monitor(level).replay(X, y, delay)
    assert rmse(found, y) < 0.35 * rmse(model.predict_dist(X), y)
    assert coverage(found, y) == pytest.approx(level, abs=0.03)


def test_it_costs_little_where_nothing_drifts(model, log):
    X, y = log(1000, 2)
    assert rmse(model.monitor().replay(X, y), y) < 1.03 * rmse(model.predict_dist(X), y)


def test_a_forecast_that_is_read_late_is_of_its_own_rows(model, log):
    X, monitor = log(20, 1)[0], model.monitor()
    wanted, late = model.monitor().predict(X).to_frame(), monitor.predict(X)
    X["heat"], monitor.model.set_aside = 1e3, "all"
    monitor.predict(X)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(late)).to_frame(), wanted)


def test_replay_is_predict_and_observe_in_turn(model, drifting):
    X, y = (part[-12:] for part in drifting)
    monitor, parts = model.monitor(), []
    for row in range(len(y)):
        if row >= 3:
            monitor.observe(y[row - 3])
        parts.append(monitor.predict(X.iloc[row]))
    found, whole = MonitorForecast.concat(parts), model.monitor().replay(X, y, 3)
    pd.testing.assert_frame_equal(found.to_frame(), whole.to_frame(), rtol=1e-3, atol=1e-3)
    assert_array_equal(whole[5:].interval(), np.array(whole.interval())[:, 5:])


def test_no_estimate_depends_on_a_label_that_had_not_arrived(model, drifting):
    X, y = (part[:300] for part in drifting)
    later = np.where(np.arange(300) >= 200, y + 50, y)
    first, second = (model.monitor().replay(X, v, 24).to_frame() for v in (y, later))
    pd.testing.assert_frame_equal(first[:224], second[:224], check_exact=True)
    assert first["mean"][224] != second["mean"][224]


def test_a_restart_gives_the_same_answers(model, drifting, tmp_path):
    X, y = drifting
    X = X.assign(dew=X["dew"].mask(X.index >= 295, 8.0))
    monitor = model.monitor()
    monitor.replay(X[:300], y[:300], 24)
    monitor.save(tmp_path / "state")
    others = load(tmp_path / "state"), pickle.loads(pickle.dumps(monitor))
    expected = monitor.replay(X[300:400], y[300:400], 24).to_frame()
    assert expected["alarm_start"].iloc[-1] == 295
    for other in others:
        pd.testing.assert_frame_equal(other.replay(X[300:400], y[300:400], 24).to_frame(), expected)


def test_a_state_that_is_damaged_or_of_another_model_is_refused(model, log, tmp_path):
    model.monitor().save(state := tmp_path / "state")
    other = DeepSplitRegressor(model.sources, 1, epochs=1, trust=False).fit(*log(60, 0))
    with pytest.raises(InputError, match="belongs to another model"):
        Monitor.restore(state, other)
    text = (state / "monitor.json").read_text()
    for edited, message in [
        (text.replace('"level": 0.9', '"level": 0.8'), "is damaged"),
        (text[:50], "is damaged"),
        (text.replace('"format_version": ', '"format_version": 9'), "Upgrade"),
    ]:
        (state / "monitor.json").write_text(edited)
        with pytest.raises(InputError, match=message):
            Monitor.restore(state, model)


@pytest.mark.parametrize("row", [0, 300])
def test_one_wild_label_does_not_derail_it(model, drifting, row):
    X, y = (part[:400] for part in drifting)
    wild = np.where(np.arange(len(y)) == row, 900, y)
    clean, found = (model.monitor().replay(X, labels) for labels in (y, wild))
    after = slice(row + 1, row + 100)
    assert rmse(found[after], y[after]) < 1.3 * rmse(clean[after], y[after])
    assert np.mean(found.sigma[after]) < 1.3 * np.mean(clean.sigma[after])


@pytest.mark.parametrize("code", [0, -200, 1e30, np.linspace(1e4, 1e9, 400)])
def test_labels_that_are_codes_are_not_learnt(model, drifting, code):
    X, y = (part[:400] for part in drifting)
    lacking = (X.index >= 100) & (X.index < 180) & (X.index % 8 > 0)
    wanted, monitor = model.monitor().replay(X, np.where(lacking, np.nan, y), 3), model.monitor()
    with pytest.warns(InputWarning, match="were not learnt"):
        found = monitor.replay(X, np.where(lacking, code, y), 3)
    assert rmse(found, y) < 1.1 * rmse(wanted, y)
    assert set(monitor.passed_over) | {100} == set(np.flatnonzero(lacking))


def test_a_real_jump_in_the_labels_is_learnt(model, log):
    X, y = log(300, 2)
    y[100:] += 60
    monitor = model.monitor()
    assert rmse(monitor.replay(X, y)[200:], y[200:]) < 5
    assert not monitor.passed_over


def test_an_absurd_reading_counts_as_an_empty_cell(model, drifting):
    X, y = (part[:200] for part in drifting)
    broken, trusting = (X.index >= 50) & (X.index < 80), changed(model, set_aside=False)
    found, wanted = (
        trusting.monitor().replay(X.assign(heat=X["heat"].mask(broken, cell)), y)
        for cell in (-1e30, np.nan)
    )
    assert_allclose(found.interval(), wanted.interval())
    assert set(found.suspect[broken]) == {"oven"} and set(found.alarm[52:80]) == {"heat"}


def test_rows_wait_no_longer_than_max_delay(model, log):
    X, y = log(30, 1)
    monitor = model.monitor(max_delay=10)
    monitor.predict(X)
    assert monitor.waiting == 10
    with pytest.raises(InputError, match=r"30 labels, but 10 rows wait.*20 earlier rows"):
        monitor.observe(y)
    with pytest.raises(InputError, match=r"unclear whose labels.*from row 20 on"):
        monitor.observe(y[:5])
    monitor.observe(y[20:])
    assert monitor.waiting == 0


def test_bad_input_leaves_the_state_whole(model, log):
    X, y = log(20, 1)
    times = pd.date_range("2024-01-01", periods=20, freq="h")
    monitor, untouched = model.monitor(), model.monitor()
    for each in (monitor, untouched):
        each.predict(X[:10], times[:10])
    for call, message in [
        (lambda: monitor.observe(y[:11]), "11 labels, but 10 rows wait"),
        (lambda: monitor.observe([1.0, np.inf]), "Label 1 is inf"),
        (lambda: monitor.observe([1.0, "high"]), "Label 1 is 'high'"),
        (lambda: monitor.predict(X[10:].drop(columns="dew")), "'dew'"),
        (lambda: monitor.predict(X[9:], times[9:]), "row 9 .* repeats the time of the last row"),
        (lambda: monitor.predict(X[10:], times[10:][::-1]), "row 11 .* out of order"),
        (lambda: monitor.replay(X[10:], y), "10 rows, but 20 labels"),
        (lambda: monitor.reset_alarms(X), "too short"),
        (lambda: model.monitor(level=90), "level"),
        (lambda: model.monitor(max_delay=0), "max_delay"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    for each in (monitor, untouched):
        each.observe(y[:10])
    assert_array_equal(*(m.predict(X[10:], times[10:]).mean for m in (monitor, untouched)))
    with pytest.warns(InputWarning, match="long gap in time"):
        monitor.predict(X[:1].set_axis(pd.to_datetime(["2024-02-01"])))
    with pytest.raises(InputError, match="out of order"):
        monitor.predict(X[:1].set_axis(times[:1]))


def test_empty_rows_and_labels_that_never_come(model, drifting):
    X, y = drifting
    empty = np.arange(len(y)) % 10 == 0
    X = X.mask(np.tile(empty, (X.shape[1], 1)).T)
    found = model.monitor().replay(X, np.where(np.arange(len(y)) % 3, np.nan, y))
    assert_array_equal(np.isnan(found.mean), empty)
    assert rmse(found[~empty], y[~empty]) < 0.4 * rmse(model.predict_dist(X[~empty]), y[~empty])


def test_set_aside_all_drops_an_alarmed_source(model, log):
    X, y = log(200, 3)
    X = X.assign(heat=X["heat"].mask(X.index >= 50, 70.0), power=X["power"].mask(X.index >= 50, 12))
    kept, dropped = (changed(model, set_aside=s).monitor().predict(X) for s in (False, "all"))
    assert_allclose(kept.mean, model.predict(X))
    without = changed(model, set_aside="all").predict_dist(X, without="oven")
    assert_allclose(dropped.mean[70:], without.mean[70:], rtol=1e-5)
    assert not dropped.missing.to_numpy().any()
    assert coverage(dropped[70:], y[70:]) > coverage(kept[70:], y[70:]) + 0.2


def test_fit_warns_of_dependent_rows_only(log):
    X, y = log(300, 0)
    quick = DeepSplitRegressor(n_members=1, epochs=1)
    with pytest.warns(InputWarning, match="false_alarm_rate"):
        quick.fit(X, y)
    order = np.random.default_rng(0).permutation(300)
    with warnings.catch_warnings(action="error", category=InputWarning):
        quick.fit(X.iloc[order], y[order])


def test_a_model_with_no_record_of_its_rows_still_corrects(model, drifting):
    X, y = drifting
    earlier = copy.copy(model)
    earlier.normal_run_ = {}
    with pytest.warns(InputWarning, match="Give `normal`"):
        found = earlier.monitor().replay(X, y)
    assert rmse(found, y) < 1.05 * rmse(model.monitor().replay(X, y), y)


def test_the_exported_monitor_repeats_python(model, drifting, tmp_path):
    X, y = (part[:600].copy() for part in drifting)
    X.loc[200:300, "dew"] += 3
    X.loc[400:, "heat"] = 70.0
    X.loc[::11, "damp"] = X.loc[::50, ["heat", "power"]] = np.nan
    X.loc[350], y[::7], y[101], y[120:140] = np.nan, np.nan, 1e30, -1
    X.loc[60, "dew"], X.loc[150:180, "power"] = 1e30, np.nan
    monitor = changed(model, bounds=(80, None)).monitor(level=0.8)
    path = monitor.export(tmp_path / "monitor.tflite")
    described = json.loads(path.with_suffix(".json").read_text())
    state = np.float32(described["initial_state"])
    _, found = run_exported(LiteModel(path), state, model.raw_inputs(X), y, delay=5)
    wanted = monitor.replay(X, y, 5)
    exported = [found[name] for name in ("mean", "lower", "upper")]
    assert_allclose(exported, [wanted.mean, *wanted.interval()], atol=1e-3 * model.target_scale_)
    assert {"shift", "frozen", "dead"} <= set(wanted.alarm_kind)
    names = np.array([*described["alarm_columns"], ""])
    assert_array_equal(names[found["alarm"].astype(int)], wanted.alarm)
    assert_array_equal(
        np.array(described["alarm_kinds"])[found["alarm_kind"].astype(int)], wanted.alarm_kind
    )
