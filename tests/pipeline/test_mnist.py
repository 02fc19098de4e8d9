import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from features.benchmarks.images.digits import demo_digits
from models.storage import load
from pipeline._cli import main

TINY = (
    "settings: {network: {trunk_units: [32], branch_units: [16]}, training: {learning_rate: 0.02}}"
)


def run(folder, *flags):
    (folder / "tiny.yaml").write_text(TINY)
    common = ["--config", str(folder / "tiny.yaml"), "--out", str(folder / "run"), "--quiet"]
    return main(["mnist", "--epochs", "3", "--members", "2", *common, *flags])


@pytest.mark.slow
def test_all_four_methods_on_a_folder(tmp_path):
    digits = demo_digits()
    train, test, strangers = digits.train, digits.test, digits.test.images.mT
    for name in ("mnist", "notmnist"):
        (tmp_path / name).mkdir()
    np.savez(
        tmp_path / "mnist/mnist.npz",
        x_train=train.images,
        y_train=train.labels + 10,
        x_test=test.images,
        y_test=test.labels + 10,
    )
    np.savez(tmp_path / "notmnist/letters.npz", x_test=255 * strangers, y_test=test.labels)
    assert run(tmp_path, "--data", str(tmp_path)) == 0

    out = tmp_path / "run"
    results, model = pd.read_csv(out / "results.csv", index_col="method"), load(out)
    den = results.loc["den"]
    assert list(results.index) == ["den", "deep_ensemble", "mc_dropout", "bootstrap"]
    assert (results[["accuracy", "accuracy_int8"]] > 0.85).all(axis=None)
    assert (results[["pair_disagreement", "latency_us"]] > 0).all(axis=None)
    assert results["auroc_fashion"].isna().all()
    assert den["accuracy"] == pytest.approx(model.score(test.images, test.labels + 10))
    scores = model.ood_score(np.concatenate([test.images, strangers]))
    auroc = roc_auc_score(np.repeat([0, 1], len(strangers)), scores)
    assert den["auroc_notmnist"] == pytest.approx(auroc, abs=1e-4)
    predictions = pd.read_csv(out / "predictions.csv")
    assert (predictions["prediction"] == predictions["target"]).mean() == pytest.approx(
        den["accuracy"]
    )
    assert json.loads((out / "metrics.json").read_text())["test"]["n"] == 450
    rotation = pd.read_csv(out / "rotation.csv", index_col=["method", "angle"]).loc["den"]
    assert rotation["accuracy"][0] == pytest.approx(den["accuracy"])
    assert rotation["accuracy"][90] < 0.4
    assert "Fashion-MNIST is not scored" in (out / "report.html").read_text()


@pytest.mark.slow
def test_the_scaling_study_on_the_demo(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline._papers.mnist.study._BRANCH_COUNTS", (1, 2))
    assert run(tmp_path, "--demo", "--method", "den", "--scaling", "--no-latency") == 0
    scaling = pd.read_csv(tmp_path / "run/scaling.csv")
    assert scaling["varying"].tolist() == ["branches"] * 2 + ["trunk_depth"] * 2 + ["trunk_width"]
    usual = 64 * 32 + 2 * (16 * 16 + 16 * 10)
    assert scaling["multiply_adds"].tolist() == [
        64 * 32 + 32 * 16 + 16 * 10,
        usual,
        usual,
        64 * 32 + 32 * 16 + 2 * 8 * 10,
        64 * 19 + 2 * (10 * 16 + 16 * 10),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--demo", "--data", "."], "not both"), (["--data", "absent"], "absent is not a folder")],
)
def test_bad_input_leaves_no_run(tmp_path, capsys, flags, message):
    assert run(tmp_path, *flags) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
