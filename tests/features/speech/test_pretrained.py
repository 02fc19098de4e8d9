"""Windows, word times and embeddings. Tests that need whisper-tiny skip if it cannot be fetched"""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.ndimage import median_filter
from scipy.stats import zscore

from configs.errors import InputError
from features.pretrained import hub
from features.speech.audio.reading import read_sound
from features.speech.corpora.table import read_corpus
from features.speech.language import LanguageChoice
from features.speech.pretrained import recogniser
from features.speech.pretrained.alignment import (
    Word,
    around_silences,
    longest_unheard,
    token_starts,
    within_turns,
)
from features.speech.pretrained.recogniser import Heard
from features.speech.pretrained.windows import HOP, RATE, find_windows, split_at_speech
from features.speech.pretrained.writing import chat_text
from features.speech.sources.audio_embedding import AudioEmbedding
from features.speech.transcripts.reading import read_transcript
from features.speech.transcripts.turns import Turn
from features.speech.transformer import SpeechFeatures

WHISPER = "openai/whisper-tiny"
FLUENT = "0157"  # of the read speech, whose prompts are known
pytestmark = pytest.mark.filterwarnings("ignore::configs.errors.InputWarning")


@pytest.fixture(scope="module")
def whisper():
    try:
        return recogniser.whisper_checkpoint(WHISPER)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def reading(shared_data):
    prompts = pd.read_csv(shared_data / "speech" / "utterances.csv", dtype={"speaker": str})
    samples = soundfile.read(shared_data / "speech" / f"{FLUENT}.flac", dtype="float32")[0]
    return samples, prompts[prompts["speaker"] == FLUENT]


