import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from configs.settings import load_settings
from configs.uci import entry, published, set_names
from evaluation.experiment import Measured, Trial
from evaluation.uci_results import Result
from features.benchmarks.uci import standard_splits
from models.registry import find_methods
from pipeline._cli import main

ROWS = 200


def write_set(folder, name, seed=0):
    """A small file of the set's width, whose target is a multiple of its first column."""
    known = entry(name)
    values = np.random.default_rng(seed).normal(
        size=(ROWS, len(known.features) + 1 + len(known.unused))
    )
    values[:, len(known.features)] += 450 + 10 * values[:, 0]
    (folder / name).mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / name / "data.txt", values)
    return values


def uci(folder, *flags, out="run"):
    paths = ["--data", str(folder / "data"), "--out", str(folder / out)]
    return main(["uci", *paths, "--quiet", *flags])


def read(folder, name, out="run"):
    return pd.read_csv(folder / out / name)


REAL = ("--dataset", "power", "--epochs", "20", "--splits", "2", "--stress-splits", "1")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uci")
    values = write_set(folder / "data", "power")
    assert uci(folder, *REAL, "--method", "all") == 0
    return SimpleNamespace(folder=folder, values=values)


@pytest.mark.slow
def test_results_follow_from_the_predictions(real):
    results = read(real.folder, "results.csv").set_index("method")
    predictions = read(real.folder, "predictions.csv")
    assert list(predictions) == [
        "dataset",
        "method",
        "fold",
        "id",
        "target",
        "mean",
        "sigma",
        "nll",
    ]
    assert list(results.index) == list(find_methods())
    test_rows = np.concatenate([test for _, test in standard_splits(ROWS, 2)])
    for method, rows in predictions.groupby("method"):
        np.testing.assert_array_equal(rows["id"], test_rows)
        np.testing.assert_allclose(rows["target"], real.values[test_rows, 4])
        first, second = ((rows["target"] - rows["mean"]) ** 2).groupby(rows["fold"]).mean() ** 0.5
        expected = [(first + second) / 2, abs(first - second) / 2, rows["nll"].mean(), 2]
        reported = results.loc[method, ["rmse", "rmse_se", "nll", "splits"]]
        assert reported.to_list() == pytest.approx(expected)
    assert results.loc["deep_split", "rmse"] < 0.5 * real.values[:, 4].std()


@pytest.mark.slow
def test_the_stress_test_and_the_papers_figures_are_reported(real):
    stress = read(real.folder, "stress.csv").set_index("fault")
    assert stress.loc["shift_6sd", "rows"] == ROWS // 10
    assert stress.loc["shift_6sd", "novelty"] >= 0.8
    page = (real.folder / "run/report.html").read_text()
    for text in ("4.04 ± 0.05", "7.51 ± 0.20", "Figure 6", "Entropy under a shift", "Only 2 of"):
        assert text in page
    assert "differs from the standard power file" in page


@pytest.mark.slow
def test_neither_test_targets_nor_the_stress_test_move_a_forecast(real, tmp_path):
    values = real.values.copy()
    values[standard_splits(ROWS, 1)[0][1], 4] += 1000
    (tmp_path / "data/power").mkdir(parents=True)
    np.savetxt(tmp_path / "data/power/data.txt", values)
    assert uci(tmp_path, *REAL[:4], "--splits", "1", "--stress-splits", "0") == 0
    before = read(real.folder, "predictions.csv").query("method == 'deep_split' and fold == 0")
    after = read(tmp_path, "predictions.csv")
    np.testing.assert_allclose(after[["mean", "sigma"]], before[["mean", "sigma"]], rtol=1e-6)


