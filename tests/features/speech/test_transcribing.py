"""The folder of transcripts, with a recogniser that is told what to hear; and then with Whisper."""

import hashlib
import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile

from deepsplit import InputError, InputWarning, SpeechFeatures, SpeechSource, read_corpus
from features.pretrained.hub import Checkpoint
from features.speech import caveats, extraction, spoken_language, transcribing
from features.speech.pretrained.alignment import Word
from features.speech.pretrained.recogniser import Heard, whisper_checkpoint
from features.workers import content_digest
from pipeline._cli import main

RATE, WHISPER = 16_000, "openai/whisper-tiny"
pytestmark = pytest.mark.filterwarnings("ignore::configs.errors.InputWarning")


class Said(SpeechSource):
    name = "said"

    def measure(self, recording):
        return {"words": " ".join(recording.words), "language": recording.language}


def said(folder, **options):
    features = SpeechFeatures([Said()], transcribe=folder / "texts", **options)
    return features.fit_transform(read_corpus(folder / "audio"))["said"]


def transcribe(data, out, *flags):
    return main(["transcribe", "--data", str(data), "--out", str(out), "--quiet", *map(str, flags)])


def write_noise(path, seconds=1.0):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, round(seconds * RATE)), RATE)


@pytest.fixture
def whisper(tmp_path, monkeypatch):
    """It hears `word`, in English if a recording lasts a second and else perhaps in Chinese."""

    def listen(samples, turns, language, pooling=None, version=2):
        fake.calls += pooling is not None
        return {
            "PAR": Heard(
                language,
                [Word(f" {fake.word}.", 0, 500)],
                [-0.1 if language == "en" else -1],
                [False],
            )
        }

    def chances(samples):
        return {"en": 0.99, "zh": 0.01} if len(samples) == RATE else {"en": 0.3, "zh": 0.7}

    def checkpoint(name):
        return Checkpoint(name.partition("@")[0], tmp_path, fake.revision)

    fake = SimpleNamespace(word="pears", calls=0, revision="a" * 40)
    fake.transcribe, fake.language_chances = listen, chances
    for module in (transcribing, spoken_language, extraction, caveats):
        monkeypatch.setattr(module, "whisper_checkpoint", checkpoint)
    for module in (transcribing, spoken_language):
        monkeypatch.setattr(module, "recogniser", lambda name: fake)
    monkeypatch.setattr(transcribing, "whisper_languages", lambda _: {"en": 0, "zh": 1})
    monkeypatch.setattr(transcribing.AudioEmbedding, "version", None)
    monkeypatch.setattr("features.speech.speakers.diarization.is_installed", lambda: False)
    write_noise(tmp_path / "audio" / "v.1.wav")
    return fake


def test_the_recognisers_own_text_is_reused_until_the_settings_change(whisper, tmp_path):
    assert said(tmp_path)["words"].item() == said(tmp_path)["words"].item() == "pears"
    assert whisper.calls == 1
    whisper.word, whisper.revision = "pairs", "b" * 40
    assert said(tmp_path)["words"].item() == "pairs"
    assert [path.name for path in (tmp_path / "texts").iterdir()] == ["v.1.cha"]


def test_a_correction_outlives_any_settings(whisper, tmp_path):
    said(tmp_path)
    path = tmp_path / "texts" / "v.1.cha"
    path.write_bytes(
        corrected := path.read_bytes().replace(b"pears", b"plums").replace(b"\n", b"\r\n")
    )
    whisper.revision = "b" * 40
    assert said(tmp_path, language="en", speaker="all")["words"].item() == "plums"
    assert (path.read_bytes(), whisper.calls) == (corrected, 1)


def test_a_corrected_dialogue_outranks_a_voice_named_by_its_order(whisper, tmp_path):
    said(tmp_path)
    path = tmp_path / "texts" / "v.1.cha"
    path.write_text(path.read_text().replace("@End", "*INV:\tgood . \x15600_900\x15\n@End"))
    assert said(tmp_path, speaker="second")["words"].item() == "pears"


