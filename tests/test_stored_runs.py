"""Run folders and config files that earlier releases wrote must go on working."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from features.images.digits import demo_digits
from models.export import LiteModel
from models.storage import load
from pipeline._cli import main
from pipeline._report import Section

FIXTURES = Path(__file__).parent / "fixtures"
STORE = runpy.run_path(str(FIXTURES / "store_runs.py"))


@pytest.fixture(params=sorted(FIXTURES.glob("format_*/runs")), ids=lambda path: path.parent.name)
def stored(request, tmp_path, monkeypatch):
    """Works in a copy of the runs, beside their inputs. Figures are drawn but not laid out."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    STORE["write_inputs"](tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Section, "figure", lambda section, *_: section)


def repeat(name):
    """Runs the stored config.yaml again, into `again`."""
    command = STORE["RUNS"][name].split()[0]
    assert main([command, "--config", f"{name}/config.yaml", "--out", "again", "--quiet"]) == 0


def metrics(name):
    return json.loads(Path(name, "metrics.json").read_text())


def predictions(name):
    return pd.read_csv(Path(name, "predictions.csv"))


def is_within(then, now):
    if isinstance(then, dict):
        return all(key in now and is_within(value, now[key]) for key, value in then.items())
    return then == now


@pytest.mark.parametrize("name", ["predict", "predict_set_aside", "predict_folds"])
def test_a_stored_run_repeats_its_forecasts(stored, name):
    repeat(name)
    then = predictions(name)
    pd.testing.assert_frame_equal(predictions("again")[then.columns], then, atol=1e-3)
    assert metrics("again")["test"]["nll"] == pytest.approx(metrics(name)["test"]["nll"], 1e-3)
    assert metrics("again")["drift"].keys() == metrics(name)["drift"].keys()


def test_a_stored_run_exports_and_is_checked_on_its_own_rows(stored):
    repeat("export")
    assert metrics("again")["real_rows"] == metrics("export")["real_rows"] > 0
    raw = load("tabular").schema_.encode(pd.read_csv("new.csv"))
    found = LiteModel(Path("again/model.tflite")).predict(raw)
    for name in ("mean", "sigma", "lower", "upper"):
        np.testing.assert_allclose(found[name], predictions("predict")[name], rtol=1e-3)


def test_a_stored_digit_model_repeats_its_answers(stored):
    model, images, then = load("mnist"), demo_digits().test.images, predictions("mnist")
    np.testing.assert_allclose(model.predict_proba(images).max(1), then["confidence"], atol=1e-3)
    np.testing.assert_allclose(model.ood_score(images), then["ood_score"], atol=1e-3)


@pytest.mark.parametrize("name", ["tabular", "set_aside", "folds", "uci", "mnist", "toy"])
def test_a_stored_config_keeps_its_options_sources_and_rows(stored, name):
    repeat(name)
    then, now = (
        yaml.safe_load(Path(run, "config.yaml").read_text().replace(f"{Path.cwd()}/", ""))
        for run in (name, "again")
    )
    for record in ("format_version", "versions", "ran_with"):
        del then[record]
    assert is_within(then, now)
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