@pytest.fixture
def fitted(tmp_path, monkeypatch):
    """Swaps the fits for a constant forecast and skips the plots; lists the trials asked for."""
    asked = []

    def run(trial):
        asked.append(trial)
        new, ones = trial.split.new, np.ones(len(trial.split.new))
        by_source = np.ones((len(new), len(trial.estimator.sources)))
        arrays = dict.fromkeys(("mean", "sigma", "nll", "crps", "covered"), ones)
        arrays |= {"source_sigma": by_source, "source_nll": by_source}
        return Measured(arrays | {"id": new.ids, "target": new.y}, 1.0)

    monkeypatch.setattr(Trial, "run", run)
    for name in ("figures.plot_calibration", "report.plot_dendrogram"):
        monkeypatch.setattr(f"pipeline._papers.uci.{name}", lambda *_: None)
    monkeypatch.setattr("pipeline._report.Section.figure", lambda *_: None)
    for name in set_names():
        write_set(tmp_path / "data", name)
    return asked


def test_a_stopped_run_resumes(fitted, tmp_path, monkeypatch, capsys):
    run = Trial.run

    def stop_at_the_fourth(trial):
        if "split 3" in trial.name:
            raise KeyboardInterrupt
        return run(trial)

    with monkeypatch.context() as patch:
        patch.setattr(Trial, "run", stop_at_the_fourth)
        assert uci(tmp_path, "--dataset", "protein", "--jobs", "1") == 130
    assert not (tmp_path / "run").exists()
    assert uci(tmp_path, "--dataset", "protein", "--jobs", "1") == 0
    assert [trial.name.split()[3] for trial in fitted] == list("01234")
    assert "Reused 3 of 5 splits" in capsys.readouterr().out


@pytest.mark.parametrize(
    "change",
    [
        ("--seed", "1"),
        ("--epochs", "7"),
        ("--members", "3"),
        ("--preset", "paper"),
        ("--sources", "expert"),
        ("--method", "depc"),
        ("--stress-splits", "0"),
        "settings",
        "data",
        "code",
        "damage",
    ],
    ids=str,
)
def test_a_stale_split_is_never_reused(fitted, tmp_path, monkeypatch, change):
    flags = ("--dataset", "power", "--splits", "1")
    assert uci(tmp_path, *flags) == uci(tmp_path, *flags) == 0
    assert len(fitted) == 1
    if change == "settings":
        (tmp_path / "c.yaml").write_text("settings: {training: {learning_rate: 0.5}}")
        flags += ("--config", str(tmp_path / "c.yaml"))
    elif change == "data":
        write_set(tmp_path / "data", "power", seed=1)
    elif change == "code":
        monkeypatch.setattr("pipeline._papers.uci.benchmark.code_fingerprint", lambda: "edited")
    elif change == "damage":
        (kept,) = (tmp_path / "run.cache").rglob("*.npz")
        kept.write_bytes(kept.read_bytes()[:-40])
    else:
        flags += change
    assert uci(tmp_path, *flags) == 0
    assert len(fitted) == 2


def test_only_the_paper_preset_depends_on_the_set(fitted, tmp_path):
    assert uci(tmp_path, "--splits", "1") == 0
    assert [trial.estimator.settings for trial in fitted] == [load_settings()] * 9
    fitted.clear()
    assert uci(tmp_path, "--splits", "1", "--preset", "paper") == 0
    used = {trial.name.split()[-1]: trial.estimator.settings for trial in fitted}
    yacht, protein = used["yacht"], used["protein"]
    assert (yacht.training.batch_size, yacht.anchored.noise_variance) == (8, 1e-7)
    assert (protein.training.epochs, protein.network.hidden_units) == (4000, 100)


def test_deep_ensembles_keep_a_rate_at_which_they_train(fitted, tmp_path):
    flags = ("--dataset", "boston", "--splits", "1", "--preset", "paper", "--method", "all")
    assert uci(tmp_path, *flags) == 0
    rates = {t.name.split()[0]: t.estimator.settings.training.learning_rate for t in fitted}
    assert (rates["deep_split"], rates["deep_ensemble"], rates["depc"]) == (0.1, 0.01, 0.01)


