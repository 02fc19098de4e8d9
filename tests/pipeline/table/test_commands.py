"""`tabular` and `predict` from end to end. The runs share a shape, and so a compilation."""

import json
import shutil
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from deepsplit import load
from evaluation.dataset import Dataset
from evaluation.study import Study
from evaluation.task import Task
from pipeline._table.inputs import cluster_columns

pytestmark = pytest.mark.slow

ROWS = 400
SOURCES = "lab: [ph, '<b>acid</b>']\nplant: [heat, site]\n"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, ROWS))
    site = rng.choice(["north", "south"], ROWS)
    target = 5e4 + 1e3 * (a + b + (site == "north") + 0.3 * rng.normal(size=ROWS))
    columns = {
        "sample": [f"{row:04}" for row in range(ROWS)],
        "ph": 7 + a,
        "<b>acid</b>": a + 0.2 * rng.normal(size=ROWS),
        "heat": np.where(np.arange(ROWS) % 50, b, np.nan),
        "site": site,
        "cost": target,
    }
    return pd.DataFrame(columns).round(4)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, table, command):
    folder = tmp_path_factory.mktemp("plant")
    unpriced = table[:3].assign(sample=["=1+1", "new", "newer"], cost=np.nan)
    pd.concat([table, unpriced]).to_csv(folder / "plant.csv", sep=";", decimal=",", index=False)
    (folder / "sources.yaml").write_text(SOURCES)
    flags = ("--data", folder / "plant.csv", "--target", "cost", "--id", "sample")
    return command("tabular", folder / "run", *flags, "--sources", folder / "sources.yaml")


@pytest.fixture
def predict(trained, tmp_path, command):
    def predict(frame, *flags, status=0):
        frame.to_excel(tmp_path / "new.xlsx", index=False)
        flags += ("--model", trained.folder, "--data", tmp_path / "new.xlsx")
        return command("predict", tmp_path / "out", *flags, status=status)

    return predict


def test_scores_are_those_of_the_rows_written(trained, table):
    scored, found = trained.test.dropna(subset="target"), trained.metrics
    truth = table.set_index("sample")["cost"][scored.index]
    assert found["test"]["n"] == len(scored) == 80
    assert found["test"]["rmse"] == pytest.approx(np.sqrt(np.mean((scored["mean"] - truth) ** 2)))
    assert found["test"]["rmse"] < 0.4 * found["baselines"]["mean"]["rmse"]
    assert found["baselines"].keys() == {"mean", "ridge"}
    assert found["sources"] == {"lab": ["ph", "<b>acid</b>"], "plant": ["heat", "site"]}


def test_rows_without_a_target_are_forecast_and_text_stays_text(trained):
    unscored = trained.test.query("target.isna()")
    assert list(unscored.index) == ["'=1+1", "new", "newer"]
    assert unscored["mean"].between(4e4, 6e4).all()
    assert "&lt;b&gt;acid" in trained.page and "<b>acid" not in trained.page


def test_predict_repeats_the_run_from_reordered_columns_in_another_format(trained, table, predict):
    expected = trained.test.dropna(subset="target")
    again = table[table["sample"].isin(expected.index)].iloc[:, ::-1].rename(columns=str.upper)
    found = predict(again)
    columns = ["mean", "sigma", "lower", "upper", "sigma_lab", "novelty_plant"]
    assert_allclose(found.test.loc[expected.index, columns], expected[columns], rtol=1e-5)
    assert found.metrics["test"]["rmse"] == pytest.approx(trained.metrics["test"]["rmse"], 1e-4)


def test_predict_takes_a_new_category_and_sets_a_broken_source_aside(table, predict, capsys):
    new = table[1:4].drop(columns="cost").assign(site=["east", "north", "south"])
    new.loc[2, "ph"] += 80
    found = predict(new).test
    assert "never met: 'east'" in capsys.readouterr().err
    assert found["mean"].notna().all()
    assert found.loc["0002", "suspect"] == found.loc["0002", "set_aside"] == "lab"
    kept = predict(new, "--no-set-aside").test
    assert kept.loc["0002", "suspect"] == "lab" and kept["set_aside"].isna().all()


def test_an_absent_source_must_be_asked_for_and_widens_the_intervals(
    trained, table, predict, capsys
):
    new = table.drop(columns=["heat", "site"])[:60]
    predict(new, status=2)
    assert "no column 'heat'" in capsys.readouterr().err
    predict(new, "--without", "plnt", status=2)
    assert "Did you mean 'plant'" in capsys.readouterr().err
    found = predict(new, "--without", "plant").test
    assert (found["missing"] == "plant").all()
    assert found["sigma_plant"].isna().all()
    assert found["sigma"].mean() > 1.5 * trained.test["sigma"].mean()


