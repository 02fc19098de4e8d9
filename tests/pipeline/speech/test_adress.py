import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from deepsplit import SpeechFeatures, load, read_corpus
from features.speech.corpora import synthetic
from pipeline._cli import main

pytestmark = pytest.mark.slow
SMALL = ("--epochs", "2", "--members", "1", "--quiet", "--no-latency", "--no-explain")
write_corpus = partial(synthetic.write_synthetic_corpus, train=16, test=8)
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
    write_corpus(folder / "corpus")
    return folder


@pytest.fixture(scope="module")
def demo(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic, "write_synthetic_corpus", write_corpus)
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
    assert len(table) == scores["test"]["n"] == 8
    assert (table[[f"sigma_{source}" for source in SOURCES]] > 0).any().all()
    assert (scores["corpus"]["voice"], scores["screening"]["diagnosis"]["cases"] > 0) == (
        "participant",
        True,
    )
    assert table[["lower", "mean", "upper"]].stack().between(0, 30).all()
    assert set(scores["baselines"]) == {
        "mean",
        "ridge",
        "covariates",
        "words",
        "silence",
    }
    assert scores["synthetic"] is True
    for caveat in ("Synthetic", "is a diagnosis", "real DementiaBank", "audEERING"):
        assert caveat in page


def test_features_csv_has_each_recordings_length_and_counts(demo, home):
    row = pd.read_csv(demo / "features.csv", index_col="id").loc["synthetic-005"]
    assert row["seconds"] == pytest.approx(soundfile.info(file_of(home, 5, "wav")).duration)
    assert row["count_pauses"] == file_of(home, 5, "cha").read_text().count("(..)")
    assert len(row.filter(like="count_")) == 11


def test_quality_csv_says_who_was_measured(demo, home):
    row = pd.read_csv(demo / "quality.csv", index_col="id").loc["synthetic-005"]
    spans = re.findall(r"\*PAR.*\x15(\d+)_(\d+)", file_of(home, 5, "cha").read_text())
    assert row[["speaker", "chosen_by", "language"]].tolist() == ["PAR", "transcript", "en"]
    own = sum(int(end) - int(start) for start, end in spans) / 1000
    assert row["participant_seconds"] == pytest.approx(own, abs=0.01)


def test_no_sentence_is_in_the_run_or_the_cache(demo, home):
    files = [p for folder in (demo, home / "feature-cache") for p in folder.rglob("*.*")]
    assert len(files) > 24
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
    assert metrics(home / "moved")["corpus"]["from_cache"] == 24


def test_predict_repeats_the_run_and_scores_only_strangers(demo, home, tmp_path, capsys):
    for number in (17, 18, 19):
        for suffix in ("wav", "cha"):
            shutil.copy(file_of(home, number, suffix), tmp_path)
    (tmp_path / "synthetic-019.cha").unlink()
    soundfile.write(tmp_path / "renamed.flac", *soundfile.read(file_of(home, 1, "wav"), dtype="i2"))
    (tmp_path / "scores.csv").write_text("id,mmse\nrenamed,20\nsynthetic-017,20\n")
    (tmp_path / "synthetic-019.rttm").write_text("SPEAKER a 1 0.5 2 <NA> <NA> PAR <NA> <NA>")
    (tmp_path / "renamed.rttm").write_text("SPEAKER a 1 0.5 2 <NA> <NA> PAR <NA> <NA>")
    flags = ["--model", demo, "--data", tmp_path, "--out", tmp_path / "out", "--no-explain"]
    assert main(["predict", *map(str, flags), "--cache", str(home / "feature-cache")]) == 0
    assert "Synthetic" in capsys.readouterr().out
    new = pd.read_csv(tmp_path / "out" / "predictions.csv", index_col="id")
    same = ["synthetic-017", "synthetic-018"], ["mean", "sigma", "lower", "p_below_cutoff"]
    np.testing.assert_allclose(new.loc[same], predictions(demo).loc[same], atol=1e-3)
    assert new.loc["synthetic-019", ["mean", "sigma_lexical"]].isna().tolist() == [False, True]
    assert list(new["target"].dropna().index) == ["synthetic-017"]  # it trained on the other


def test_every_recording_gets_an_estimate_from_whatever_it_has(home, corpus, capsys):
    for number in range(1, 25, 4):
        file_of(corpus, number, "cha").unlink()
    file_of(corpus, 18, "wav").unlink()
    file_of(corpus, 19, "wav").write_text("damaged")
    (corpus / "test_labels.txt").unlink()
    flags = ("--skip-bad", "--speaker", "all", "--sources", "disfluency", "acoustic")
    assert adress(home / "gaps", "--data", corpus, *flags) == 0
    table = predictions(home / "gaps")
    assert table["mean"].notna().sum() == 8
    assert table["sigma_disfluency"].isna().sum() == 2
    assert list(table.index[table["sigma_acoustic"].isna()]) == ["synthetic-018", "synthetic-019"]
    assert "nothing was scored" in capsys.readouterr().err
    assert "synthetic-019.wav cannot be read" in (home / "gaps" / "report.html").read_text()


