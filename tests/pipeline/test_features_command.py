import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from features.speech.speakers import diarization
from pipeline._cli import main
from pipeline._report.report import Section

RATE = 16_000
GUIDE = Path(__file__).parents[2] / "docs" / "guide-interviews.md"


def hummed(pitch, seconds):
    time = np.arange(round(seconds * RATE)) / RATE
    return 0.2 * np.sin(2 * np.pi * pitch * time) * (1 + 0.3 * np.sin(25 * time))


def write_interview(path, pitch, asked=1.0, noise=0.001):
    """The interviewer has the left channel, and the participant answers for 3 s on the right."""
    left, right = hummed(280, asked), hummed(pitch, 3)
    sound = np.zeros((len(left) + len(right) + RATE, 2))
    sound[: len(left), 0], sound[-len(right) :, 1] = left, right
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, sound + np.random.default_rng(0).normal(0, noise, sound.shape), RATE)


@pytest.fixture(autouse=True)
def no_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(diarization, "is_installed", lambda: False)
    monkeypatch.chdir(tmp_path)


def read(name):
    return pd.read_csv(Path("run", name), dtype={"id": str})


def test_it_measures_a_folder_and_finishes_where_a_speaker_is_unclear(capsys):
    write_interview(Path("audio/007.wav"), 120)
    write_interview(Path("audio/even.wav"), 130, asked=3)
    voice = np.r_[hummed(140, 1), np.zeros(RATE), hummed(140, 1)]
    soundfile.write(
        "audio/<b>fan.wav", voice + np.random.default_rng(0).normal(0, 0.08, len(voice)), RATE
    )
    assert main(["features", "--data", "audio", "--out", "run", "--sources", "voice_quality"]) == 0

    quality = read("quality.csv").set_index("id").fillna({"speaker": "", "problem": ""})
    assert quality["speaker"].to_dict() == {"007": "second", "<b>fan": "all", "even": ""}
    assert quality.loc["007", ["chosen_by", "problem"]].tolist() == ["amount", ""]
    seconds = quality.loc["007", ["participant_seconds", "other_seconds"]]
    assert seconds.tolist() == pytest.approx([3, 1], abs=0.25)
    assert "--speaker" in quality.loc["even", "problem"]
    assert "microphone" in quality.loc["<b>fan", "problem"]
    pitch = read("features/voice_quality.csv").set_index("id")["pitch_median_hz"]
    assert pitch["007"] == pytest.approx(120, abs=1) and np.isnan(pitch["even"])
    assert Path("run/speakers/even.rttm").read_text().split()[7::10] == ["first", "second"]
    page = Path("run/report.html").read_text()
    assert "Who spoke when" in page and "<b>fan" not in page
    assert "2 of 3 recordings need a look" in capsys.readouterr().out


def test_captions_give_no_words_where_the_speaker_is_unclear():
    for name, asked in {"clear": 1, "even": 3}.items():
        write_interview(Path(f"audio/{name}.wav"), 120, asked)
        cue = "00:00:0{},000 --> 00:00:0{},000\n{}\n\n"
        cues = cue.format(0, asked, "And then?"), cue.format(asked + 1, asked + 4, "We went home.")
        Path(f"audio/{name}.srt").write_text("1\n{}2\n{}".format(*cues))
    assert main(["features", "--data", "audio", "--out", "run", "--sources", "lexical"]) == 0
    assert read("features/lexical.csv")["word_count"].fillna(0).tolist() == [3, 0]


def test_a_microphone_far_noisier_than_the_others_is_reported():
    for name, noise in {"a": 0.001, "b": 0.001, "c": 0.003, "hiss": 0.02}.items():
        write_interview(Path(f"audio/{name}.wav"), 120, noise=noise)
    assert main(["features", "--data", "audio", "--out", "run", "--sources", "timing"]) == 0
    noisy = read("quality.csv").dropna(subset="problem").set_index("id")["snr_db"]
    assert list(noisy.index) == ["hiss"] and noisy["hiss"] > 10


def test_repeats_give_reliability():
    rows = pd.DataFrame({"participant": np.repeat(list("abcde"), 2)})
    rows["id"] = rows["participant"] + (rows.index % 2).astype(str)
    for row, name in enumerate(rows["id"]):
        write_interview(Path(f"{name}.wav"), 100 + 20 * (row // 2) + 2 * (row % 2))
    rows.assign(audio=rows["id"] + ".wav").to_csv("manifest.csv", index=False)
    options = ["--data", "manifest.csv", "--out", "run", "--speaker", "right"]
    assert main(["features", *options, "--sources", "voice_quality"]) == 0
    pitch = read("reliability.csv").set_index("measure").loc["pitch_median_hz"]
    assert pitch["icc"] > 0.99 and pitch["mdc"] == pytest.approx(1.96 * 2, rel=0.02)
    assert "Repeatability" in Path("run/report.html").read_text()


@pytest.mark.slow
def test_transcripts_alone_are_measured_without_tensorflow():
    Path("texts").mkdir()
    Path("texts/a.txt").write_text("We walked down to the old mill, and then we came back home.")
    program = "import sys; from pipeline._cli import main; "
    program += "assert main(['features', '--data', 'texts', '--out', 'run']) == 0; "
    program += "assert not {'tensorflow', 'keras', 'torch'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(read("features/lexical.csv")) == 1


@pytest.mark.slow
def test_the_guides_commands_run(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(diarization, "is_installed", lambda: True)
    monkeypatch.setattr(Section, "figure", lambda section, *_, **__: section)
    guide = GUIDE.read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", guide, re.S)[1].replace("= 40,", "= 14,"), {})
    commands = re.findall(r"(?m)^deepsplit (.+)$", guide)
    assert [command.split()[0] for command in commands] == ["features", "adress", "predict"]
    small = ["--epochs", "2", "--members", "1", "--no-latency"]
    options = {"features": ["--sources", "timing"], "adress": ["--sources", "timing", *small]}
    for name, *arguments in map(shlex.split, commands):
        assert main([name, *arguments, *options.get(name, [])]) == 0
    for name in re.findall(r"`(runs/\S+\.\w+)`", guide):
        assert Path(name).exists(), name
    quality = pd.read_csv("runs/features/quality.csv", index_col="id")
    assert list(quality["problem"].dropna().index) == ["p07"]
    assert set(quality["speaker"].drop("p07")) == {"second"}
    assert set(pd.read_csv("runs/new/quality.csv")["chosen_by"]) == {"interviewer"}
    assert not list(Path("runs/fluency/model").rglob("interviewers*"))
