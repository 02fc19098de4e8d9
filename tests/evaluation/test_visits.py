import numpy as np
import pandas as pd
import pytest

from configs.errors import InputError
from evaluation.dataset import Dataset
from evaluation.outcome import Outcome
from evaluation.splits import leave_out
from evaluation.task import Task
from evaluation.visits import change_factor, courses, visit_times
from models.forecast.numbers import Forecast


@pytest.mark.parametrize(
    "in_order",
    [
        "Screening|baseline|10 days|wk 2|Month 3|1 year|1 year 6 months|2,5 yrs|final",
        "sc|bl|m06|m12|y2",
        "V1|visit 2|3rd|V10",
        "first|Second|third",
        "baseline|T0|T1|T10",
        "pre|post|follow-up",
        "2 weeks before|day -3|day 0|12-month follow-up",
        "Baseline|0|2|11",
        "pre|mid|post|3-month follow-up|1 year FU|End of study",
        "baseline_arm_1|month_6_arm_2|month_12_arm_1",
    ],
)
def test_visits_go_by_time_and_not_by_spelling(in_order):
    names = in_order.split("|")
    times = visit_times(pd.Series([*names[::-1], None]))
    assert (np.diff(times[:-1]) < 0).all() and np.isnan(times[-1])


@pytest.mark.parametrize(
    "names", ["home|clinic", "V1|6 months", "1a|1b", "wave 1.2|3 4", "pre|post|6 weeks"]
)
def test_visits_with_no_one_order_are_refused(names):
    with pytest.raises(InputError, match="cannot be put in order"):
        visit_times(pd.Series(names.split("|")))


def cohort(seed, shared, people=400):
    """Three visits each, out of order. Of the errors' variance of 1, `shared` is the person's."""
    rng = np.random.default_rng(seed)
    who, when = np.repeat(np.arange(people), 3), np.tile([2.0, 0, 1], people)
    mean = rng.normal(size=len(who))
    y = mean + shared**0.5 * rng.normal(size=people)[who]
    y += (1 - shared) ** 0.5 * rng.normal(size=len(who))
    facts = pd.DataFrame({"visit": when})
    rows = Dataset(None, np.arange(len(y)), y, participants=who, visits=when, facts=facts)
    return rows, Forecast.from_members(mean, np.ones(len(y)))


@pytest.mark.parametrize("shared", [0, 0.84])
def test_the_interval_of_a_change_allows_for_what_errors_share(shared):
    factor = change_factor(*cohort(0, shared))
    assert factor == pytest.approx((1 - shared) ** 0.5, rel=0.08)
    rows, forecast = cohort(1, shared)
    outcome = Outcome(Task(), None, rows, forecast)
    outcome.place["change_factor"] = factor
    changes = courses(outcome).dropna(subset="change")
    np.testing.assert_allclose(changes["true_change"][:2], np.diff(rows.y[[1, 2, 0]]))
    held = changes["true_change"].between(changes["change_lower"], changes["change_upper"])
    assert 0.87 < held.mean() < 0.93


def test_with_history_a_change_starts_from_the_true_score():
    rows, forecast = cohort(0, 0.5, people=1)
    second = courses(Outcome(Task(history=True), None, rows, forecast)).iloc[1]
    assert second["change"] == pytest.approx(forecast.mean[2] - rows.y[1])
    assert second["change_upper"] - second["change"] == pytest.approx(1.645, abs=1e-3)


def test_someone_seen_at_two_sites_is_not_trained_on_for_either():
    rows = Dataset(None, np.arange(5), groups=[*"ppqrs"], sites=[*"abbac"])
    found = [(list(fit), list(held)) for fit, held in leave_out(rows)]
    assert found == [([2, 4], [0, 3]), ([3, 4], [1, 2]), ([0, 1, 2, 3], [4])]
