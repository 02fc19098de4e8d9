"""One suite for every estimator in the registry."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from deepsplit import load
from models.export import LiteModel
from models.registry import estimators

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::configs.errors.InputWarning")]

EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A repeated row falls into other batches and held-out folds than a weighted one."
    ),
}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 2)), columns=["a", "b"])
Y = X["a"] + X["b"]

IN_A_NEW_PROCESS = """
import pathlib, sys, numpy as np, pandas as pd, deepsplit
folder = pathlib.Path(sys.argv[1])
for saved in filter(pathlib.Path.is_dir, folder.iterdir()):
    model = deepsplit.load(saved)
    assert type(model).__name__ == saved.name
    answer = getattr(model, "predict_proba", model.predict)
    X = pd.read_parquet(folder / "X.parquet")
    np.save(saved.with_suffix(".npy"), answer(X))
    if hasattr(model, "explain"):
        model.explain(X[:3], by="column")
    if hasattr(model, "monitor"):
        model.monitor().replay(X, X["a"])
deepsplit.load("tests/fixtures/format_2/classes")
assert not {"keras", "tensorflow"} & set(sys.modules)
assert deepsplit.load(folder / "DeepSplitClassifier").network_.weights
"""


def small(kind):
    """As little as still learns scikit-learn's examples."""
    if "trunk" in kind().get_params():
        network = {"trunk_units": [16], "branch_units": []}
        return kind(1, epochs=8, settings={"network": network, "training": FAST}, random_state=0)
    network = {"branch_units": [], "fusion_units": [8], "bins": 0, "source_dropout": 0, "jitter": 0}
    epochs = 30 if "Anchored" in kind.__name__ else 10
    return kind(
        n_members=1, epochs=epochs, settings={"network": network, "training": FAST}, random_state=0
    )


FAST = {"learning_rate": 0.05, "weight_decay": 0}
# The other methods differ from these in their training alone, which the checks do not look at.
CHECKED = [
    small(estimators()[name])
    for name in (
        "DeepSplitRegressor",
        "DeepSplitClassifier",
        "DivergentRegressor",
        "DivergentClassifier",
    )
]


def answers(model):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@parametrize_with_checks(CHECKED, expected_failed_checks=lambda _: EXCEPTIONS, xfail_strict=True)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    """Each method's own network, small, and with every part that its preset gives it."""
    models = {
        name: kind(n_members=2, epochs=8, random_state=0) for name, kind in estimators().items()
    }
    for model in models.values():
        if "sources" in model.get_params():
            model.set_params(sources="each", settings={"network": {"bins": 4}})
    return {name: m.fit(X, Y > 0 if is_classifier(m) else Y) for name, m in models.items()}


def test_each_loads_answers_and_explains_in_a_new_process_without_tensorflow(fitted, tmp_path):
    X.to_parquet(tmp_path / "X.parquet")
    for name, model in fitted.items():
        model.save(tmp_path / name)
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    for name, model in fitted.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), answers(model), name)


@pytest.mark.parametrize("name", estimators())
def test_numpy_keras_and_the_exported_file_agree(fitted, name, tmp_path):
    model, new = fitted[name], X.copy()
    new.loc[0, "a"], new.loc[1, "b"] = np.nan, 40.0
    raw = model.raw_inputs(new)
    lite = LiteModel(model.export(tmp_path / "model.tflite").path)
    ours, others = model.serve(raw), [model.serving_(raw), lite.predict(raw)]
    if is_classifier(model):
        np.testing.assert_allclose(ours["probabilities"], model.predict_proba(new), atol=1e-9)
    else:
        frame = model.predict_dist(new).to_frame()
        for output in ("mean", "sigma", "noise", "disagreement", "lower", "upper"):
            np.testing.assert_allclose(ours[output], frame[output], rtol=1e-6, atol=1e-6)
    assert set(ours) == set(json.loads((tmp_path / "model.json").read_text())["outputs"])
    for output, values in ours.items():
        tolerance = 0.02 if output == "ood_score" else 1e-4  # which magnifies float32's rounding
        for other in others:
            np.testing.assert_allclose(other[output], values, tolerance, tolerance, err_msg=output)


@pytest.mark.parametrize("name", ["DeepSplitRegressor", "DivergentClassifier"])
def test_a_users_subclass_loads_as_the_estimator_it_extends(name, tmp_path):
    class Mine(estimators()[name]):
        pass

    model = small(Mine).fit(X, Y > 0)
    model.save(tmp_path / "model")
    assert type(load(tmp_path / "model")).__name__ == name
    np.testing.assert_array_equal(answers(load(tmp_path / "model")), answers(model))


@pytest.mark.parametrize("name", ["DeepSplitClassifier", "DivergentRegressor"])
def test_keras_global_precision_changes_nothing(fitted, name, tmp_path):
    model = clone(fitted[name])
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model.fit(X, Y > 0 if is_classifier(model) else Y).save(tmp_path / "model")
        found = answers(load(tmp_path / "model"))
        model.export(tmp_path / "model.tflite")
        assert (keras.config.floatx(), keras.config.dtype_policy().name) == (
            "float64",
            "mixed_float16",
        )
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")
    np.testing.assert_array_equal(found, answers(fitted[name]))


@pytest.mark.parametrize("name", estimators())
def test_each_reads_an_arrow_table_by_its_column_names(fitted, name):
    reordered = pa.Table.from_pandas(X[["b", "a"]])
    np.testing.assert_array_equal(fitted[name].predict(reordered), fitted[name].predict(X))
