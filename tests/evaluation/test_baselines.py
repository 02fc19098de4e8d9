from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

from evaluation.baselines import baselines
from evaluation.dataset import Dataset, Split
from evaluation.design import model_design, standardised
from evaluation.linear import ridge_forecast
from evaluation.metrics import rmse, score
from evaluation.task import Task


def linear(X, y, new, groups=None, **task):
    return ridge_forecast(Task(**task), Dataset(None, np.arange(len(y)), y, groups), X, new)


def test_ridge_is_as_good_as_scikit_learns_and_calibrated():
    X, y = load_diabetes(return_X_y=True)
    X = scale(X)
    scores = score(y[300:], linear(X[:300], y[:300], X[300:]))
    theirs = RidgeCV(np.logspace(-3, 5, 25)).fit(X[:300], y[:300]).predict(X[300:])
    assert scores["rmse"] == pytest.approx(rmse(y[300:], theirs), rel=0.01)
    assert 0.85 < scores["coverage90"] < 0.96


def test_ridge_is_not_flattered_by_repeated_visits():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X, y = rng.normal(size=(30, 60))[groups], rng.normal(size=30)[groups]
    assert linear(X, y, X[:1]).sigma[0] < 0.5
    assert linear(X, y, X[:1], groups=groups).sigma[0] > 0.8 * y.std()


def test_ridge_validates_forwards_in_time():
    time = np.linspace(0, 1, 200)[:, None]
    y = 10 * time[:, 0] ** 4
    forwards = linear(time, y, time[:1], ordered=True)
    assert forwards.sigma[0] > 1.5 * linear(time, y, time[:1]).sigma[0]


def test_a_constant_target_has_a_finite_score():
    rows = Dataset(None, np.arange(9), np.full(9, 3.0))
    forecast = baselines()["mean"].predict(Task(), Split.blind(rows, None, rows[:2]), None)
    assert np.isfinite(forecast.logpdf(3.0)).all()


def test_features_are_finite_and_scaled_by_training_rows_alone():
    train = pd.DataFrame({"age": [60, 70, 80, None], "sex": ["F", "m", " f", None]})
    _, new = standardised(train, pd.DataFrame({"age": [90, None], "sex": ["M", "x"]}))
    np.testing.assert_allclose(new[:, 1:], [[2, 0, 1], [0, 0, 0]])
    sources = {"steps": np.arange(12.0).reshape(2, 3, 2), "flat": np.array([[1], [np.nan]])}
    rows, model = Dataset(sources, [0, 1], [0.0, 1.0]), SimpleNamespace()
    model.source_features = lambda X, training=False: X
    _, seen, _ = model_design(Task(), Split(rows, None, rows), model)
    np.testing.assert_allclose(seen[:, [0, 1, -1]], [[2, 3, 1], [8, 9, 0]])
    np.testing.assert_allclose(seen[:, 2:-1] * 3**0.5, np.arange(12).reshape(2, 6))


def carried(y, last, new_last, **task):
    def rows(y, last):
        scores = pd.get_dummies(last, dtype=float) if task else pd.DataFrame({"score": last})
        tables = {"history": scores.add_prefix("last ").mask(pd.Series(last).isna(), axis=0)}
        return Dataset(None, np.arange(len(last)), y, tables=tables)

    train, baseline = rows(y, last), baselines()["carry_forward"]
    assert baseline.applies(Task(), train) and not baseline.applies(Task(), Dataset(None, [0]))
    return baseline.predict(Task(**task), Split(train, None, rows(None, new_last)), None)


def test_the_last_score_is_carried_forward_and_a_first_visit_is_guessed():
    y = np.array([30.0, 27, 20, 24, 24])
    forecast = carried(y, [np.nan, 30, np.nan, 20, np.nan], [12, np.nan, 29])
    np.testing.assert_allclose(forecast.mean, [12, 25, 29])
    usual, guess = np.sqrt((9 + 16) / 2), np.sqrt(14 * 1.2)
    np.testing.assert_allclose(forecast.sigma, [usual, guess, usual])


def test_the_last_class_is_as_likely_as_it_was_to_last():
    last = np.repeat(["AD", "control"], 500).astype(object)
    y = np.where(np.arange(1000) % 5, last, last[::-1])
    forecast = carried(y, last, ["AD", None, "control", "unknown"], head="classes")
    np.testing.assert_allclose(forecast.proba["AD"], [0.8, 0.5, 0.2, 0.5], atol=0.002)
