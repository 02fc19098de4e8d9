import numpy as np
import pandas as pd

from features.sources.history import history


def test_a_row_sees_only_its_persons_earlier_visits():
    rng = np.random.default_rng(0)
    people, times = rng.choice([*"abcde", None], 80), rng.integers(0, 8, 80).astype(float)
    y = np.where(rng.random(80) < 0.2, np.nan, rng.normal(size=80))
    times[:3] = np.nan
    found = history(people, times, y)
    for row, line in found.iterrows():
        is_earlier = (people == people[row]) & (times < times[row]) & bool(people[row])
        visits = pd.Series(y[is_earlier]).groupby(times[is_earlier]).mean().dropna()
        if not len(visits):
            assert line.isna().all()
            continue
        assert np.isclose(line["last score"], visits.iloc[-1])
        assert np.isclose(line["mean score"], visits.mean())
        assert line["time since the last visit"] == times[row] - visits.index[-1]
    assert 20 < found["last score"].count() < 70


def test_a_label_is_carried_past_a_visit_without_one():
    y = np.array(["well", None, "ill", "ill"], object)
    found = history(np.array([*"aaab"], object), np.array([0.0, 1, 2, 3]), y, ["ill", "well"])
    assert list(found["last well"].fillna(-1)) == [-1, 1, 1, -1]
    assert list(found["last ill"].fillna(-1)) == [-1, 0, 0, -1]
