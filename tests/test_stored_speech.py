"""Speech runs that earlier releases wrote: their models, their answers and their config files."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pipeline._cli import main

pytestmark = pytest.mark.slow
FIXTURES = Path(__file__).parent / "fixtures"
CORPUS = FIXTURES / "format_1" / "speech" / "corpus"
RUNS = [path.parent for path in sorted(FIXTURES.glob("format_*/speech/*/config.yaml"))]
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parts[-3]}-{run.name}")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return ["--data", str(CORPUS), "--cache", str(tmp_path_factory.mktemp("cache")), "--quiet"]


def sources(run):
    return json.loads((run / "metrics.json").read_text())["sources"]


@each_run
def test_a_stored_model_gives_its_stored_answers(run, shared, tmp_path):
    assert main(["predict", "--model", str(run), "--out", str(tmp_path / "out"), *shared]) == 0
    then, now = pd.read_csv(run.with_suffix(".csv")), pd.read_csv(tmp_path / "out/predictions.csv")
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-3, atol=1e-3)


@each_run
def test_a_stored_config_keeps_its_sources(run, shared, tmp_path):
    flags = ["--config", str(run / "config.yaml"), "--out", str(tmp_path / "out"), "--epochs", "1"]
    assert main(["adress", *flags, *shared]) == 0
    assert sources(tmp_path / "out") == sources(run)
    then, now = (pd.read_csv(folder / "features.csv") for folder in (run, tmp_path / "out"))
    pd.testing.assert_frame_equal(now.filter(like="count_"), then.filter(like="count_"))


def test_a_stored_run_exports(tmp_path):
    run = shutil.copytree(FIXTURES / "format_1" / "speech" / "set_aside", tmp_path / "run")
    assert main(["export", "--model", str(run), "--out", str(tmp_path / "out"), "--quiet"]) == 0
    assert (tmp_path / "out" / "model.tflite").stat().st_size > 1000
