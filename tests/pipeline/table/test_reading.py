"""What `tabular` makes of a table before any model is fitted."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from configs.errors import InputError, InputWarning
from pipeline.tabular import Arguments

ROWS = 100


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, ROWS))
    return pd.DataFrame(
        {
            "ph": a.round(4),
            "acid": (a + 0.1 * rng.normal(size=ROWS)).round(4),
            "heat": b.round(4),
            "site": rng.choice(["north", "south"], ROWS),
            "yield": (a + b + rng.normal(size=ROWS)).round(4),
        }
    )


def test_a_clean_table_is_split_and_clustered_in_silence(ready, frame):
    with warnings.catch_warnings(action="error"):
        found = ready(frame)
    assert (len(found.train), len(found.test)) == (80, 20)
    assert sorted([*found.train.ids, *found.test.ids]) == list(range(ROWS))
    assert list(found.task.sources.values()) == [["ph", "acid"], ["heat"], ["site"]]
    np.testing.assert_array_equal(found.test.y, frame["yield"][found.test.ids])
    np.testing.assert_array_equal(found.test.X["heat"], frame["heat"][found.test.ids])


def test_few_rows_of_many_columns_get_the_settings_that_they_get_in_python(ready, frame):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 50))).add_prefix("band")
    assert ready(frame).reader.regime == "usual"
    assert ready(frame.join(wide)).reader.regime == "few_rows"


def test_the_seed_decides_the_split(ready, frame):
    first, again, other = (list(ready(frame, seed=seed).test.ids) for seed in (1, 1, 2))
    assert first == again != other


def test_test_rows_have_no_say_in_the_sources(ready, frame):
    clean = ready(frame)
    frame.loc[clean.test.ids, ["ph", "heat"]] = 1000.0
    assert ready(frame).task.sources == clean.task.sources


def test_rows_without_a_target_are_forecast_and_not_trained_on(ready, frame):
    frame.loc[:9, "yield"] = np.nan
    found = ready(frame)
    assert len(found.train) == 72
    assert np.isfinite(found.train.y).all()
    assert list(found.test.ids[np.isnan(found.test.y)]) == list(range(10))


def test_groups_stay_on_one_side_however_they_are_typed(ready, frame):
    batch = np.arange(ROWS) % 20
    typed = [f"b{number}" if row % 3 else f" B{number} " for row, number in enumerate(batch)]
    found = ready(frame.assign(batch=typed), group="Batch")
    assert not set(batch[found.train.ids]) & set(batch[found.test.ids])
    assert len(set(found.train.groups)) == 16
    assert "batch" not in found.train.X


@pytest.mark.parametrize("as_dates", [True, False])
def test_time_tests_on_the_latest_rows_and_validates_on_unbroken_stretches(ready, frame, as_dates):
    day = np.random.default_rng(0).permutation(ROWS) // 3  # shuffled, with ties
    dates = (pd.Timestamp("2024-01-20") + pd.to_timedelta(day, unit="D")).strftime("%d/%m/%Y")
    found = ready(frame.assign(day=dates if as_dates else day), time="day")
    trained = day[found.train.ids]
    for fit, held in found.task.cv:
        assert not np.any(
            (trained[held].min() <= trained[fit]) & (trained[fit] <= trained[held].max())
        )
    assert trained[found.task.cv[-1][0]].max() == trained.max()  # what a lone network learns from
    assert trained.max() < day[found.test.ids].min()
    assert (np.diff(trained) >= 0).all()
    assert (np.diff(found.train.groups) >= 0).all()
    assert pd.Series(found.train.groups).groupby(trained).nunique().max() == 1


def test_groups_in_time_are_kept_whole_and_in_order(ready, frame):
    hour = np.arange(ROWS)[::-1]
    found = ready(frame.assign(hour=hour, batch=hour // 7), time="hour", group="batch")
    batches = hour[found.train.ids] // 7
    assert not any(set(batches[fit]) & set(batches[held]) for fit, held in found.task.cv)
    assert batches.max() < (hour[found.test.ids] // 7).min()
    with pytest.warns(InputWarning, match="groups overlap in time"):
        ready(frame.assign(hour=hour, batch=hour % 7), time="hour", group="batch")


def test_a_test_table_is_read_as_the_training_table_was(ready, frame):
    frame["zone"] = np.arange(ROWS) % 3
    later = frame.iloc[70:, ::-1].assign(zone=[2, 9] * 15, remark="x").rename(columns=str.upper)
    found = ready(frame[:70], test=later, categorical=("zone",))
    assert (len(found.train), len(found.test)) == (70, 30)
    np.testing.assert_array_equal(found.test.X["ph"], frame["ph"][70:])
    assert found.train.followed_by(found.test).X["zone"].dtype == "category"


def test_a_sources_file_may_make_an_input_of_the_audited_column(ready, frame):
    assert "site" not in ready(frame, audit="site").train.X
    with pytest.warns(InputWarning, match=r"in no source\): 'acid'"):
        found = ready(frame, audit="site", sources="lab: [PH]\nplant: [heat, site]")
    assert found.task.sources == {"lab": ["ph"], "plant": ["heat", "site"]}


def test_one_usable_column_is_enough(ready, frame):
    with pytest.warns(InputWarning, match=r"constant or empty\): 'same', 'blank'"):
        found = ready(frame[["ph", "yield"]].assign(same="x", blank=np.nan), sources="each")
    assert found.task.sources == {"ph": ["ph"]}


def test_columns_that_only_name_the_rows_are_left_out(ready, frame):
    frame = frame.assign(SampleID=np.arange(ROWS) + 500, remark=[f"r {n}" for n in range(ROWS)])
    with pytest.warns(InputWarning, match=r"names the rows\): 'remark'"):
        found = ready(frame)
    assert found.reader.id_column == "SampleID"
    assert list(found.train.X) == ["ph", "acid", "heat", "site"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(x=f["yield"] + 0.01 * f["ph"]), "'x' all but repeats the target"),
        (lambda f: f.assign(x=f["yield"] ** 3), "'x' all but repeats the target"),
        (lambda f: f.assign(x=np.arange(ROWS)[::-1]), "'x' seems only to number the rows"),
        (lambda f: f.assign(ph=f["ph"].mask(f.index == 3, -999)), "'ph', row 5: -999 lies far"),
    ],
)
def test_what_would_mislead_draws_a_warning(ready, frame, change, message):
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = ready(change(frame))
    assert any(message in str(warning.message) for warning in caught)
    assert len(found.train.X.columns) == len(change(frame).columns) - 1


@pytest.mark.parametrize(
    "copy",
    [
        lambda y: y,
        lambda y: (32 - 1.8 * y).round(1),
        lambda y: np.exp(y).round(5).where(y > -1),
        lambda y: (y / 7e4).map("{:.6e}".format),
    ],
)
def test_the_target_in_other_units_is_no_input(ready, frame, copy):
    frame["x"] = copy(frame["yield"])
    with pytest.warns(InputWarning, match=r"the target again.*: 'x'"):
        assert "x" not in ready(frame).train.X
    with pytest.raises(InputError, match="'x' is the target 'yield' again"):
        ready(frame, sources="all: ['*']")


def test_a_class_under_another_code_is_no_input_and_nor_is_another_target(ready, frame):
    frame["code"] = frame["site"].eq("north") * 7
    with pytest.warns(InputWarning, match=r"the target again.*: 'code'"):
        assert list(ready(frame, target=("site", "yield")).train.X) == ["ph", "acid", "heat"]


def with_cell(column, value):
    return lambda f: f.assign(**{column: f[column].astype(object).mask(f.index == 7, value)})


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (None, {"target": "yeild"}, "no column 'yeild'. Did you mean 'yield'"),
        (None, {"ignore": ("hat",)}, "Did you mean 'heat'"),
        (with_cell("site", "North"), {"target": "site"}, "only by case or spaces: '[Nn]orth'"),
        (None, {"bounds": ["0", "none"]}, r"row \d+: -.* lies outside --bounds 0 inf"),
        (None, {"bounds": ["9,-9"]}, "give the floor first"),
        (None, {"id": "yield"}, "both --target and --id"),
        (None, {"sources": "a: [ph, acd]"}, r"sources\.yaml: .*Did you mean 'acid'"),
        (None, {"sources": "a: [ph]\nb: [ph]"}, "'ph' is in two sources"),
        (None, {"sources": "a: [ph, yield]"}, "lists 'yield', which is given to --target"),
        (None, {"group": "site"}, "has 2 groups, and splitting by group takes at least 3"),
        (None, {"group": "YIELD"}, "both --target and --group"),
        (lambda f: f.assign(**{"yield": 3}), {}, "is 3 in every training row"),
        (None, {"time": "site"}, "'site', row 2: .* is not a date"),
        (lambda f: f[:5], {}, "too few training rows: 5 "),
        (lambda f: f[:11], {}, "11 with a value of 'yield', and 9 once"),
        (lambda f: f[["yield"]].assign(x=1), {}, "no input column that varies"),
        (lambda f: f[["yield"]], {}, "no input column that varies"),
        (with_cell("ph", np.inf), {}, "'ph', row 9: 'inf' is infinite"),
        (with_cell("yield", -np.inf), {}, "'yield', row 9: '-inf' is infinite"),
        (with_cell("yield", "failed"), {}, "'yield', row 9: 'failed' is not a number"),
        (with_cell("ph", "low"), {}, "row 9: 'low' is not a number.*--categorical"),
        (with_cell("ph", 1e60), {}, "'ph', row 9: 1e.60 is too large"),
        (with_cell("heat", None), {"time": "heat"}, "row 9 is empty, but --time"),
        (with_cell("heat", None), {"group": "heat"}, "row 9 is empty, but --group"),
    ],
)
def test_bad_input_is_refused_by_name(ready, frame, change, flags, message):
    with pytest.raises(InputError, match=message):
        ready(change(frame) if change else frame, **flags)


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"data": "a"},
        {"data": "a", "demo": True},
        {"demo": True, "folds": 3, "time": "t"},
        {"demo": True, "folds": 3, "leave_out": "site"},
    ],
)
def test_flags_that_do_not_fit_together_are_refused(flags):
    with pytest.raises(ValidationError, match="--"):
        Arguments(**flags)
