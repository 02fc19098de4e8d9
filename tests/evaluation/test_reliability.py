import numpy as np
import pandas as pd
import pytest

from evaluation.reliability import reliability, reliability_table

# Six targets, each rated four times: Shrout and Fleiss's well-known example.
RATINGS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


def test_it_matches_an_independent_library():
    """The expected values are those of pingouin 0.7's `intraclass_corr` and `anova`."""
    found = reliability(pd.DataFrame(np.ravel(RATINGS)), np.repeat(range(6), 4)).iloc[0]
    assert list(found[:3]) == pytest.approx((0.1657, -0.13, 0.72), abs=0.005)
    assert found.mdc == pytest.approx(1.96 * np.sqrt(2 * 6.26), abs=0.01)


def test_with_uneven_repeats_the_interval_holds_the_truth():
    rng, people = np.random.default_rng(0), np.repeat(range(20), 5)
    values = rng.normal(0, 3**0.5, (20, 400))[people] + rng.normal(size=(100, 400))
    found = reliability(pd.DataFrame(values).mask(rng.random(values.shape) < 0.5), people)
    assert 0.92 <= np.mean((found["low"] < 0.75) & (found["high"] > 0.75)) <= 0.98
    assert found["mdc"].mean() == pytest.approx(1.96 * 2**0.5, rel=0.03)


def test_two_tasks_are_not_repeats_of_each_other():
    people, tasks = np.repeat(range(6), 4), np.tile(["story", "story", "vowel", "vowel"], 6)
    pitch = people + 100.0 * (tasks == "vowel")
    table = pd.DataFrame(
        {"pitch": pitch, "constant": 1.0, "rare": np.where(people < 4, pitch, np.nan)}
    )
    found = reliability_table({"voice": table}, people, tasks)
    assert found.values.tolist() == [
        [f"voice_{t}", "pitch", 1, 1, 1, 0] for t in ("story", "vowel")
    ]
    assert reliability_table({"voice": table[::2]}, people[::2], tasks[::2]).empty
