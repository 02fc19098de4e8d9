import hashlib
import json

import keras
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools.flatbuffer_utils import read_model
from sklearn.exceptions import NotFittedError

from configs.errors import InputError, InputWarning
from deepsplit import DeepSplitRegressor, build_den, export_model
from models.export.check import differences
from models.export.quantisation import compare_precisions

pytestmark = pytest.mark.slow


def den_with(function, name):
    inputs = keras.Input((4,))
    return build_den(
        (4,), 3, trunk=keras.Model(inputs, keras.layers.Lambda(function, name=name)(inputs))
    )


def test_built_in_ops_one_signature_and_named_tensors(exported, table_sources):
    model = read_model(str(exported.path))
    assert schema.BuiltinOperator.CUSTOM not in {code.builtinCode for code in model.operatorCodes}
    assert len(model.signatureDefs) == 1
    inputs = Interpreter(str(exported.path)).get_input_details()
    assert [tensor["name"] for tensor in inputs] == list(table_sources)


def test_the_description_matches_the_file(exported, table_sources):
    described = json.loads(exported.path.with_suffix(".json").read_text())
    assert described["sha256"] == hashlib.sha256(exported.path.read_bytes()).hexdigest()
    runner = Interpreter(str(exported.path)).get_signature_runner()
    for side, tensors in (
        ("inputs", runner.get_input_details()),
        ("outputs", runner.get_output_details()),
    ):
        shapes = {name: tensor["shape"].tolist() for name, tensor in tensors.items()}
        assert {name: part["shape"] for name, part in described[side].items()} == shapes
    listed = {name: [c["name"] for c in s["columns"]] for name, s in described["inputs"].items()}
    assert listed == table_sources


def test_a_batch_is_an_error_and_not_a_wrong_answer(exported, table_sources):
    runner = Interpreter(str(exported.path)).get_signature_runner()
    with pytest.raises(RuntimeError):
        runner(**{name: np.zeros((5, 2), "float32") for name in table_sources})


def test_no_training_row_is_in_the_file(exported, table):
    content = exported.path.read_bytes()
    cells = table[0][["ph", "heat", "flow"]][:200].stack().dropna().to_numpy("float32")
    assert sum(cell.tobytes() in content for cell in cells if cell) <= 3  # a median can be a cell


def test_int8_is_smaller_and_scored_on_real_targets(table, table_model, exported, tmp_path):
    X, y = table[0][200:], table[1][200:]
    result = table_model.export(tmp_path / "m.tflite", "int8", X=X, y=y)
    found, forecast = result.quantisation, table_model.predict_dist(X)
    lower, upper = forecast.interval(0.9)
    assert result.bytes < 0.6 * exported.bytes
    assert found["float32"]["rmse"] == pytest.approx(
        np.sqrt(np.mean((y - forecast.mean) ** 2)), 1e-4
    )
    assert found["float32"]["coverage90"] == np.mean((lower <= y) & (y <= upper))
    assert 0 < abs(found["int8"]["rmse"] - found["float32"]["rmse"]) < 0.02


@pytest.mark.parametrize("targets", [None, np.random.default_rng(0).normal(size=500)])
def test_harm_to_calibration_is_warned_of(targets):
    def forecast(sigma):
        ones = np.ones(500)
        return {
            "mean": 0 * ones,
            "sigma": sigma * ones,
            "lower": -1.645 * sigma * ones,
            "upper": 1.645 * sigma * ones,
        }

    assert not compare_precisions(forecast(1), forecast(1.01), targets, {})["harmed"]
    with pytest.warns(InputWarning, match="int8 harms.*nll.*coverage90"):
        compare_precisions(forecast(1), forecast(0.7), targets, {})


def test_differences_are_in_standard_deviations_and_see_nan():
    wanted = {"mean": np.array([10.0, np.nan]), "noise": np.array([1.0, 1.0])}
    found = {"mean": np.array([10.5, np.nan]), "noise": np.array([1.0, np.nan])}
    assert differences(wanted, found, scale=5.0) == {"mean": 0.1, "noise": np.inf}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: keras.ops.erfinv(keras.ops.tanh(x)), "Layer 'odd_1' .Lambda. uses Erfinv"),
        (keras.ops.softplus, "on extreme inputs, '.*' is not finite"),
    ],
)
def test_a_layer_that_converts_badly_is_refused_and_nothing_is_lost(function, message, tmp_path):
    (tmp_path / "m.tflite").write_text("earlier")
    with pytest.raises(InputError, match=message):
        export_model(den_with(function, "odd_1"), tmp_path / "m.tflite")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.tflite": "earlier"}


def test_bad_arguments_are_refused(table_model, tmp_path):
    (tmp_path / "notes.json").write_text('{"mine": 1}')
    plain = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    den, path = build_den((4,), 3), tmp_path / "m.tflite"
    for arguments, message in (
        ((table_model, tmp_path / "notes.tflite"), "would replace .*notes.json"),
        ((table_model, tmp_path / "notes.json"), "ends in .tflite"),
        ((table_model, tmp_path / "notes.json" / "m.tflite"), "Cannot write"),
        ((table_model, path, "int4"), "'int8' or None"),
        ((plain, path), "not from build_deep_split or build_den"),
        (("model", path), "A str cannot be exported"),
        ((den, path, None, np.zeros((3, 5))), "the model takes"),
        ((den, path, None, np.zeros((3, 4)), [0]), "3 rows but y has 1"),
    ):
        with pytest.raises(InputError, match=message):
            export_model(*arguments)
    with pytest.raises(NotFittedError):
        DeepSplitRegressor().export(path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.json"]