def test_a_manifest_keeps_each_person_and_each_copy_in_one_fold(home, tmp_path):
    manifest = pd.DataFrame(
        {
            "id": f"=<i>{number}",
            "audio": file_of(home, number, "wav"),
            "Patient No": f"P{(number - 1) // 2}",
            "fatigue": 100 + number / 7,
        }
        for number in range(1, 25)
    )
    for row in range(12, 24, 2):  # the last six people each have a copy of an earlier one's audio
        samples, rate = soundfile.read(manifest["audio"][row - 12], dtype="i2")
        manifest.loc[row, "audio"] = tmp_path / f"{row}.flac"
        soundfile.write(tmp_path / f"{row}.flac", samples, rate)
    manifest.to_csv(tmp_path / "study.csv", index=False)
    flags = ("--target", "Fatigue", "--sources", "timing", "--folds", 2, "--speaker", "all")
    assert adress(home / "own", "--data", tmp_path / "study.csv", *flags) == 0
    table, page = predictions(home / "own"), (home / "own" / "report.html").read_text()
    folds = table.loc["'" + manifest["id"], "fold"].to_numpy().reshape(2, 6, 2)
    assert (folds == folds[:1, :, :1]).all()
    assert set(folds.ravel()) == {1, 2}
    assert table["mean"].min() > 30
    assert set(pd.read_csv(home / "own" / "reliability.csv")["source"]) == {"timing"}
    assert "Patient No" in page
    assert "audEERING" not in page
    assert "<i>" not in page


def test_an_unclear_speaker_stops_the_run_or_is_left_out(tmp_path, capsys, monkeypatch):
    """The guest is on the right and says most, but in the last interview no more than the host."""
    monkeypatch.setattr("features.speech.speakers.diarization.is_installed", lambda: False)
    time = np.arange(6 * 8000) / 8000
    for n in range(10):
        change = 3 if n == 9 else 1.5
        host, guest = (np.sin(2 * np.pi * hertz * time) / 3 for hertz in (300, 110 + 5 * n))
        channels = np.c_[host * (time < change), guest * (time >= change)]
        noise = np.random.default_rng(n).normal(0, 1e-3, channels.shape)
        soundfile.write(tmp_path / f"{n}.wav", channels + noise, 8000)
    rows = [f"{n},{20 + n},{'test' if n == 0 else 'train'}" for n in range(10)]
    (tmp_path / "labels.csv").write_text("\n".join(["id,mmse,split", *rows]))
    run, flags = tmp_path / "run", ["--data", tmp_path, "--labels", tmp_path / "labels.csv"]
    flags += ["--sources", "voice_quality"]
    assert adress(run, *flags) == 2
    assert "9: It is unclear which speaker" in capsys.readouterr().err
    assert adress(run, *flags, "--skip-bad") == 0
    pitch = pd.read_csv(run / "features" / "voice_quality.csv", index_col="id")["pitch_median_hz"]
    np.testing.assert_allclose(pitch.sort_index(), 110 + 5 * np.arange(9), atol=1)
    quality = pd.read_csv(run / "quality.csv", index_col="id")
    assert quality["speaker"].fillna("").tolist() == ["second"] * 9 + [""]
    assert "unclear" in quality["problem"][9]
    assert "had an unclear speaker" in (run / "tables" / "flow.csv").read_text()
    assert (run / "speakers" / "9.rttm").read_text().split()[7::10] == ["first", "second"]


def test_all_faults_are_listed_at_once_and_the_good_features_are_kept(demo, home, corpus, capsys):
    file_of(corpus, 1, "wav").write_text("damaged")
    soundfile.write(file_of(corpus, 2, "wav"), np.zeros(16_000), 16_000)
    soundfile.write(file_of(corpus, 3, "wav"), np.ones(100), 16_000)
    file_of(corpus, 4, "cha").write_text("*INV:\thello .\n")
    file_of(corpus, 4, "wav").unlink()
    samples, rate = soundfile.read(file_of(corpus, 5, "wav"))
    soundfile.write(file_of(corpus, 5, "wav"), samples[::-1], rate)
    cached = len(list((home / "feature-cache").rglob("*.npz")))
    assert adress(home / "faulty", "--data", corpus) == 2
    message = capsys.readouterr().err
    for fault in ("1.wav cannot be", "2.wav is silent", "3.wav is too short", "4.cha has no part"):
        assert fault in message
    now = len(list((home / "feature-cache").rglob("*.npz")))
    assert now >= cached + 5  # those of the reversed one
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
        (["--target", "moca"], "0 with a value of 'moca'"),
        (["--cutoff", "40"], "no MMSE"),
    ],
)
def test_a_bad_option_is_named(home, capsys, flags, message):
    assert adress(home / "refused", "--data", home / "corpus", *flags) == 2
    assert message in capsys.readouterr().err


def test_a_source_that_the_corpus_cannot_give_is_refused(home, corpus, capsys):
    for path in sorted(corpus.rglob("*.cha"))[:-2]:
        path.unlink()
    assert adress(home / "refused", "--data", corpus, "--sources", "lexical") == 2
    assert "Fewer than 5 training recordings" in capsys.readouterr().err
