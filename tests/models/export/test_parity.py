"""The file must repeat what the estimator's own methods give."""

import json
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy.special import softmax

import deepsplit
from models.export import LiteModel, convert, export_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*cannot certify")]

WITHOUT_TENSORFLOW = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "pandas", "scipy", "models"]))
"""


def assert_repeats(found, forecast, spread, origin=0.0):
    lower, upper = forecast.interval(0.9)
    wanted = {"mean": forecast.mean - origin, "lower": lower - origin, "upper": upper - origin}
    wanted |= {name: getattr(forecast, name) for name in ("sigma", "noise", "disagreement")}
    if "novelty" in found:
        wanted["source_sigma"] = forecast.source_sigma
        np.testing.assert_allclose(found["novelty"], forecast.novelty, atol=1e-4)
        names = np.array([*forecast.novelty.columns, ""])
        for name in ("suspect", "set_aside"):
            assert names[found[name]].tolist() == getattr(forecast, name).tolist()
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=1e-4 * spread, err_msg=name)


def test_a_table_with_categories_gaps_and_missing_sources(table, table_model, exported):
    X, y = table
    new = X[200:].copy()
    new.loc[200:209, ["heat", "flow"]] = np.nan
    new.loc[210:214, "tank"] = "unheard of"
    new.loc[215] = np.nan
    new.loc[216:219, "heat"] = 60.0
    forecast = table_model.predict_dist(new)
    found = LiteModel(exported.path).predict(table_model.schema_.encode(new))
    assert_repeats(found, forecast, y.std(), table_model.target_origin_)
    assert np.isnan(found["mean"][15]) and set(found["set_aside"][16:20]) == {1}
    assert exported.max_error < 1e-4
    assert exported.real_rows > 0


def test_the_documented_example_needs_no_tensorflow(table, table_model, exported):
    page = (Path(__file__).parents[3] / "docs" / "edge.md").read_text(encoding="utf-8")
    (example,) = (b for b in re.findall(r"```python\n(.*?)```", page, re.S) if "Interpreter" in b)
    row = {"ph": 0.3, "tank": "south", "heat": 1.2, "flow": None}
    row |= {"clock": 1.7e9 + 0.25, "day": "2024-02-03"}
    script = WITHOUT_TENSORFLOW + re.sub(r"(?m)^row = .*$", f"row = {row}", example)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=exported.path.parent)

    X, y = table
    one = X[:1].assign(**row | {"flow": np.nan, "day": np.datetime64(row["day"])})
    forecast = table_model.predict_dist(one)
    wanted = np.ravel([forecast.mean, *forecast.interval(0.9)])
    np.testing.assert_allclose(json.loads(printed), wanted, rtol=0, atol=1e-4 * y.std())


@pytest.mark.parametrize("far", [-1e3, 1e3, np.inf])
def test_far_inputs_give_finite_outputs_and_full_novelty(exported, far):
    lite = LiteModel(exported.path)
    row = {name: np.full((1, 2), 100 * far) for name in lite.input_shapes}
    found = lite.predict(row)
    assert all(np.isfinite(values).all() for values in found.values())
    assert (found["sigma"] > 0).all()
    assert (found["novelty"] > 0.999).all()


@pytest.mark.parametrize("preset", ["default", "paper"])  # a window's measures, and an LSTM
def test_a_sequence_with_pca_bounds_and_suspects_set_aside(preset, tmp_path):
    rng = np.random.default_rng(0)
    X = {"turns": rng.normal(size=(60, 4, 3)), "acoustic": rng.lognormal(size=(60, 100))}
    y = 20 + 5 * X["turns"][:, -1, 0]
    options = {"preset": preset, "bounds": (0, 22), "set_aside": True, "random_state": 0}
    model = deepsplit.DeepSplitRegressor(n_members=2, epochs=2, **options).fit(X, y)
    X["turns"][:5] = np.nan
    X["acoustic"][3:10] += 1000
    forecast = model.predict_dist(X)
    assert set(forecast.suspect[3:10]) == {"acoustic"}
    found = LiteModel(model.export(tmp_path / "m.tflite").path).predict(X)
    assert_repeats(found, forecast, y.std())


def test_a_classifier_of_images(tmp_path):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(60, 8, 8)), rng.choice(["cat", "dog", "eel"], 60)
    model = deepsplit.DivergentClassifier(2, trunk="conv", epochs=1, random_state=0).fit(
        images, labels
    )
    found = LiteModel(model.export(tmp_path / "m.tflite").path).predict({"inputs": images})
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(images), atol=1e-5)
    np.testing.assert_allclose(found["ood_score"], model.ood_score(images), atol=0.02)
    assert json.loads((tmp_path / "m.json").read_text())["classes"] == ["cat", "dog", "eel"]

    scores = model.export(tmp_path / "m.tflite", "int8", X=images, y=labels).quantisation
    assert scores["float32"]["accuracy"] == model.score(images, labels)


def test_a_split_network_trained_with_keras_then_reloaded(tmp_path):
    rng = np.random.default_rng(0)
    X = {name: rng.normal(size=(32, 2)).astype("float32") for name in ("z", "a")}
    net = deepsplit.build_deep_split({"z": (2,), "a": (2,)}, 3, seed=0)
    net.compile(optimizer="adam", loss=deepsplit.SplitNLL(), run_eagerly=True)
    net.fit(X, X["z"][:, 0], verbose=0)
    net.save(tmp_path / "net.keras")
    X["a"][0] = np.nan
    members = np.asarray(net(X))

    result = export_model(
        keras.saving.load_model(tmp_path / "net.keras"), tmp_path / "m.tflite", X=X
    )
    found = LiteModel(result.path).predict(X)
    totals = np.sqrt((members[..., 1:] ** 2).mean(axis=1) + members[..., :1].var(axis=1))
    totals[0, 2] = np.nan
    np.testing.assert_allclose(found["mean"], members[..., 0].mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(np.c_[found["sigma"], found["source_sigma"]], totals, atol=1e-5)
    np.testing.assert_allclose(found["upper"] - found["mean"], 1.6449 * totals[:, 0], rtol=1e-4)
    assert json.loads((tmp_path / "m.json").read_text())["sources"] == ["z", "a"]


def test_a_bare_den_and_its_multiply_adds():
    sizes = {"network": {"trunk_units": [16], "branch_units": [8], "masking": 0}}
    net = deepsplit.build_den((10,), 3, 5, settings=sizes, seed=0)
    X = np.random.default_rng(0).normal(size=(4, 10)).astype("float32")
    lite = LiteModel(convert(net))
    wanted = softmax(net(X), axis=-1).mean(axis=1)
    np.testing.assert_allclose(lite.predict({"inputs": X})["probabilities"], wanted, atol=1e-6)
    assert lite.multiply_adds == 10 * 16 + 5 * (16 * 8 + 8 * 3)