def test_a_draft_beside_the_audio_follows_a_new_segmentation(whisper, tmp_path):
    folder = tmp_path / "audio"
    assert transcribe(folder, folder) == 0
    line = "SPEAKER a 1 {} <NA> <NA> {} <NA> <NA>\n"
    (folder / "v.1.rttm").write_text(line.format("0 0.7", "A") + line.format("0.7 0.3", "B"))
    assert transcribe(folder, folder) == 0
    assert "*INV" in (folder / "v.1.cha").read_text()


def test_the_new_manifest_leaves_it_to_the_transcripts_who_is_who(whisper, tmp_path):
    write_noise(tmp_path / "audio" / "b.wav", 1.5)
    (tmp_path / "m.csv").write_text("id,audio,speaker\na,audio/v.1.wav,first\nb,audio/b.wav,all")
    assert transcribe(tmp_path / "m.csv", tmp_path / "out") == 0
    named = pd.read_csv(tmp_path / "out" / "manifest.csv")["speaker"]
    assert named.fillna("").tolist() == ["", "all"]


def test_a_transcript_of_other_audio_is_never_used(whisper, tmp_path):
    said(tmp_path)
    first = (tmp_path / "texts" / "v.1.cha").read_text()
    write_noise(tmp_path / "audio" / "v.1.wav", 2)
    whisper.word = "figs"
    assert said(tmp_path, language="en")["words"].item() == "figs"
    assert (tmp_path / "texts" / "v.1.cha").read_text() == first
    (tmp_path / "audio" / "v.1.cha").write_text(first)
    with pytest.raises(InputError, match=r"v\.1\.cha was made from other audio"):
        said(tmp_path)


def test_a_file_of_format_2_is_used_only_if_its_stamp_fits(whisper, tmp_path):
    made_from = [content_digest(tmp_path / "audio" / "v.1.wav"), whisper.revision, "en", []]
    stamp = hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:12]
    (path := tmp_path / "texts" / "v_1.cha").parent.mkdir()
    path.write_text(f"@Comment:\tMade from {stamp}.\n*PAR:\tplums .\n")
    assert said(tmp_path)["words"].item() == "plums"
    for text in ("@Comment:\tMade from 0123456789ab.\n*PAR:\tplums .\n", "*PAR:\tplums .\n"):
        path.write_text(text)
        with pytest.raises(InputError, match=r"v_1\.cha does not show that it was made from"):
            said(tmp_path)


def test_the_language_is_the_corpuss_and_a_model_keeps_it(whisper, tmp_path):
    write_noise(tmp_path / "audio" / "halting.wav", 1.5)
    features = SpeechFeatures([Said()], transcribe=True)
    corpus = read_corpus(tmp_path / "audio")
    assert set(features.fit_transform(corpus)["said"]["language"]) == {"en"}
    features.set_params(transcribe=tmp_path / "later")
    assert features.transform(corpus.loc[["halting"]])["said"]["language"].item() == "en"


def test_the_manifest_grows_in_place_and_never_loses_a_users_line(whisper, tmp_path):
    folder, manifest = tmp_path / "audio", tmp_path / "audio" / "manifest.csv"
    assert transcribe(folder, folder) == 0
    write_noise(folder / "=2+3.wav", 1.5)
    assert transcribe(folder, folder) == 0
    cells = pd.read_csv(manifest).to_numpy().ravel()
    assert not [cell for cell in cells if cell.startswith("=")]
    assert read_corpus(folder)["transcript"].map(lambda path: path.name).to_dict() == {
        "=2+3": "=2+3.cha",
        "v.1": "v.1.cha",
    }
    manifest.write_text(typed := "id,audio,transcript,MoCA\nv.1,v.1.wav,v.1.cha,21.50\n")
    (folder / "transcribed.csv").write_text("mine")
    assert transcribe(folder, folder) == 0
    assert (manifest.read_text(), (folder / "transcribed.csv").read_text()) == (typed, "mine")
    assert pd.read_csv(folder / "transcribed-2.csv")["MoCA"].dropna().tolist() == [21.5]
    assert whisper.calls == 2


