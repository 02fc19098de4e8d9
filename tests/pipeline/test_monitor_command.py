"""`deepsplit monitor` on a raw log with two time columns and a code for missing."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deepsplit import Monitor, load
from pipeline._cli import main

pytestmark = pytest.mark.slow
TRAINING, FROZEN = 400, 700


def run(command, *flags):
    return main([command, "--quiet", *map(str, flags)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def log():
    rng, rows = np.random.default_rng(0), np.arange(800)
    times = pd.date_range("2024-03-13", periods=len(rows), freq="h")
    cause = np.sin(rows / 4) + 0.5 * rng.normal(size=len(rows))
    frame = pd.DataFrame({"Date": times.strftime("%d/%m/%Y"), "Time": times.strftime("%H.%M.%S")})
    for name in ("a", "b", "c"):
        frame[name] = 20 + cause + 0.2 * rng.normal(size=len(rows))
    frame["gas"] = 50 + 5 * cause + rng.normal(size=len(rows)) + np.maximum(rows - TRAINING, 0) / 20
    frame.loc[FROZEN:, "b"] = 20.0
    frame.loc[::25, ["c", "gas"]] = -200
    return frame


@pytest.fixture(scope="module")
def home(tmp_path_factory, log):
    home = tmp_path_factory.mktemp("monitor")
    parts = {"early": log[:TRAINING], "late": log[TRAINING:]}
    for name, part in (parts | {"one": log[TRAINING:705], "two": log[705:]}).items():
        part.to_csv(home / f"{name}.csv", sep=";", decimal=",", index=False, float_format="%.4f")
    flags = ("--target", "gas", "--time", "Date", "Time", "--missing", -200, "--sources", "each")
    quick = ("--epochs", 40, "--members", 1, "--jobs", 1, "--no-latency", "--no-explain")
    assert run("tabular", "--data", home / "early.csv", *flags, *quick, "--out", home / "run") == 0
    return home


def monitor(home, data, out, *flags):
    return run("monitor", "--model", home / "run", "--data", home / data, "--out", out, *flags)


def test_a_log_in_two_parts_gives_what_the_whole_does(home, tmp_path):
    flags = ("--label-delay", 10, "--normal", home / "early.csv")
    assert monitor(home, "late.csv", tmp_path / "whole", *flags) == 0
    for part in ("one", "two"):
        assert monitor(home, f"{part}.csv", tmp_path / part, *flags, "--state", tmp_path / "s") == 0
    whole, *parts = (pd.read_csv(tmp_path / n / "predictions.csv") for n in ("whole", "one", "two"))
    pd.testing.assert_frame_equal(
        whole, pd.concat(parts, ignore_index=True), check_dtype=False, rtol=1e-4, atol=1e-4
    )
    assert isinstance(load(tmp_path / "s"), Monitor)

    metrics = json.loads((tmp_path / "whole" / "metrics.json").read_text())
    assert metrics["test"]["n"] == 384  # the code of training is kept
    assert metrics["test"]["rmse"] < 0.4 * metrics["uncorrected"]["rmse"]
    last = pd.read_csv(tmp_path / "whole" / "alarms.csv").iloc[-1]
    assert list(last[["column", "kind", "began"]]) == ["b", "frozen", "2024-04-11 04:00:00"]
    assert "Check b: frozen" in (tmp_path / "whole" / "report.html").read_text("utf-8")


def test_bad_input_is_named_and_the_state_stays_whole(home, log, tmp_path, capsys):
    state, out = tmp_path / "state", tmp_path / "out"
    assert monitor(home, "one.csv", out, "--state", state) == 0
    log[705:][::-1].to_csv(home / "backwards.csv", index=False)
    before = contents(state), contents(out)
    for data, flags, message in [
        ("one.csv", (), "earlier than the last row that the monitor has seen"),
        ("backwards.csv", (), "row 3 (2024-04-15 06:00:00) is out of order"),
        ("two.csv", ("--time", "Date"), "--ignore-times"),
        ("two.csv", ("--level", 0.5), "keeps the level 0.9"),
    ]:
        assert monitor(home, data, out, "--state", state, *flags) == 2
        assert message in capsys.readouterr().err
    assert monitor(home, "two.csv", out, "--state", out / "state") == 2
    assert (contents(state), contents(out)) == before


class Killed(BaseException):
    pass


@pytest.mark.parametrize("renames", range(3))
def test_a_kill_while_folders_are_put_in_place_loses_nothing(home, tmp_path, monkeypatch, renames):
    """The renames put the results in place, move the old state away, and put the new one there."""
    state, out, rename = tmp_path / "now" / "state", tmp_path / "now" / "out", Path.rename
    load(home / "run").monitor().save(state)
    left = iter(range(renames, -9, -1))

    def dying(path, target):
        if Path(path).name in ("new", "state") and ".deepsplit-draft" in f"{path}{target}":
            is_ours = tmp_path / "now" in (Path(target).parent, Path(path).parent)
            if is_ours and next(left) == 0:  # a kill cleans nothing up, so keep the disk as it is
                shutil.copytree(tmp_path / "now", tmp_path / "killed")
                raise Killed
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "rename", dying)
        monitor(home, "two.csv", out, "--state", state)
    assert load(tmp_path / "killed" / "state").rows == 0
    assert (tmp_path / "killed" / "out" / "predictions.csv").exists() == (renames > 0)


def test_codes_for_no_label_are_not_scored_and_another_unit_is_refused(home, log, tmp_path, capsys):
    rows = log[TRAINING:500]
    rows.assign(gas=rows["gas"].mask(rows.index >= 480, 0)).to_csv(home / "codes.csv", index=False)
    assert monitor(home, "codes.csv", tmp_path / "out") == 0
    scores = json.loads((tmp_path / "out" / "metrics.json").read_text())["test"]
    assert scores["n"] == 76 and scores["rmse"] < 3
    rows.assign(gas=1000 * rows["gas"]).to_csv(home / "ppb.csv", index=False)
    assert monitor(home, "ppb.csv", tmp_path / "out") == 2
    assert "Convert them to the unit of training" in capsys.readouterr().err


def test_a_log_with_no_labels_or_times_still_gets_alarms(home, log, tmp_path, capsys):
    log[TRAINING:][["a", "b"]].to_csv(home / "bare.csv", index=False)
    assert monitor(home, "bare.csv", tmp_path / "out", "--without", "c", "--set-aside", "all") == 0
    assert "no labels" in capsys.readouterr().err
    last = pd.read_csv(tmp_path / "out" / "predictions.csv").iloc[-1]
    assert (last["alarm"], last["correction"], last["missing"]) == ("b", 0, "c")
    assert np.isnan(last["sigma_b"])
