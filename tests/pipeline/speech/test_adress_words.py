"""`adress` and `predict` on plain texts."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from features.speech.sources.lexical import Lexical
from pipeline._cli import main

pytestmark = pytest.mark.slow
SMALL = ("--members", "1", "--quiet", "--no-latency", "--no-explain")
THINGS = ["cachorro", "menino", "armário", "janela", "cozinha", "escola", "bicicleta", "jardim"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Fifteen people tell two stories each. The higher their score, the more things they name."""
    folder, rows = tmp_path_factory.mktemp("words"), []
    for person in range(15):
        for task in ("story", "recall"):
            named = " e depois o ".join(THINGS[: 1 + person // 2])
            home = " Eu moro em Itaquaquecetuba." * (person < 4)
            ending = " Sim." * (2 * (person % 2) + (task == "story"))  # so that none is a copy
            text = f"Nurse: Conte.\nAna: Era uma vez um {named}.{home}{ending}\n"
            (folder / f"{person}{task}.txt").write_text(text, encoding="utf-8")
            row = (f"{person}{task}", f"{person}{task}.txt", f"P{person}", task, 15 + person)
            rows.append((*row, "ALS" if person < 7 else "Healthy"))
    columns = ["id", "transcript", "participant", "task", "mmse", "diagnosis"]
    manifest = pd.DataFrame(rows, columns=columns)
    manifest["month"] = ["18 months", "2 years"] * 15
    manifest["recall"] = manifest["mmse"] / 3 + np.arange(30) % 2
    manifest["clinic"] = np.where(np.arange(30) // 2 % 2, "hill", "harbour")
    manifest.to_csv(folder / "manifest.csv", index=False)
    added = manifest[["id", "recall"]].assign(volume=np.arange(30) % 7)
    added.assign(carer=manifest["participant"] + " Zwolinska").to_csv(
        folder / "mri.csv", index=False
    )
    return folder


def adress(study, out, *flags):
    folds = [] if "--leave-out" in flags else ["--folds", 2]
    given = ["--data", study / "manifest.csv", "--speaker", "Ana", *folds, *flags]
    given += [] if "--epochs" in flags else ["--epochs", 2]
    return main(["adress", "--out", str(out), *SMALL, *map(str, given)])


def predict(run, data, out, *flags):
    given = ["--model", run, "--data", data, "--out", out, "--quiet", *flags]
    assert main(["predict", *map(str, given)]) == 0
    return pd.read_csv(out / "predictions.csv", index_col="id")


@pytest.fixture(scope="module")
def run(study):
    assert adress(study, study / "runs/run", "--repeats", 2, "--add", f"mri={study}/mri.csv") == 0
    return study / "runs/run"


def test_texts_alone_are_scored_over_all_repeats(run):
    metrics, table = (
        json.loads((run / "metrics.json").read_text()),
        pd.read_csv(run / "predictions.csv"),
    )
    assert list(metrics["sources"]) == ["disfluency", "lexical", "vocabulary", "mri"]
    assert table.groupby("repeat").size().tolist() == [30, 30]
    assert metrics["test"]["rmse"] == pytest.approx(
        np.mean((table["mean"] - table["target"]) ** 2) ** 0.5, rel=1e-3
    )
    assert metrics["test"]["rmse"] < 0.7 * metrics["baselines"]["mean"]["rmse"]
    assert metrics["baselines"]["words"]["rmse"] < metrics["baselines"]["mean"]["rmse"]


def test_a_word_that_four_people_said_twice_each_is_nowhere(run):
    contents = [path.read_bytes() for path in run.parent.rglob("*.*")]
    for path in filter(zipfile.is_zipfile, run.parent.rglob("*.*")):
        with zipfile.ZipFile(path) as archive:
            contents += map(archive.read, archive.namelist())
    assert any(b"cachorro" in content for content in contents)
    assert not any(b"itaquaquecetuba" in content.lower() for content in contents)


def test_model_holds_no_name_and_nothing_of_a_participant(run):
    saved = b"".join(path.read_bytes() for path in (run / "model").glob("*.json"))
    assert b"volume" in saved
    assert not re.search(rb"Zwolinska|P1[0-4]|0story|trained_on", saved)


def test_predict_reads_other_formats_alike_and_knows_its_participants(run, tmp_path, capsys):
    (tmp_path / "a.txt").write_text("Era uma vez um cachorro e depois o menino.", encoding="utf-8")
    (tmp_path / "b.srt").write_text(
        "1\n00:00:01,000 --> 00:00:05,000\nAna: Era uma vez um cachorro\ne depois o menino.\n"
    )
    (tmp_path / "m.csv").write_text(
        "id,transcript,participant,mmse\na,a.txt,p3,20\nb,b.srt,new,20\n"
    )
    table = predict(run, tmp_path / "m.csv", tmp_path / "out")
    assert table["mean"]["a"] == pytest.approx(table["mean"]["b"])
    assert table["target"].notna().tolist() == [False, True]
    assert list(table["missing"]) == ["mri", "mri"]
    assert "--add mri=FILE" in capsys.readouterr().err
    (tmp_path / "mri.csv").write_text("id,volume,recall\na,3,6\nb,4,7\n")
    table = predict(run, tmp_path / "m.csv", tmp_path / "out", "--add", f"mri={tmp_path}/mri.csv")
    assert table["missing"].isna().all()


def test_a_code_for_missing_holds_for_labels_and_added_tables(study, tmp_path):
    manifest = pd.read_csv(study / "manifest.csv")
    manifest.loc[0, "mmse"] = 99
    manifest[["id", "mmse"]].set_axis(["id", "MMSE total"], axis=1).to_csv(
        tmp_path / "labels.csv", index=False
    )
    manifest[["id"]].assign(volume=[1, 99, *range(28)]).to_csv(tmp_path / "mri.csv", index=False)
    flags = ("--labels", tmp_path / "labels.csv", "--add", f"mri={tmp_path}/mri.csv")
    assert adress(study, tmp_path / "run", *flags, "--missing", 99, "--sources", "lexical") == 0
    missing = pd.read_csv(tmp_path / "run" / "predictions.csv", index_col="id")["missing"]
    assert (len(missing), missing.dropna().to_dict()) == (29, {"0recall": "mri"})


def test_a_persons_tasks_give_one_diagnosis(study, tmp_path):
    flags = ("--task", "task", "--target", "diagnosis", "--positive", "ALS", "--sources", "lexical")
    assert adress(study, tmp_path / "run", *flags, "--epochs", 20) == 0
    people = pd.read_csv(tmp_path / "run" / "participants.csv")
    assert sorted(people["participant"]) == sorted(f"P{person}" for person in range(15))
    assert people.groupby("target")["p_ALS"].mean().idxmax() == "ALS"
    (tmp_path / "m.csv").write_text(f"id,transcript,task\nx,{study}/0story.txt,Story\n")
    table = predict(tmp_path / "run", tmp_path / "m.csv", tmp_path / "out")
    assert table[["predicted", "missing"]].to_numpy().tolist() == [["ALS", "lexical_recall"]]


def test_several_targets_are_measured_once_and_are_no_inputs_to_each_other(
    study, tmp_path, monkeypatch
):
    measured, measure = [], Lexical.measure
    monkeypatch.setattr(Lexical, "measure", lambda s, r: measured.append(r.id) or measure(s, r))
    flags = (
        "--target",
        "mmse",
        "--target",
        "recall",
        "--leave-out",
        "clinic",
        "--sources",
        "lexical",
    )
    assert adress(study, tmp_path / "run", *flags, "--add", f"mri={study}/mri.csv") == 0
    assert len(measured) == 30
    for target in ("mmse", "recall"):
        folder = tmp_path / "run" / "targets" / target
        assert list(pd.read_csv(folder / "features" / "mri.csv")) == ["id", "volume"]
        assert len(json.loads((folder / "metrics.json").read_text())["by_site"]) == 2


def test_history_comes_from_the_earlier_visit_in_training_and_in_predict(study, tmp_path):
    flags = ("--visit", "month", "--history", "--sources", "lexical")
    assert adress(study, tmp_path / "run", *flags) == 0
    missing = pd.read_csv(tmp_path / "run" / "predictions.csv", index_col="id")["missing"]
    assert missing.dropna().to_dict() == {f"{person}story": "history" for person in range(15)}
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"Era uma vez {name} escola.")
    (tmp_path / "m.csv").write_text(
        "id,transcript,participant,month,mmse\na,a.txt,new,3 years,\nb,b.txt,new,5 weeks,22\n"
    )
    table = predict(tmp_path / "run", tmp_path / "m.csv", tmp_path / "out")
    assert table["missing"].dropna().to_dict() == {"b": "history"}
