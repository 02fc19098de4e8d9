"""Several recordings of one person, visits, and the measures that stand out."""

import numpy as np
import pandas as pd

from evaluation.dataset import Dataset
from evaluation.explanations import learn_norms, unusual_measures
from evaluation.outcome import Outcome
from evaluation.participants import averaged, occasions
from evaluation.periods import period_starts
from evaluation.scoring import scoring_of
from evaluation.task import Task
from models.forecast.classes import ClassForecast
from models.forecast.numbers import Forecast

PEOPLE = ["b", "a", "b", "a", "c"]
FORECAST = Forecast.from_members([20.0, 10, 24, 14, 30], [3.0, 1, 4, 3, 1])


def outcome_of(y, forecast=FORECAST, visit=None):
    rows = Dataset(None, range(5), y, PEOPLE, participants=PEOPLE, visits=visit and np.array(visit))
    return Outcome(Task(inputs="speech"), None, rows, forecast)


def test_a_participants_recordings_are_averaged_without_narrowing_the_interval():
    outcome = outcome_of([21, 11, 21, np.nan, 29])
    people = averaged(outcome, occasions(outcome))
    assert list(people.rows.ids) == ["b", "a", "c"]
    np.testing.assert_allclose([people.rows.y, people.forecast.mean], [[21, 11, 29], [22, 12, 30]])
    np.testing.assert_allclose(people.forecast.sigma, [3.5, 2, 1])


def test_probabilities_are_averaged():
    chance = np.array([0.9, 0.2, 0.4, 0.4, 0.7])
    forecast = ClassForecast.from_proba(np.c_[chance, 1 - chance], ["ALS", "well"])
    outcome = outcome_of(["ALS", "well", "ALS", "well", "well"], forecast)
    people = averaged(outcome, occasions(outcome))
    np.testing.assert_allclose(people.forecast.proba["ALS"], [0.65, 0.3, 0.7])
    assert people.scores["error_rate"].tolist() == [0, 0, 1]


def test_visits_with_different_scores_stay_apart():
    assert occasions(outcome_of([21.0, 11, 25, 11, 29])) is None
    by_visit = outcome_of([21.0, 11, 25, 11, 29], visit=[1, 1, 2, 1, 1])
    assert list(occasions(by_visit)) == [0, 1, 2, 1, 3]


def test_the_measure_furthest_from_its_norm_comes_first_whatever_its_unit():
    train = pd.DataFrame(
        np.random.default_rng(0).normal(size=(4000, 2)) * [1, 100], columns=["a", "b"]
    )
    train.loc[0, "a"] = 1e3  # one wild value must not hide the others
    norms = learn_norms(train.assign(same=1.0), {"lab": ["a", "b", "same"]})
    found = unusual_measures(pd.DataFrame({"a": [-4, np.nan], "b": [200, 100]}), norms, 1)
    assert found[["row", "measure"]].to_numpy().tolist() == [[0, "a"], [1, "b"]]
    np.testing.assert_allclose(found["z"], [-4, 1], rtol=0.06)


def test_periods_are_calendar_ones_where_those_fit():
    hours = pd.Series(pd.date_range("2004-09-03", "2005-04-04", freq="h"))
    assert period_starts(hours).dt.strftime("%d %H").unique().tolist() == ["01 00"]
    assert period_starts(hours).nunique() == 8
    assert period_starts(pd.Series(np.arange(120.0))).value_counts().eq(10).all()


def test_an_averaged_interval_crosses_no_bound():
    forecast = Forecast.from_members([0.1, 0.3, 5, 6], 1.0, (0, np.inf))
    lower, _ = scoring_of(forecast).average(forecast, np.array([0, 0, 1, 1])).interval()
    assert lower[0] == 0 and lower[1] > 3
