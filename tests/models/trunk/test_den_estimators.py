import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from configs.errors import InputError, InputWarning
from deepsplit import (
    DivergentClassifier,
    DivergentRegressor,
    MCDropoutRegressor,
    SeparateEnsembleClassifier,
)
from features.benchmarks.toys import sine_mean, sine_toy
from models.divergent.estimator import _fit_temperature
from models.divergent.methods import Bootstrap
from models.divergent.ood import _distance, _fit_distance
from models.folds import Seeds
from models.inputs.rows import deal_holdout
from models.storage import load
from models.trainer.plan import TrainingSet

pytestmark = pytest.mark.slow

DIGITS = load_digits()
NAMES = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
IMAGES, LABELS = DIGITS.images[1::3], NAMES[DIGITS.target[1::3]]  # not trained on


@pytest.fixture(scope="module")
def classifier():
    model = DivergentClassifier(epochs=10, random_state=0)
    return model.fit(DIGITS.images[::3], NAMES[DIGITS.target[::3]])


def test_branches_differ_and_beat_their_own_mean(classifier):
    votes = classifier.classes_[classifier.member_logits(IMAGES).argmax(axis=-1)]
    assert np.mean(votes[:, 0] != votes[:, 2]) > 0.01
    assert classifier.score(IMAGES, LABELS) > max(0.93, np.mean(votes == LABELS[:, None]))


def test_strangers_score_higher(classifier):
    for strangers in (16 - IMAGES, IMAGES.mT):
        scores = classifier.ood_score(np.concatenate([IMAGES, strangers]))
        assert roc_auc_score(np.repeat([0, 1], len(IMAGES)), scores) > 0.97


def test_a_saved_classifier_and_its_serving_model_answer_alike(classifier, tmp_path):
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == classifier.get_params()
    pd.testing.assert_frame_equal(loaded.history_, classifier.history_)
    np.testing.assert_array_equal(loaded.predict(IMAGES), classifier.predict(IMAGES))
    served = loaded.serve(loaded.raw_inputs(IMAGES))
    assert set(served) == {"probabilities", "entropy", "ood_score"}
    np.testing.assert_allclose(served["probabilities"], classifier.predict_proba(IMAGES), atol=1e-5)
    np.testing.assert_allclose(served["ood_score"], classifier.ood_score(IMAGES), rtol=1e-3)
    assert loaded.predict(IMAGES[:0]).shape == (0,)


def test_the_sine_toy():
    x, y = sine_toy(np.random.default_rng(1))
    fresh = sine_toy(np.random.default_rng(2))[1]
    model = DivergentRegressor(random_state=0).fit(x[:, None], y)
    inside, outside = model.predict_dist(x[:, None]), model.predict_dist([[-5.0], [5.0]])
    assert np.mean((inside.mean - fresh) ** 2) < 1.05 * np.mean((sine_mean(x) - fresh) ** 2)
    assert inside.noise[x < 0].mean() == pytest.approx(3, rel=0.12)
    assert inside.noise[x > 0].mean() == pytest.approx(1.1, rel=0.1)  # the step is smoothed
    assert (outside.disagreement > 5 * inside.disagreement.mean()).all()


def test_a_messy_table_under_mse_with_fixed_dropout_masks(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=300), "kind": rng.choice(["p", "q"], 300)})
    y = 1e9 + 3 * X["a"] + 5 * (X["kind"] == "q") + rng.normal(size=300)
    X.loc[:3, "a"] = np.nan
    model = MCDropoutRegressor(preset="paper", epochs=15, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    forecast, served = loaded.predict_dist(X[["kind", "a"]]), loaded.serve(loaded.raw_inputs(X))
    np.testing.assert_array_equal(forecast.mean, model.predict(X))
    assert model.score(X, y) > 0.85
    assert (forecast.disagreement > 0).all()
    np.testing.assert_allclose(forecast.noise, 1.1, atol=0.4)
    for name, values in forecast.to_frame().items():
        origin = model.target_origin_ if name in ("mean", "lower", "upper") else 0
        np.testing.assert_allclose(served[name], values - origin, atol=1e-4)
    with pytest.warns(InputWarning, match="no value at all"):
        assert np.isfinite(model.predict(pd.DataFrame({"a": [np.nan], "kind": [None]}))).all()


def test_a_users_trunk_is_copied_for_each_network_and_saved(tmp_path):
    layers = [keras.Input((8, 8, 1)), keras.layers.Conv2D(4, 2, 2, activation="relu")]
    trunk = keras.Sequential(layers)
    before = trunk.get_weights()[0]
    model = SeparateEnsembleClassifier(2, trunk=trunk, epochs=3, random_state=0)
    model.fit(IMAGES, LABELS == "one").save(tmp_path / "model")
    np.testing.assert_array_equal(trunk.get_weights()[0], before)
    first, second = (w.numpy() for w in model.network_.weights if w.shape == before.shape)
    assert not np.allclose(first, second) and not np.allclose(first, before)
    loaded = load(tmp_path / "model")
    assert loaded.predict(IMAGES).dtype == bool
    np.testing.assert_array_equal(loaded.predict_proba(IMAGES), model.predict_proba(IMAGES))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None, "b"], "row 1 has no label"),
        (np.array(["a", 1, 2], object), "mixes kinds"),
        (["a"] * 3, "1 class"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        DivergentClassifier().fit(np.eye(3), y)


def test_the_temperature_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 1, 3))
    labels = rng.multinomial(1, softmax(logits[:, 0], axis=-1)).argmax(axis=1)
    assert _fit_temperature(2.5 * logits, labels, np.ones(4000)) == pytest.approx(2.5, rel=0.08)


def test_with_every_axis_kept_distance_is_mahalanobis():
    rows = np.random.default_rng(0).normal(size=(500, 3)) @ [[1, 1, 0], [0, 2, 1], [0, 0, 3.0]]
    distances = _distance(_fit_distance(rows, 3, floor=0, direction=False), rows, direction=False)
    centred = rows - rows.mean(axis=0)
    ratio = distances[:, 0] / np.sum(centred @ np.linalg.inv(np.cov(rows.T)) * centred, axis=1)
    np.testing.assert_allclose(ratio, np.mean(ratio), rtol=0.01)


def test_held_out_rows_keep_groups_whole_and_never_enter_a_bootstrap():
    labels, groups = np.arange(200) % 2, np.arange(200) // 5
    trains, held = deal_holdout(labels, 1, 0.1, True, groups, 0)
    assert held.sum() == 20 and not set(groups[held[:, 0]]) & set(groups[trains[:, 0]])
    drawn = Bootstrap().rows(TrainingSet(np.arange(200), labels, trains, held, 0), Seeds(0))
    learnt = drawn.inputs[drawn.weights[:, 0]]
    assert len(learnt) == 180 and trains[learnt].all()
    assert len(set(learnt)) == pytest.approx(0.632 * 180, abs=12)
    assert not deal_holdout(np.arange(200), 1, 0.1, True, None, 0).holds.any()
