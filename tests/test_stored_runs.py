"""Run folders and config files that earlier releases wrote must go on working."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from features.benchmarks.images.digits import demo_digits
from models.export import LiteModel
from models.storage import load
from pipeline._cli import main
from pipeline._report import Section

pytestmark = pytest.mark.slow
FIXTURES = Path(__file__).parent / "fixtures"
STORE = runpy.run_path(str(FIXTURES / "store_runs.py"))
RENAMED = {"ramps": "bins", "hiding": "source_dropout", "lenience": "tolerance"}


def each_stored(*names):
    """Runs a test on each of these runs, in every format that has stored it."""
    found = [run for name in names for run in sorted(FIXTURES.glob(f"format_*/runs/{name}"))]
    assert {run.name for run in found} == set(names)
    return pytest.mark.parametrize(
        "name", found, indirect=True, ids=lambda run: f"{run.parts[-3]}-{run.name}"
    )


@pytest.fixture
def name(request, tmp_path, monkeypatch):
    """Works in a copy of the runs, beside their inputs. Figures are drawn but not laid out."""
    shutil.copytree(request.param.parent, tmp_path, dirs_exist_ok=True)
    STORE["write_inputs"](tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Section, "figure", lambda section, *_: section)
    return request.param.name


def repeat(name):
    """Runs the stored config.yaml again, into `again`."""
    command = STORE["RUNS"][name].split()[0]
    assert main([command, "--config", f"{name}/config.yaml", "--out", "again", "--quiet"]) == 0


def metrics(name):
    return json.loads(Path(name, "metrics.json").read_text())


def predictions(name):
    return pd.read_csv(Path(name, "predictions.csv"))


def differences(then, now, name=""):
    if not isinstance(then, dict):
        return [] if then == now else [(name, then, now)]
    pairs = ((value, now.get(RENAMED.get(key, key), "absent"), key) for key, value in then.items())
    return [found for pair in pairs for found in differences(*pair)]


@each_stored(
    "predict",
    "predict_set_aside",
    "predict_folds",
    "predict_sites",
    "predict_screen",
    "monitor",
    "followed_again",
)
def test_a_stored_run_repeats_its_forecasts(name):
    repeat(name)
    then = predictions(name)
    pd.testing.assert_frame_equal(predictions("again")[then.columns], then, atol=1e-3)
    before, after = metrics(name), metrics("again")
    score = "nll" if "nll" in before["test"] else "log_loss"
    assert after["test"][score] == pytest.approx(before["test"][score], 1e-3)
    assert after.get("screening", {}).get("flagged") == before.get("screening", {}).get("flagged")
    assert after.get("drift", {}).keys() == before.get("drift", {}).keys()


@each_stored("export")
def test_a_stored_run_exports_and_is_checked_on_its_own_rows(name):
    repeat(name)
    assert metrics("again")["real_rows"] == metrics("export")["real_rows"] > 0
    raw = load("tabular").schema_.encode(pd.read_csv("new.csv"))
    found = LiteModel(Path("again/model.tflite")).predict(raw)
    for output in ("mean", "sigma", "lower", "upper"):
        np.testing.assert_allclose(found[output], predictions("predict")[output], rtol=1e-3)


@each_stored("mnist")
def test_a_stored_digit_model_repeats_its_answers(name):
    model, images, then = load(name), demo_digits().test.images, predictions(name)
    np.testing.assert_allclose(model.predict_proba(images).max(1), then["confidence"], atol=1e-3)
    np.testing.assert_allclose(model.ood_score(images), then["ood_score"], atol=1e-3)


@each_stored("tabular", "set_aside", "folds", "uci", "mnist", "toy", "sites", "bounded", "screen")
def test_a_stored_config_keeps_its_options_sources_and_rows(name):
    repeat(name)
    then, now = (
        yaml.safe_load(Path(run, "config.yaml").read_text().replace(f"{Path.cwd()}/", ""))
        for run in (name, "again")
    )
    for record in ("format_version", "versions", "ran_with"):
        del then[record]
    assert differences(then, now) == []
    assert metrics(name).keys() - {"seconds"} <= metrics("again").keys()
    assert metrics("again").get("sources") == metrics(name).get("sources")
    if name == "uci":
        before, after = (metrics(run)["datasets"]["power"]["sources"] for run in (name, "again"))
        assert before == after
    if name != "toy":
        before, after = (
            rows[rows["split"] == "test"] if "split" in rows else rows
            for rows in map(predictions, (name, "again"))
        )
        assert list(after["id"]) == list(before["id"])
        assert set(before.columns) <= set(after.columns)
