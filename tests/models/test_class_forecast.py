import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from configs.errors import InputError, InputWarning
from models.forecast.classes import ClassForecast

CLASSES = np.array(["AD", "MCI", "control"])


def draw(rows, seed):
    """Overconfident probabilities, of which the first class is rare."""
    rng = np.random.default_rng(seed)
    logits = rng.normal([-2, 0, 0], 1.5, (rows, 3))
    labels = CLASSES[rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)]
    return softmax(3 * logits, axis=1), labels


def held(forecast, labels, **options):
    kept = forecast.prediction_set(0.9, **options)
    return pd.Series(
        kept.to_numpy()[np.arange(len(labels)), np.searchsorted(CLASSES, labels)], labels
    )


def test_sets_hold_their_level_overall_and_on_request_for_each_class():
    proba, labels = draw(8000, 1)
    forecast = ClassForecast.from_proba(proba, CLASSES, *draw(4000, 0))
    assert held(forecast, labels).mean() == pytest.approx(0.9, abs=0.015)
    assert held(forecast, labels)["AD"].mean() < 0.8
    by_class = held(forecast, labels, by_class=True).groupby(level=0).mean()
    np.testing.assert_allclose(by_class, 0.9, atol=0.04)
    assert -forecast.log_proba_of(labels).mean() == pytest.approx(log_loss(labels, proba))


def test_too_few_held_out_rows_keep_every_class():
    forecast = ClassForecast.from_proba(draw(5, 1)[0], CLASSES, *draw(8, 0))
    with pytest.warns(InputWarning, match="8 calibration rows"):
        assert forecast.prediction_set().all(axis=None)
    with pytest.raises(InputError, match="one level"):
        forecast.prediction_set([0.9, 0.95])


def test_the_frame_and_deferring_with_no_held_out_rows():
    proba = [[0.95, 0.04, 0.01], [0.1, 0.3, 0.6], [np.nan] * 3, [0.3, 0.4, 0.3]]
    forecast = ClassForecast.from_proba(proba, CLASSES)
    frame = forecast.to_frame()
    assert list(frame) == ["predicted", "p_AD", "p_MCI", "p_control", "set"]
    assert forecast.predicted.tolist() == ["AD", "control", None, "MCI"]
    assert frame["set"].tolist() == ["AD", "MCI;control", "", "AD;MCI;control"]
    assert forecast.defer(share=0.5).tolist() == [False, False, True, True]
    assert forecast.defer(width=1).tolist() == [False, True, True, True]
    assert forecast.source_proba == {}


def test_joining_fits_that_met_different_classes():
    first = ClassForecast.from_proba([[0.2, 0.8], [np.nan] * 2], ["b", "c"])
    joined = ClassForecast.concat([first, ClassForecast.from_proba([[0.7, 0.3]], ["a", "b"])])
    np.testing.assert_array_equal(joined.proba, [[0, 0.2, 0.8], [np.nan] * 3, [0.7, 0.3, 0]])
    assert joined[[2, 0]].predicted.tolist() == ["a", "c"]
    np.testing.assert_allclose(np.exp(joined.log_proba_of(["c", "c", "z"])), [0.8, np.nan, 1e-15])
