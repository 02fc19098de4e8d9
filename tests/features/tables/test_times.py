from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pytest

from configs.errors import InputError
from features.tables.notation import Notation
from features.tables.reader import read_table
from features.tables.times import read_times

EXPECTED = [datetime(2004, 3, 13, 18), datetime(2004, 3, 14, 6)]


def table(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text)
    return read_table(tmp_path / "log.csv", **options)


@pytest.mark.parametrize(
    "clock",
    ["18.00.00 06.00.00", "18:00 6:00", "6:00pm 6:00am", "18 6", "0,75 0,25", "18h00 6h00"],
)
def test_a_date_column_and_a_time_column(tmp_path, clock):
    text = "Date;Time\n13/03/2004;{}\n14/03/2004;{}\n".format(*clock.split())
    for names in (["Date", "Time"], ["date,time"], "Date+Time"):
        assert list(read_times(table(tmp_path, text), names)) == EXPECTED


def test_either_order_and_a_workbooks_own_times(tmp_path):
    frame = pd.DataFrame({"Time": [time(18), time(6)], "Date": [t.date() for t in EXPECTED]})
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    for name in ("log.xlsx", "log.parquet"):
        assert list(read_times(read_table(tmp_path / name), ["Time", "Date"])) == EXPECTED


def test_a_time_that_is_none_is_named(tmp_path):
    with pytest.raises(InputError, match="'t', row 3: '1800' is not a time of day"):
        read_times(table(tmp_path, "d,t\n2004-03-13,17:00\n2004-03-13,1800\n"), ["d", "t"])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Australia/Sydney"])
@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M%z", "%d.%m.%Y %H:%M %Z", "%Y-%m-%d,%H:%M %Z"])
def test_a_log_runs_evenly_across_both_changes_of_clocks(tmp_path, zone, form):
    times = pd.date_range("2023-03-01", "2023-12-01", freq="h", tz="UTC")
    local, names = times.tz_convert(zone), ["d", "t"][: 1 + ("," in form)]
    changes = np.flatnonzero(np.diff(local.tz_localize(None)) != pd.Timedelta("1h"))
    near = (changes[:, None] + np.arange(-3, 4)).ravel()
    text = "\n".join(f"{line},1" for line in local[near].strftime(form))
    text = ",".join([*names, "v\n"]) + text
    assert list(read_times(table(tmp_path, text), names)) == list(times[near].tz_localize(None))


@pytest.mark.parametrize(
    "ago", [[80, 60, 45], [103, 100, 98, 96, 70], [0, 3, 30, 90], [1, 0, -1], [99], range(100)]
)
def test_years_of_two_digits_do_not_land_in_the_future(tmp_path, ago):
    """But for a log that runs on into next year."""
    years = [date.today().year - each for each in ago]
    column = table(tmp_path, "k,d\n" + "".join(f"k,25/12/{y % 100:02}\n" for y in years))["d"]
    assert list(column.values().dt.year) == years


def test_years_of_two_digits_land_near_a_models_own(tmp_path):
    column = table(tmp_path, "k,d\nk,25 Dec 05\nk,25 Dec 68\nk,25 Dec 69\n")["d"]
    assert list(column.dates(near=1940).dt.year) == [1905, 1968, 1969]
    assert list(column.dates(near=2019).dt.year) == [2005, 2068, 1969]


def test_codes_for_missing_however_they_are_spelt_and_in_later_files(tmp_path):
    text = "id;a;b;c;d\n-200;-200;-200,0;-200;ERR\n2;1;0,5;on;3\n3;-2e2;-200;off;err\n"
    first = table(tmp_path, text, missing=["-200", "ERR"])
    kept = Notation.model_validate_json(first.notation.model_dump_json())
    for found in (first, table(tmp_path, text, like=kept)):
        assert list(found["id"].text()) == ["-200", "2", "3"]
        for name, value in (("a", 1), ("b", 0.5), ("d", 3)):
            np.testing.assert_array_equal(found[name].values(), [np.nan, value, np.nan])
        assert list(found["c"].values().cat.categories) == ["off", "on"]


def test_a_code_stored_as_float32(tmp_path):
    pd.DataFrame({"a": np.float32([-99.9, 1])}).to_parquet(tmp_path / "log.parquet")
    found = read_table(tmp_path / "log.parquet", missing=["-99.9"])
    np.testing.assert_array_equal(found["a"].values(), [np.nan, 1])