def test_config_yaml_repeats_a_paper_run_and_a_users_setting_wins(fitted, tmp_path):
    (tmp_path / "c.yaml").write_text("settings: {training: {batch_size: 17}}")
    flags = ("--splits", "1", "--preset", "paper", "--config", str(tmp_path / "c.yaml"))
    assert uci(tmp_path, *flags) == 0
    assert uci(tmp_path, "--config", str(tmp_path / "run/config.yaml"), out="again") == 0
    first, again = (
        json.loads((tmp_path / out / "metrics.json").read_text())["datasets"]
        for out in ("run", "again")
    )
    assert first == again
    training = again["power"]["methods"]["deep_split"]["settings"]["training"]
    assert (training["batch_size"], training["epochs"]) == (17, 2500)


def test_expert_clusters_and_member_counts_get_their_own_tables(fitted, tmp_path):
    assert uci(tmp_path, "--splits", "1", "--sources", "expert") == 0
    assert read(tmp_path, "results.csv")["dataset"].to_list() == ["power", "wine"]
    assert "4.07 ± 0.04" in (tmp_path / "run/report.html").read_text()
    assert uci(tmp_path, "--splits", "1", "--dataset", "yacht", "--compare-members") == 0
    assert read(tmp_path, "members.csv")["members"].to_list() == [1, 5, 10]
    assert read(tmp_path, "results.csv")["members"].to_list() == [5]
    assert "0.90 ± 0.46" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--dataset", "bostn"), "Did you mean 'boston'"),
        (("--method", "anchor"), "Did you mean 'anchored'"),
        (("--dataset", "yacht", "--sources", "expert"), "choose power or wine"),
        (("--method", "depc", "--compare-members"), "Add --method deep_split"),
        (("--splits", "0"), "--splits"),
        (("--cache", "run/kept"), "lies in the run folder"),
    ],
)
def test_bad_arguments_are_refused_before_any_fit(
    fitted, tmp_path, monkeypatch, capsys, flags, message
):
    monkeypatch.chdir(tmp_path)
    assert uci(tmp_path, *flags) == 2
    assert message in capsys.readouterr().err
    assert not fitted


@pytest.mark.slow
def test_all_missing_sets_are_named_without_loading_tensorflow(tmp_path):
    for name in set_names():
        write_set(tmp_path, name)
    for name in ("energy", "wine"):
        shutil.rmtree(tmp_path / name)
    flags = ["uci", "--data", str(tmp_path), "--out", str(tmp_path / "run")]
    code = (
        f"import sys; from pipeline._cli import main; status = main({flags!r}); "
        "print(status, 'tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["2", "False"]
    assert "no energy/data.txt" in done.stderr
    assert "no wine/data.txt" in done.stderr


def test_each_cluster_is_calibrated_around_its_own_mean():
    rng = np.random.default_rng(0)
    target, means = rng.normal(size=5000), np.tile([0.0, 50], (5000, 1))
    split = {"target": target, "source_mean": means, "source_sigma": np.ones_like(means)}
    experiment = SimpleNamespace(sources={"right": [], "far": []}, has_source_sigmas=True)
    curves = Result(experiment, [split]).calibration()
    np.testing.assert_allclose(curves["right"], np.arange(1, 10) / 10, atol=0.02)
    assert not curves["far"].any()


@pytest.mark.parametrize("name", set_names())
def test_published_clusters_line_up_with_ours(name):
    known = entry(name)
    for members in (1, 5, 10):
        assert len(published(name, "deep_split", members).clusters) == len(known.clusters)
    for method in ("depc", "aepc"):
        assert len(published(name, method).clusters) in (0, len(known.clusters))
        assert len(published(name, method, sources="expert").clusters) == len(known.expert or [])
    assert published(name, "deep_split", members=3).rmse is None
    assert published(name, "deep_split", sources="each").rmse is None