def test_a_model_saved_from_python_is_told_its_id_and_target(
    trained, table, tmp_path, capsys, command
):
    model = shutil.copytree(trained.folder / "model", tmp_path / "saved")
    table[:20].to_parquet(tmp_path / "new.parquet")
    flags = (tmp_path / "out", "--model", model, "--data", tmp_path / "new.parquet")
    (model / "table.json").write_text("{")
    command("predict", *flags, status=2)
    assert "table.json is damaged" in capsys.readouterr().err
    for name in ("table.json", "roles.json"):
        (model / name).unlink()
    found = command("predict", *flags, "--id", "sample", "--target", "cost")
    assert found.test["target"].to_dict() == table[:20].set_index("sample")["cost"].to_dict()


def test_time_reaches_the_rows_that_the_networks_hold_out(trained, table, tmp_path, command):
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "log.csv", index=False)
    flags = ("--config", trained.folder, "--data", tmp_path / "log.csv", "--time", "sample")
    found = command("tabular", tmp_path / "run", *flags)
    assert list(found.test.index) == list(table["sample"][320:])
    held_out = found.train.dropna(subset="mean")
    assert list(held_out.index) == list(table["sample"][192:320])  # a fifth for each member
    assert {"boosting", "ridge"} <= found.metrics["baselines"].keys()
    assert found.metrics["drift"].keys() == {"lab", "plant"}
    assert sum(period["n"] for period in found.metrics["over_time"].values()) == 80
    assert found.metrics["monitor"]["n"] == 80


def test_the_demo_runs_the_method_asked_for(tmp_path, capsys, command):
    found = command("tabular", tmp_path / "run", "--demo", "--method", "deep_ensemble")
    saved = json.loads((found.folder / "model" / "estimator.json").read_text())
    assert saved["estimator"] == "DeepEnsembleRegressor"
    assert "How each column was read" in found.page
    assert "cluster_1: age" in capsys.readouterr().out


def test_neither_predict_nor_a_refusal_loads_tensorflow(trained, tmp_path):
    data = str(trained.folder.parent / "plant.csv")
    commands = [
        ["tabular", "--data", data, "--target", "sight"],
        ["predict", "--data", data, "--model", str(trained.folder), "--no-explain"],
    ]
    script = (
        "import sys; from pipeline._cli import main\n"
        f"print([main([*c, '--out', {str(tmp_path / 'out')!r}]) for c in {commands!r}])\n"
        "print('tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-2:] == ["[2, 0]", "False"], done.stderr


def test_a_method_and_a_baseline_are_one_file_each(trained, tmp_path, monkeypatch, command):
    """Both files are those of docs/extending.md."""
    page = (Path(__file__).parents[3] / "docs" / "extending.md").read_text(encoding="utf-8")
    for package, name in (("models.methods", "subsample"), ("evaluation.baselines", "neighbours")):
        code = page.partition(f"{name}.py")[2].split("```")[1].removeprefix("python")
        (tmp_path / package).mkdir()
        (tmp_path / package / f"{name}.py").write_text(code)
        monkeypatch.setattr(
            f"{package}.__path__", [*import_module(package).__path__, str(tmp_path / package)]
        )
    found = command(
        "tabular", tmp_path / "run", "--config", trained.folder, "--method", "subsample"
    )
    assert "Subsampled ensemble" in found.page and "Nearest neighbours" in found.page
    baselines = found.metrics["baselines"]
    assert baselines["neighbours"]["rmse"] < 0.6 * baselines["mean"]["rmse"]
    assert type(load(found.folder)).__name__ == "SubsampleRegressor"


def test_each_fold_clusters_its_own_training_rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
    X["b"] += 3 * X["a"]
    X.loc[0, ["a", "c"]] = 20  # one row, which ties c to a wherever it is seen
    cluster = partial(cluster_columns, 0.5, [*"abc"])
    assert cluster(X) == {"cluster_1": ["a", "c"], "cluster_2": ["b"]}
    task = Task(sources=cluster(X) | {"own": ["d"]}, cluster=cluster, folds=3)
    rows = Dataset(X, np.arange(60), X["b"])
    for fold in Study(task, rows, rows[:0]).folds[:-1]:
        apart = [["a", "b"], ["c"]] if 0 in fold.held else [["a", "c"], ["b"]]
        assert sorted(fold.options["sources"].values()) == [*apart, ["d"]]