def test_peoples_transcripts_mixed_with_a_machines_draw_a_warning(tmp_path):
    (tmp_path / "a.txt").write_text("we went")
    (tmp_path / "b.json").write_text('{"text": "we went"}')
    with pytest.warns(InputWarning, match="'b': People's transcripts are mixed"):
        SpeechFeatures(["lexical"]).fit(read_corpus(tmp_path))


@pytest.fixture(scope="module")
def reading(shared_data):
    """Four sentences of a fluent speaker, and their prompts."""
    try:
        whisper_checkpoint(WHISPER)
    except InputError as error:
        pytest.skip(str(error))
    prompts = pd.read_csv(shared_data / "speech" / "utterances.csv", dtype={"speaker": str})
    samples = soundfile.read(shared_data / "speech" / "0157.flac", dtype="float32")[0]
    return samples, prompts[prompts["speaker"] == "0157"]


@pytest.mark.slow
def test_whisper_writes_each_speakers_turns_and_nothing_for_noise(reading, tmp_path, capsys):
    (samples, prompts), folder, out = reading, tmp_path / "in", tmp_path / "out"
    write_noise(folder / "noise.wav", 3)
    soundfile.write(folder / "silence.wav", np.zeros(RATE), RATE)
    soundfile.write(folder / "two.flac", samples, RATE)
    turns = prompts.assign(
        speaker=["PAR", "INV"] * 2, begin=prompts["start_ms"], end=prompts["end_ms"]
    )
    turns[["speaker", "begin", "end"]].to_csv(folder / "two.csv")
    assert transcribe(folder, out, "--asr-model", WHISPER) == 0
    assert re.search("('noise'|'silence'|, ){3}: No speech was heard", capsys.readouterr().err)

    class Turns(SpeechSource):
        name = "turns"

        def measure(self, recording):
            found.extend(recording.turns)
            return {"turns": len(recording.turns)}

    found = []
    X = SpeechFeatures([Turns(), "confidence"]).fit_transform(read_corpus(out))
    assert [turn.by_participant for turn in found] == [True, False, True, False]
    for turn, prompt in zip(found, prompts.itertuples(), strict=True):
        script = set(prompt.text.lower().split())
        assert len(script & set(turn.words)) >= 0.6 * len(script)
        assert prompt.start_ms <= turn.span[0] < turn.span[1] <= prompt.end_ms
    assert -1 < X["confidence"]["log_probability_mean"]["two"] < 0


@pytest.mark.slow
def test_adress_transcribes_a_folder_and_predict_repeats_it(reading, shared_data, tmp_path, capsys):
    """PyTorch and TensorFlow share this process."""
    (tmp_path / "in").mkdir()
    paths = sorted(shared_data.glob("speech/*.flac"))[:9]
    for path in paths:
        soundfile.write(tmp_path / "in" / path.name, *soundfile.read(path, frames=2 * RATE))
    labels = pd.DataFrame({"id": [path.stem for path in paths], "mmse": range(20, 29)})
    labels.assign(split=["train"] * 8 + ["test"]).to_csv(tmp_path / "labels.csv", index=False)
    flags = f"--labels {tmp_path}/labels.csv --sources lexical confidence --language en --epochs 2"
    flags += f" --transcribe --asr-model {WHISPER} --audio-model {WHISPER} --no-latency --members 1"
    run, new = tmp_path / "a" / "run", tmp_path / "b" / "new"
    assert main(["adress", "--data", str(tmp_path / "in"), "--out", str(run), *flags.split()]) == 0
    assert str(tmp_path / "a" / "transcripts") in capsys.readouterr().out
    last = tmp_path / "in" / paths[-1].name
    assert main(["predict", "--model", str(run), "--data", str(last), "--out", str(new)]) == 0
    then, now = (pd.read_csv(folder / "predictions.csv").iloc[0] for folder in (run, new))
    assert now["mean"] == pytest.approx(then["mean"], abs=1e-3)
    assert now.filter(like="sigma_").count() == 3
    assert len(list(tmp_path.glob("b/transcripts/*.cha"))) == 1
