import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from deepsplit import SpeechFeatures, load, read_corpus
from features.speech.corpora.synthetic import write_synthetic_corpus
from pipeline._cli import main

SMALL = ("--epochs", "3", "--members", "2", "--quiet", "--no-latency")
SOURCES = (
    "interventions",
    "disfluency",
    "acoustic",
    "timing",
    "lexical",
    "vocabulary",
    "voice_quality",
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Holds the demo's corpus, and the runs, which so share one cache."""
    folder = tmp_path_factory.mktemp("speech")
    write_synthetic_corpus(folder / "corpus")
    return folder


@pytest.fixture(scope="module")
def demo(home):
    assert adress(home / "demo", "--demo") == 0
    return home / "demo"


@pytest.fixture
def corpus(home, tmp_path):
    return Path(shutil.copytree(home / "corpus", tmp_path / "mes données"))


def adress(out, *flags):
    return main(["adress", "--out", str(out), *SMALL, *map(str, flags)])


def predictions(run):
    return pd.read_csv(run / "predictions.csv", index_col="id").query("split == 'test'")


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def file_of(corpus, number, suffix):
    return next(corpus.rglob(f"synthetic-{number:03}.{suffix}"))


def test_the_demo_gives_estimates_baselines_and_caveats(demo):
    table, scores, page = predictions(demo), metrics(demo), (demo / "report.html").read_text()
    assert len(table) == scores["test"]["n"] == 24
    assert (table[[f"sigma_{source}" for source in SOURCES]] > 0).all(axis=None)
    assert table[["lower", "mean", "upper"]].stack().between(0, 30).all()
    assert set(scores["baselines"]) == {
        "mean",
        "ridge",
        "deep_ensemble",
        "covariates",
        "words",
        "silence",
    }
    assert scores["synthetic"] is True
    for caveat in ("Synthetic", "is a diagnosis", "real DementiaBank", "audEERING"):
        assert caveat in page


def test_screening_follows_from_the_predictions(demo):
    table, screening = predictions(demo), metrics(demo)["screening"]
    flagged, is_case = table["p_below_cutoff"] >= 0.5, table["target"] < 24
    assert screening["score"]["sensitivity"] == pytest.approx(flagged[is_case].mean())
    assert screening["score"]["specificity"] == pytest.approx((~flagged[~is_case]).mean())
    assert screening["diagnosis"]["cases"] + screening["diagnosis"]["others"] == 24


def test_features_csv_has_each_recordings_length_and_counts(demo, home):
    row = pd.read_csv(demo / "features.csv", index_col="id").loc["synthetic-005"]
    assert row["seconds"] == pytest.approx(soundfile.info(file_of(home, 5, "wav")).duration)
    assert row["count_pauses"] == file_of(home, 5, "cha").read_text().count("(..)")
    assert len(row.filter(like="count_")) == 11


def test_no_sentence_is_in_the_run_or_the_cache(demo, home):
    files = [p for folder in (demo, home / "feature-cache") for p in folder.rglob("*.*")]
    assert len(files) > 84
    assert not [
        path for path in files if re.search(b"ladder leans|some washing", path.read_bytes())
    ]


def test_a_notebook_gets_both_halves_back_and_every_feature_is_written(demo, home):
    recordings = read_corpus(home / "corpus").query("split == 'test'")
    X = SpeechFeatures.load(demo, cache=home / "feature-cache").transform(recordings)
    np.testing.assert_allclose(load(demo).predict(X), predictions(demo)["mean"], atol=1e-3)
    assert {path.stem for path in demo.glob("features/*")} == set(SOURCES[1:])
    for name in SOURCES[1:]:
        written = pd.read_csv(demo / "features" / f"{name}.csv", index_col="id")
        np.testing.assert_allclose(written.loc[recordings.index], X[name], rtol=1e-4, atol=1e-6)


def test_labels_headers_and_layout_change_no_prediction(demo, home, corpus):
    labels = pd.read_csv(corpus / "test_labels.txt", sep=";")
    labels.assign(mmse=30 - labels["mmse"], Label=1 - labels["Label"])[::-1].to_csv(
        corpus / "test" / "results.csv", index=False
    )
    (corpus / "test_labels.txt").unlink()
    for path in corpus.rglob("*.cha"):
        text = path.read_text().replace("|||Participant||", "|ProbableAD||Participant|3|")
        path.write_text(text.replace("&-", "&"), "utf-8-sig", newline="\r\n")
    (corpus / "first zip").mkdir()
    (corpus / "train").rename(corpus / "first zip" / "TRAIN")
    assert adress(home / "moved", "--data", corpus) == 0
    moved, original = predictions(home / "moved"), predictions(demo)
    assert (moved.pop("target") == 30 - original.pop("target")).all()
    pd.testing.assert_frame_equal(moved, original, check_exact=True)
    assert metrics(home / "moved")["corpus"]["from_cache"] == 84


def test_predict_in_a_new_process_repeats_the_run(demo, home, tmp_path):
    for number in (1, 61, 62, 63):
        for suffix in ("wav", "cha"):
            shutil.copy(file_of(home, number, suffix), tmp_path)
    (tmp_path / "synthetic-063.cha").unlink()
    (tmp_path / "scores.csv").write_text("id,mmse\nsynthetic-001,20\nsynthetic-061,20\n")
    flags = ["--model", demo, "--data", tmp_path, "--out", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-m", "pipeline.predict", *flags],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Synthetic" in done.stdout
    new = pd.read_csv(tmp_path / "out" / "predictions.csv", index_col="id")
    same = ["synthetic-061", "synthetic-062"], ["mean", "sigma", "lower", "p_below_cutoff"]
    np.testing.assert_allclose(new.loc[same], predictions(demo).loc[same], atol=1e-3)
    assert new.loc["synthetic-063", ["mean", "sigma_disfluency"]].isna().tolist() == [False, True]
    assert list(new["target"].dropna().index) == ["synthetic-061"]  # it trained on the other


def test_every_recording_gets_an_estimate_from_whatever_it_has(home, corpus, capsys):
    for number in range(1, 85, 4):
        file_of(corpus, number, "cha").unlink()
    file_of(corpus, 62, "wav").unlink()
    file_of(corpus, 63, "wav").write_text("damaged")
    (corpus / "test_labels.txt").unlink()
    assert adress(home / "gaps", "--data", corpus, "--skip-bad") == 0
    table = predictions(home / "gaps")
    assert table["mean"].notna().sum() == 24
    assert table["sigma_disfluency"].isna().sum() == 6
    assert list(table.index[table["sigma_acoustic"].isna()]) == ["synthetic-062", "synthetic-063"]
    assert "nothing was scored" in capsys.readouterr().err
    assert "synthetic-063.wav cannot be read" in (home / "gaps" / "report.html").read_text()


def test_a_manifest_is_cross_validated_by_participant(home, tmp_path):
    manifest = pd.DataFrame(
        {
            "id": f"=<i>{number}",
            "audio": file_of(home, number, "wav"),
            "participant": (number - 1) // 2,
            "fatigue": 100 + number / 7,
        }
        for number in range(1, 41)
    )
    manifest.to_csv(tmp_path / "study.csv", index=False)
    flags = ("--target", "Fatigue", "--sources", "timing", "--folds", 2)
    assert adress(home / "own", "--data", tmp_path / "study.csv", *flags) == 0
    table, page = predictions(home / "own"), (home / "own" / "report.html").read_text()
    folds = table.loc["'" + manifest["id"], "fold"].to_numpy().reshape(20, 2)
    assert (folds[:, 0] == folds[:, 1]).all()
    assert set(folds.ravel()) == {1, 2}
    assert table["mean"].min() > 30
    assert list(metrics(home / "own")["sources"]) == ["timing"]
    assert "audEERING" not in page
    assert "<i>" not in page


def test_all_faults_are_listed_at_once_and_the_good_features_are_kept(demo, home, corpus, capsys):
    file_of(corpus, 1, "wav").write_text("damaged")
    soundfile.write(file_of(corpus, 2, "wav"), np.zeros(16_000), 16_000)
    soundfile.write(file_of(corpus, 3, "wav"), np.ones(100), 16_000)
    file_of(corpus, 4, "cha").write_text("*INV:\thello .\n")
    samples, rate = soundfile.read(file_of(corpus, 5, "wav"))
    soundfile.write(file_of(corpus, 5, "wav"), samples[::-1], rate)
    cached = len(list((home / "feature-cache").rglob("*.npz")))
    assert adress(home / "faulty", "--data", corpus) == 2
    message = capsys.readouterr().err
    for fault in ("1.wav cannot be", "2.wav is silent", "3.wav is too short", "4.cha has no part"):
        assert fault in message
    now = len(list((home / "feature-cache").rglob("*.npz")))
    assert now == cached + 2 * 5  # five measurements of the silent one and of the reversed one
    assert not (home / "faulty").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--demo"], "either --data"),
        (["--sources", "timing,acustic"], "Did you mean 'acoustic'"),
        (["--without", "covariates"], "not a source"),
        (["--language", "elvish"], "no word frequencies"),
        (["--add", "mri.csv"], "--add mri=mri.csv"),
        (["--task", "chore"], "no table of the corpus has"),
        (["--corpus", "pitt"], "no 'pitt' corpus"),
        (["--audit", "site", "--sources", "interventions"], "no table of the corpus has"),
        (["--target", "moca"], "0 training participants with a score in a column 'moca'"),
        (["--cutoff", "40"], "no MMSE"),
    ],
)
def test_a_bad_option_is_named(home, capsys, flags, message):
    assert adress(home / "refused", "--data", home / "corpus", *flags) == 2
    assert message in capsys.readouterr().err


def test_a_source_that_the_corpus_cannot_give_is_refused(home, corpus, capsys):
    for path in sorted(corpus.rglob("*.cha"))[:-2]:
        path.unlink()
    assert adress(home / "refused", "--data", corpus, "--sources", "disfluency") == 2
    assert "Fewer than 5 training recordings" in capsys.readouterr().err
