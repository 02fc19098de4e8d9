"""On classes whose true probabilities are known."""

import copy
import json
import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss

from deepsplit import (
    ClassForecast,
    DeepEnsembleClassifier,
    DeepSplitClassifier,
    InputError,
    InputWarning,
    SplitCrossentropy,
    build_deep_split,
    export_model,
    load,
)
from models.export import LiteModel

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*cannot certify")]

CLASSES, PRIOR = np.array(["AD", "MCI", "control"], object), np.array([0.1, 0.3, 0.6])
GAPS = {"voice": 3.0, "words": 3.0, "gait": 3.0, "noise": 0.0}


def draw(rows, seed, gaps=GAPS):
    """Given its class, each source is a Gaussian about a corner, and independent of the others."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, rows, p=PRIOR)
    X = {name: rng.normal(gap * np.eye(3)[codes]) for name, gap in gaps.items()}
    return X, CLASSES[codes]


def true_proba(X, gaps=GAPS):
    return softmax(np.log(PRIOR) + sum(gaps[name] * part for name, part in X.items()), axis=1)


def covered(forecast, y, level=0.9):
    return forecast.prediction_set(level).to_numpy()[np.arange(len(y)), np.searchsorted(CLASSES, y)]


@pytest.fixture(scope="module")
def model():
    return DeepSplitClassifier(epochs=10, random_state=0).fit(*draw(900, 0))


@pytest.fixture(scope="module")
def new():
    return draw(2000, 1)


@pytest.mark.parametrize("kind", [DeepSplitClassifier, DeepEnsembleClassifier])
def test_probabilities_approach_the_true_ones_and_sets_hold(kind):
    gaps = dict.fromkeys(GAPS, 0.7) | {"noise": 0.0}
    (seen, labels), (X, y) = draw(900, 0, gaps), draw(4000, 1, gaps)
    fitted = kind(epochs=10, random_state=0).fit(seen, labels)
    held = fitted.held_out_rows_
    for without in ([], ["voice"]):
        forecast = fitted.predict_dist(X, without=without)
        truth, before = (
            true_proba({k: v for k, v in part.items() if k not in without}, gaps)
            for part in (X, seen)
        )
        assert log_loss(y, forecast.proba) < 1.04 * log_loss(y, truth)
        # Conformal sets of the true probabilities share the luck of these held-out rows.
        ideal = ClassForecast.from_proba(truth, CLASSES, before[held], labels[held])
        assert covered(forecast, y).mean() == pytest.approx(covered(ideal, y).mean(), abs=0.025)
    assert len(forecast.source_proba) == (4 if kind is DeepSplitClassifier else 0)


def test_each_source_says_what_it_alone_knows(model, new):
    X, y = new
    alone = model.predict_dist(X, without="gait").source_proba
    assert log_loss(y, alone["voice"]) < 1.4 * log_loss(y, true_proba({"voice": X["voice"]}))
    assert np.abs(alone["noise"] - PRIOR).mean(axis=None) < 0.04
    assert alone["gait"].isna().all(axis=None)


def test_a_source_of_another_row_is_named_and_outvoted(model, new):
    X, y = new
    assert np.mean(model.predict_dist(X).dissenter != "") < 0.025
    wrong = y != np.roll(y, 1)
    forecast = model.predict_dist(X | {"words": np.roll(X["words"], 1, axis=0)})[wrong]
    assert np.mean(forecast.predicted == y[wrong]) > 0.9
    assert np.mean(forecast.dissent.idxmax(axis=1) == "words") > 0.85
    assert np.mean(forecast.dissenter == "words") > 0.5
    assert np.mean(forecast.suspect != "") < 0.03


def test_rows_with_one_source_or_none(model, new):
    X = {"voice": new[0]["voice"][:3].copy()}
    X["voice"][1] = np.nan
    forecast = model.predict_dist(X)
    assert forecast.defer().tolist() == [False, True, False]
    assert forecast.dissent.isna().all(axis=None) and set(forecast.dissenter) == {""}
    assert forecast.to_frame()["missing"].tolist()[0] == "words;gait;noise"
    with pytest.warns(InputWarning, match="first row 1, have no source"):
        np.testing.assert_allclose(model.predict_proba(X)[1], PRIOR, atol=0.04)


def test_setting_aside_equals_losing_the_suspect(model, new):
    X = {name: part[:20] + 30 * (name == "gait") for name, part in new[0].items()}
    aside = model.predict_dist(X, set_aside=True)
    assert set(aside.suspect) == {"gait"}
    pd.testing.assert_frame_equal(aside.proba, model.predict_dist(X, without="gait").proba)


def test_calibrate_gives_the_split_conformal_rank(model):
    X, y = draw(199, 2)
    y[::3] = "MCI"  # errors that `fit` never met
    forecast = copy.deepcopy(model).calibrate(X, y).predict_dist(X)
    assert covered(forecast, y, 0.95).sum() == 190
    with pytest.raises(InputError, match="'FTD', which is not one of the classes"):
        model.calibrate(X, np.r_[y[1:], ["FTD"]])


def test_saved_pickled_and_exported_models_answer_alike(model, new, tmp_path):
    X = {name: part[:50].copy() for name, part in new[0].items()}
    X["gait"][:5], X["words"][10:30] = np.nan, X["words"][20:40]
    forecast = model.predict_dist(X)
    model.save(tmp_path / "model")
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(twin.predict_dist(X).to_frame(), forecast.to_frame())
    found = LiteModel(model.export(tmp_path / "m.tflite").path).predict(model.raw_inputs(X))
    np.testing.assert_allclose(found["probabilities"], forecast.proba, atol=1e-4)
    np.testing.assert_allclose(found["dissent"], forecast.dissent, atol=1e-4)
    alone = np.stack(list(forecast.source_proba.values()), axis=1)
    np.testing.assert_allclose(found["source_probabilities"], alone, atol=1e-4)
    least = np.minimum(found["set_threshold"], found["probabilities"].max(axis=1))
    np.testing.assert_array_equal(
        found["probabilities"] >= least[:, None], forecast.prediction_set()
    )
    assert json.loads((tmp_path / "m.json").read_text())["classes"] == CLASSES.tolist()
    joined = ClassForecast.concat([forecast[:20], forecast[20:]])
    pd.testing.assert_frame_equal(joined.source_proba["gait"], forecast.source_proba["gait"])


def test_fifty_wide_rows_do_as_well_as_logistic_regression():
    rng = np.random.default_rng(0)
    y = np.arange(1050) % 2
    X = {
        "words": rng.normal(np.outer(y, rng.normal(0, 0.2, 300))),
        "weak": rng.normal(size=(1050, 100)),
    }
    X["turns"] = rng.normal(size=(1050, 4, 2))
    flat = np.hstack([X["words"], X["weak"]])
    X["weak"][::4] = np.nan
    train, test = ({name: part[rows] for name, part in X.items()} for rows in np.s_[:50, 50:])
    ours = DeepSplitClassifier(trust=False, random_state=0).fit(train, y[:50]).predict_proba(test)
    options = {"scoring": "neg_log_loss", "l1_ratios": [0], "use_legacy_attributes": False}
    theirs = LogisticRegressionCV(**options).fit(flat[:50], y[:50]).predict_proba(flat[50:])
    assert log_loss(y[50:], ours) < 1.05 * log_loss(y[50:], theirs)


def test_weights_shift_the_prior_and_a_class_of_one_row_is_learnt():
    X, y = np.random.default_rng(0).normal(size=(120, 2)), np.r_[np.arange(119) % 2, 2]
    fitted = DeepSplitClassifier("each", epochs=5, random_state=0).fit(X, y, 1 + 8 * (y == 1))
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(0.9, abs=0.05)
    assert 119 not in fitted.held_out_rows_ and len(fitted.held_out_) == 119


def test_labels_that_differ_in_case_and_bounds_are_questioned():
    X = np.random.default_rng(0).normal(size=(30, 2))
    quick = DeepSplitClassifier("each", 1, epochs=1, trust=False, preset="paper")
    with pytest.warns(InputWarning, match="'AD', 'ad ' differ only in case"):
        assert quick.fit(X, ["AD", "ad ", "control"] * 10).classes_.tolist() == [
            "AD",
            "ad ",
            "control",
        ]
    with pytest.raises(InputError, match=r"1 class.*'AD'"):
        quick.fit(X, ["AD"] * 30)
    with pytest.raises(InputError, match="bounds"):
        quick.set_params(bounds=(0, 1)).fit(X, [0, 1] * 15)


def test_plain_keras_fits_saves_and_exports(tmp_path):
    X, y = draw(256, 0)
    codes = np.searchsorted(CLASSES, y)
    network = build_deep_split(dict.fromkeys(X, (3,)), 2, n_classes=3, seed=0)
    network.compile(keras.optimizers.Adam(0.02), SplitCrossentropy())
    network.fit(X, codes, epochs=4, verbose=0)
    network.save(tmp_path / "network.keras")
    logits = np.asarray(load(tmp_path / "network.keras")(X))
    proba = softmax(logits, axis=-1)
    assert np.mean(proba[:, :, 0].mean(axis=1).argmax(axis=1) == codes) > 0.95
    each = -np.log(proba[np.arange(256), :, :, codes])
    wanted = each[..., 0].mean() + each[..., 1:].mean()
    assert float(SplitCrossentropy()(codes, logits)) == pytest.approx(wanted, rel=1e-4)
    found = LiteModel(export_model(network, tmp_path / "m.tflite").path).predict(X)
    np.testing.assert_allclose(found["probabilities"], proba[:, :, 0].mean(axis=1), atol=1e-5)


def test_sets_hold_where_the_only_telling_source_is_among_those_missing():
    gaps = {"voice": 3.0, "words": 0.0, "gait": 0.0, "noise": 0.0}
    fitted = DeepSplitClassifier(epochs=10, trust=False, random_state=0).fit(*draw(900, 0, gaps))
    X, y = draw(2000, 1, gaps)
    for without in (["voice", "words"], ["words", "gait"]):
        assert covered(fitted.predict_dist(X, without=without), y).mean() > 0.86
