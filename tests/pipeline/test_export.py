import json
import shutil

import numpy as np
import pytest

from deepsplit import DeepSplitRegressor
from models.export import LiteModel
from pipeline._check_rows import CHECK_ROWS, save_check_rows
from pipeline._cli import main

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(150, 2))
Y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.1, 150)


@pytest.fixture(scope="module")
def model():
    return DeepSplitRegressor("each", epochs=3, random_state=0).fit(X[:120], Y[:120])


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    model.save(folder / "model")
    save_check_rows(folder, model, X[120:], Y[120:])
    return folder


@pytest.fixture
def run(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "run")


def export(run, *flags):
    out = run.parent / "out"
    return main(["export", "--model", str(run), "--out", str(out), "--quiet", *flags]), out


def test_int8_is_reported_against_float32_on_the_runs_rows(run, model, capsys):
    status, out = export(run, "--quantize", "int8")
    metrics = json.loads((out / "metrics.json").read_text())
    cost = metrics["quantization"]
    assert status == 0
    assert metrics["bytes"] == (out / "model.tflite").stat().st_size < cost["float32"]["bytes"]
    assert (metrics["real_rows"], cost["targets"]) == (30, "real")
    errors = model.predict(X[120:]) - Y[120:]
    assert cost["float32"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert 0 < metrics["latency_us"] <= metrics["latency_p99_us"]
    assert json.loads((out / "model.json").read_text())["precision"] == "int8"
    assert "What int8 costs" in (out / "report.html").read_text()
    assert "30 real rows" in capsys.readouterr().out
    assert not (out / CHECK_ROWS).exists()


def test_damaged_check_rows_only_weaken_the_check(run, model, capsys):
    (run / CHECK_ROWS).write_bytes(b"PK")
    status, out = export(run)
    assert status == 0
    assert "invented rows only" in capsys.readouterr().out
    assert json.loads((out / "metrics.json").read_text())["max_error"] < 1e-4
    found = LiteModel(out / "model.tflite").predict(model.schema_.encode(X))
    np.testing.assert_allclose(found["mean"], model.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("run/model/network.json", "", "network.json is damaged"),
        ("run/model/estimator.json", '{"format_version": 99}', "format version 99"),
        ("out", "mine", "is a file"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(run, capsys, file, content, message):
    (run.parent / file).write_text(content)
    before = set(run.parent.rglob("*"))
    assert export(run)[0] == 2
    assert message in capsys.readouterr().err
    assert set(run.parent.rglob("*")) == before