def not_speech():
    rng, time = np.random.default_rng(0), np.arange(6 * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(130 + 4 * np.sin(30 * time)) / RATE
    return {
        "noise": rng.normal(0, 0.003, len(time)),
        "bursts": rng.normal(0, 0.1, len(time)) * np.sin(12 * time).clip(0),
        "vowel": sum(0.2 * np.sin(k * phase) / k for k in range(1, 12)) * (time > 1),
        "silence": np.zeros(len(time)),
    }


def test_the_best_path_is_that_of_trying_every_one():
    weights = np.random.default_rng(0).random((1, 4, 30)).cumsum(-1) % 1
    gains = median_filter(zscore(weights, axis=1), (1, 1, 7))[0]

    def total(starts):  # a token may share its first state with the one before
        spans = itertools.pairwise([*starts, 30])
        return sum(
            gains[row, start:end].sum()
            + (max(gains[row, end], 0 if end > start else -9) if row < 3 else 0)
            for row, (start, end) in enumerate(spans)
        )

    every = ((0, *rest) for rest in itertools.combinations_with_replacement(range(30), 3))
    assert total(token_starts(weights)) == pytest.approx(max(map(total, every)))


def test_a_silence_goes_between_the_nearest_words():
    words = [Word("a", 0, 900), Word("b", 900, 2500), Word("c", 2500, 4000)]
    moved = around_silences(words, np.array([[0, 300], [1400, 2400], [3000, 4000]]))
    assert [word[1:] for word in moved] == [(300, 900), (900, 1400), (2400, 3000)]


def test_windows_hold_all_the_speech_and_none_of_a_long_noise(reading):
    samples, noise = reading[0][: len(reading[0]) // HOP * HOP], not_speech()["noise"].astype("f4")
    windows = find_windows(np.concatenate([samples, samples, noise / 9, noise / 9, samples]))
    frames, gap = np.concatenate(windows.frames), 2 * len(samples) // HOP
    assert len(windows.frames) == 2
    assert max(map(len, windows.frames)) <= 3000
    assert not np.any((frames > gap + 100) & (frames < gap + 1100))
    loud = np.flatnonzero(np.abs(samples).reshape(-1, HOP).max(axis=1) > 0.05)
    assert np.isin([loud, loud + gap // 2, loud + gap + 1200], frames).all()


def test_a_window_is_split_where_the_decoder_skipped_speech(reading):
    samples = reading[0]
    looked = np.eye(600)[[20, 40, 70, 590]][None]  # the closing token's glance does not count
    assert longest_unheard(looked).tolist() == [70, 600]
    frames = np.arange(1200)
    first, second = split_at_speech(samples, frames, 140, 1200)
    assert 140 <= len(first) < 290 and np.array_equal(np.r_[first, second], frames)
    assert not split_at_speech(samples, frames, 140, 400)
    noise = np.random.default_rng(0).normal(0, 0.1, len(samples))
    assert not split_at_speech(noise, frames, 140, 1200)


def test_real_held_vowels_are_not_taken_for_speech(shared_data):
    for path in sorted(shared_data.glob("vowels/audio/*.flac"))[::16]:
        assert not find_windows(read_sound(path, RATE).samples).has_speech


def test_the_layer_that_tells_the_target_gets_the_weight():
    rng = np.random.default_rng(0)
    layers = rng.normal(size=(60, 3, 10))
    signal = layers[:, 1].sum(axis=1)
    for y in (signal, np.where(signal > 0, "high", "low")):
        source = AudioEmbedding()
        table = source.fit_transform([*layers, None], np.append(y, y[0]), np.arange(61))
        assert source.weights_[1] > 0.95
        assert np.corrcoef(table[:60].sum(axis=1), signal)[0, 1] > 0.99
        assert table.iloc[60].isna().all()


@pytest.mark.slow
def test_the_embedding_is_the_encoders_real_frames_pooled(whisper, tmp_path):
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    samples = not_speech()["vowel"][RATE + HOP : 3 * RATE + HOP].astype("f4")
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    source = AudioEmbedding(WHISPER)
    features = SpeechFeatures([source]).fit(read_corpus(tmp_path))
    found = features.transform(read_corpus(tmp_path))["audio_embedding"].iloc[0]
    inputs = WhisperFeatureExtractor()(samples, sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        states = WhisperModel.from_pretrained(whisper.folder).encoder(**inputs)[0][0, :100].numpy()
    scale = features.sources_["audio_embedding"].source.scales_[-1]
    np.testing.assert_allclose(found * scale, np.r_[states.mean(0), states.std(0)], atol=1e-3)


@pytest.mark.slow
def test_a_wrong_model_is_refused_before_any_work(whisper, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", not_speech()["vowel"], RATE)
    corpus = read_corpus(tmp_path)
    for name in ("english", "bert"):
        shutil.copytree(whisper.folder, tmp_path / name, ignore=shutil.ignore_patterns("model.*"))
        (tmp_path / name / "model.safetensors").touch()
    settings = whisper.settings("generation_config.json") | {"is_multilingual": False}
    (tmp_path / "english" / "generation_config.json").write_text(json.dumps(settings))
    (tmp_path / "bert" / "config.json").write_text('{"model_type": "bert"}')
    monkeypatch.setattr(hub.Checkpoint, "load", None)
    for options, message in (
        ({"asr_model": tmp_path / "bert"}, "Give --asr-model a Whisper"),
        ({"asr_model": WHISPER, "audio_model": tmp_path / "bert"}, "no speech encoder"),
        ({"asr_model": WHISPER, "text_model": WHISPER}, "no text encoder"),
        ({"asr_model": tmp_path / "english", "language": "pt"}, "does not know the language 'pt'"),
        ({"asr_model": "no such/model/"}, "could not be fetched"),
        ({"asr_model": tmp_path}, "holds no model"),
    ):
        with pytest.raises(InputError, match=message):
            SpeechFeatures(transcribe=True, **options).fit(corpus)


@pytest.mark.slow
def test_each_speakers_words_stay_in_their_own_turns(whisper, reading, tmp_path):
    samples, prompts = reading
    spans = list(zip(prompts["start_ms"], prompts["end_ms"], strict=True))
    turns = [Turn(who, span) for who, span in zip(["PAR", "INV"] * 2, spans, strict=True)]
    heard = recogniser.recogniser(WHISPER).transcribe(samples, turns)
    (tmp_path / "a.cha").write_text(chat_text(heard, "whisper", "a", [], turns), encoding="utf-8")
    found = read_transcript(tmp_path / "a.cha", LanguageChoice(usual="pt"))
    assert found.language == "en"
    for utterance, turn, text in zip(found.utterances, turns, prompts["text"], strict=True):
        assert (utterance.speaker, utterance.words[-1]) == (turn.speaker, text.lower().split()[-1])
        assert turn.span[0] <= utterance.span[0] < utterance.span[1] <= turn.span[1]


def test_a_last_word_that_is_timed_late_stays_in_its_turn():
    words = [Word(" we", 0, 5100), Word(" went.", 5100, 5300), Word(" Then", 5300, 8000)]
    turns = [(0, 2000), (5000, 8000)]
    placed = within_turns(words, turns, np.empty((0, 2), int))
    assert [word[1:] for word in placed] == [(0, 2000), (2000, 2000), (5300, 8000)]


def test_a_turn_with_no_words_is_still_written():
    turns = [Turn("INV", (0, 900)), Turn("PAR", (900, 2000))]
    heard = {"PAR": Heard("en", [Word(" Yes.", 1000, 1500)]), "INV": Heard("en")}
    tiers = [line for line in chat_text(heard, "w", "a", [], turns).split("\n") if line[:1] == "*"]
    assert tiers == ["*INV:\twww . \x150_900\x15", "*PAR:\tYes . \x151000_1500\x15"]
