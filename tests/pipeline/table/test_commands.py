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
from evaluation.study import Study
from pipeline._cli import main
from pipeline._study import Dataset, Task
from pipeline._table.inputs import cluster

ROWS = 400
SOURCES = "lab: [ph, '<b>acid</b>']\nplant: [heat, site]\n"
QUICK = ("--epochs", 40, "--members", 2, "--jobs", 1, "--no-latency")


def run(command, *flags):
    return main([command, "--quiet", *map(str, flags)])


def predictions(folder, split="test"):
    frame = pd.read_csv(folder / "predictions.csv", dtype={"id": str}, index_col="id")
    return frame[frame["split"] == split]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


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
def folder(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("plant")
    unpriced = table[:3].assign(sample=["=1+1", "new", "newer"], cost=np.nan)
    pd.concat([table, unpriced]).to_csv(folder / "plant.csv", sep=";", decimal=",", index=False)
    (folder / "sources.yaml").write_text(SOURCES)
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    flags = ("--data", folder / "plant.csv", "--target", "cost", "--id", "sample")
    flags += ("--sources", folder / "sources.yaml", "--out", folder / "run")
    assert run("tabular", *flags, *QUICK) == 0
    return folder / "run"


@pytest.fixture
def predict(trained, tmp_path):
    def predict(frame, *flags, status=0):
        frame.to_excel(tmp_path / "new.xlsx", index=False)
        flags += ("--model", trained, "--data", tmp_path / "new.xlsx", "--out", tmp_path / "out")
        assert run("predict", *flags) == status
        return tmp_path / "out"

    return predict


def test_scores_are_those_of_the_rows_written(trained, table):
    scored = predictions(trained).dropna(subset="target")
    truth = table.set_index("sample")["cost"][scored.index]
    found = metrics(trained)
    assert found["test"]["n"] == len(scored) == 80
    assert found["test"]["rmse"] == pytest.approx(np.sqrt(np.mean((scored["mean"] - truth) ** 2)))
    assert found["test"]["rmse"] < 0.4 * found["baselines"]["mean"]["rmse"]
    assert found["sources"] == {"lab": ["ph", "<b>acid</b>"], "plant": ["heat", "site"]}


def test_rows_without_a_target_are_forecast_and_text_stays_text(trained):
    unscored = predictions(trained).query("target.isna()")
    assert list(unscored.index) == ["'=1+1", "new", "newer"]
    assert unscored["mean"].between(4e4, 6e4).all()
    page = (trained / "report.html").read_text()
    assert "&lt;b&gt;acid" in page
    assert "<b>acid" not in page


def test_predict_repeats_the_run_from_reordered_columns_in_another_format(trained, table, predict):
    expected = predictions(trained).dropna(subset="target")
    again = table[table["sample"].isin(expected.index)].iloc[:, ::-1].rename(columns=str.upper)
    out = predict(again)
    columns = ["mean", "sigma", "lower", "upper", "sigma_lab", "novelty_plant"]
    assert_allclose(predictions(out).loc[expected.index, columns], expected[columns], rtol=1e-5)
    assert metrics(out)["test"]["rmse"] == pytest.approx(metrics(trained)["test"]["rmse"], 1e-4)


def test_predict_takes_a_new_category_and_names_the_broken_source(table, predict, capsys):
    new = table[1:4].drop(columns="cost").assign(site=["east", "north", "south"])
    new.loc[2, "ph"] += 8
    found = predictions(predict(new))
    assert "never met: 'east'" in capsys.readouterr().err
    assert found["mean"].notna().all()
    assert found.loc["0002", "suspect"] == "lab"


def test_an_absent_source_must_be_asked_for_and_widens_the_intervals(
    trained, table, predict, capsys
):
    new = table.drop(columns=["heat", "site"])[:60]
    predict(new, status=2)
    assert "no column 'heat'" in capsys.readouterr().err
    found = predictions(predict(new, "--without", "plant"))
    assert (found["missing"] == "plant").all()
    assert found["sigma_plant"].isna().all()
    assert found["sigma"].mean() > 1.5 * predictions(trained)["sigma"].mean()


def test_a_model_saved_from_python_is_told_its_id_and_target(trained, table, tmp_path, capsys):
    model = shutil.copytree(trained / "model", tmp_path / "saved")
    table[:20].to_parquet(tmp_path / "new.parquet")
    flags = ("--model", model, "--data", tmp_path / "new.parquet", "--out", tmp_path / "out")
    (model / "table.json").write_text("{")
    assert run("predict", *flags) == 2
    assert "table.json is damaged" in capsys.readouterr().err
    (model / "table.json").unlink()
    assert run("predict", *flags, "--id", "sample", "--target", "cost") == 0
    assert predictions(tmp_path / "out")["target"].to_dict() == dict(
        zip(table["sample"][:20], table["cost"][:20], strict=True)
    )


def test_time_reaches_the_rows_that_the_networks_hold_out(folder, trained, table, tmp_path):
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "log.csv", index=False)
    flags = ("--data", tmp_path / "log.csv", "--time", "sample", "--out", tmp_path / "run")
    assert run("tabular", "--config", trained / "config.yaml", *flags) == 0
    assert list(predictions(tmp_path / "run").index) == list(table["sample"][320:])
    held_out = predictions(tmp_path / "run", "train").dropna(subset="mean")
    assert list(held_out.index) == list(table["sample"][192:320])  # a fifth for each member
    assert {"boosting", "ridge"} <= metrics(tmp_path / "run")["baselines"].keys()
    assert metrics(tmp_path / "run")["drift"].keys() == {"lab", "plant"}
    assert sum(period["n"] for period in metrics(tmp_path / "run")["over_time"].values()) == 80
    assert metrics(tmp_path / "run")["monitor"]["n"] == 80


