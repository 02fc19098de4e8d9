from datetime import datetime

import pandas as pd
import pytest

from models.streams.timeline import Timeline, as_times


def follow(*logs):
    """The findings on the last log, each given to the timeline in a call of its own."""
    line = Timeline()
    for times in logs:
        line, found = line.follow(as_times(times, len(times)))
    return found


def is_clean(found):
    return not (found.disorder or found.repeat or found.mistyped or found.gaps.any())


@pytest.mark.parametrize("step", ["h", "10min"])
@pytest.mark.parametrize(
    ("day", "zone"), [("2023-10-28", "Europe/Lisbon"), ("2024-04-06", "Australia/Sydney")]
)
def test_a_log_goes_on_when_the_clocks_go_back(day, zone, step):
    times = pd.date_range(day, periods=200, freq=step, tz=zone)
    local = times.tz_localize(None)
    back = (local[1:] <= local[:-1]).argmax() + 1
    assert back > 1
    assert is_clean(follow(local)) and is_clean(follow(local[:back], local[back:]))
    assert is_clean(follow([datetime.fromisoformat(time.isoformat()) for time in times]))
    found = follow(local + pd.Timedelta(days=60))
    assert found.disorder or found.repeat


def test_a_row_given_twice_on_that_night_is_still_a_repeat():
    times = pd.date_range("2023-10-29 01:00", periods=30, freq="min")
    assert "repeats" in follow(times, times[-1:]).repeat


@pytest.mark.parametrize("mistyped_rows", [1, 24])
def test_a_mistyped_date_does_not_lock_out_later_rows(mistyped_rows):
    times = pd.date_range("2024-05-01", periods=96, freq="h")
    typed = times.where(times < times[72 - mistyped_rows], times + pd.DateOffset(years=18))
    found = follow(typed[:72], times[72:])
    assert "2042" in found.mistyped and not found.disorder
    assert follow(typed[:72], times[20:]).disorder


def test_a_skipped_log_cannot_be_given_later():
    times = pd.date_range("2024-05-01", periods=72, freq="h")
    assert "out of order" in follow(times[:24], times[48:], times[24:48]).disorder