def test_groups_reach_the_rows_that_the_networks_hold_out(trained, table, tmp_path):
    table.assign(batch=np.arange(ROWS) % 50).to_csv(tmp_path / "batches.csv", index=False)
    flags = ("--data", tmp_path / "batches.csv", "--group", "batch", "--out", tmp_path / "run")
    assert run("tabular", "--config", trained / "config.yaml", *flags) == 0
    for split in ("train", "test"):
        batches = predictions(tmp_path / "run", split).index.astype(int) % 50
        assert set(batches.value_counts()) == {ROWS // 50}
    flags = ("--model", tmp_path / "run", "--data", tmp_path / "batches.csv")
    assert run("predict", *flags, "--out", tmp_path / "again") == 0
    scored = predictions(tmp_path / "again").dropna(subset="target")  # only the groups that are new
    assert list(scored.index) == list(predictions(tmp_path / "run").index)


def test_the_demo_runs_the_method_asked_for(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("tabular", "--demo", "--method", "deep_ensemble", *QUICK) == 0
    out = tmp_path / "runs" / "tabular"
    saved = json.loads((out / "model" / "estimator.json").read_text())
    assert saved["estimator"] == "DeepEnsembleRegressor"
    assert "How the columns were grouped" in (out / "report.html").read_text()
    assert "cluster_1: age" in capsys.readouterr().out


def test_bad_input_is_refused_before_tensorflow_loads(folder, trained, tmp_path):
    (tmp_path / "new.csv").write_text("ph,heat\n7,1\n")
    commands = [
        ["tabular", "--data", str(folder / "plant.csv"), "--target", "sight"],
        ["predict", "--data", str(tmp_path / "new.csv"), "--model", str(trained)],
    ]
    script = (
        "import sys; from pipeline._cli import main\n"
        f"print([main([*c, '--out', {str(tmp_path / 'out')!r}]) for c in {commands!r}])\n"
        "print('tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[2, 2]", "False"], done.stderr
    assert not (tmp_path / "out").exists()


def test_a_method_and_a_baseline_are_one_file_each(trained, tmp_path, monkeypatch):
    """Both files are those of docs/extending.md."""
    page = (Path(__file__).parents[3] / "docs" / "extending.md").read_text(encoding="utf-8")
    for package, name in (("models.methods", "subsample"), ("evaluation.baselines", "neighbours")):
        code = page.partition(f"{name}.py")[2].split("```")[1].removeprefix("python")
        (tmp_path / package).mkdir()
        (tmp_path / package / f"{name}.py").write_text(code)
        monkeypatch.setattr(
            f"{package}.__path__", [*import_module(package).__path__, str(tmp_path / package)]
        )
    out = tmp_path / "run"
    assert (
        run("tabular", "--config", trained, "--method", "subsample", "--out", out, "--no-latency")
        == 0
    )
    report = (out / "report.html").read_text()
    assert "Subsampled ensemble" in report and "Nearest neighbours" in report
    assert (
        metrics(out)["baselines"]["neighbours"]["rmse"]
        < 0.6 * metrics(out)["baselines"]["mean"]["rmse"]
    )
    assert type(load(out)).__name__ == "SubsampleRegressor"


def test_each_fold_clusters_its_own_training_rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    X["b"] += 3 * X["a"]
    X.loc[0, ["a", "c"]] = 20  # one row, which ties c to a wherever it is seen
    task = Task(sources=cluster(0.5, X), cluster=partial(cluster, 0.5), folds=3)
    rows = Dataset(X, np.arange(60), X["b"])
    assert task.sources == {"cluster_1": ["a", "c"], "cluster_2": ["b"]}
    for fold in Study(task, rows, rows[:0]).folds[:-1]:
        apart = [["a", "b"], ["c"]] if 0 in fold.held else [["a", "c"], ["b"]]
        assert sorted(fold.options["sources"].values()) == apart
