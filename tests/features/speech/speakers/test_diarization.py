import itertools
import subprocess
import warnings
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
import soundfile

from configs.errors import InputError
from features.speech.speakers import detector, diarization, encoder
from features.speech.speakers.clustering import FAIR
from features.speech.speakers.diarization import find_voices
from features.speech.speakers.participant import choose_participants
from features.speech.speakers.resegmentation import best_totals
from features.speech.speakers.voices import Voices, turns_of
from features.speech.transcripts.segmentation import read_segmentation
from features.speech.transcripts.turns import Turn

RATE = 16_000
TURNS = {"first": [(0.5, 3), (7, 10)], "second": [(3.5, 6), (9, 12)]}  # they overlap from 9 to 10 s


def hummed(spans, pitch, seconds=13):
    time = np.arange(seconds * RATE) / RATE
    is_on = np.any([(start <= time) & (time < end) for start, end in spans], axis=0)
    return 0.2 * is_on * np.sin(2 * np.pi * pitch * time) * (1 + 0.3 * np.sin(25 * time))


def found_in(folder, *channels, marks=()):
    noise = np.random.default_rng(0).normal(0, 3e-4, np.shape(channels))
    soundfile.write(folder / "a.wav", np.transpose(channels + noise), RATE)
    return find_voices(folder / "a.wav", marks=marks)


def speaking(turns, frames):
    speakers = list(dict.fromkeys(turn.speaker for turn in turns))
    found = np.zeros((len(speakers), frames), bool)
    for turn in turns:
        found[speakers.index(turn.speaker), turn.span[0] // 10 : turn.span[1] // 10] = True
    return found


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr(diarization, "is_installed", lambda: False)


@pytest.mark.parametrize(
    ("mixing", "channels"),
    [
        ([[1, 0], [0, 1]], [0, 1]),
        ([[0.02, 0.1], [1, 0.2]], [1, 0]),  # lapel microphones of unequal gain
        ([[1, 1], [0, 1]], [0, 1]),  # a call that has one side on both channels
        ([[1, 0], [1, 0], [0, 0], [0, 1]], [0, 3]),  # several tracks, and a dead one
    ],
)
def test_channels_tell_people_apart_and_show_their_overlap(tmp_path, no_extra, mixing, channels):
    people = [hummed(TURNS["first"], 130), hummed(TURNS["second"], 230)]
    voices = found_in(tmp_path, *np.dot(mixing, people))
    assert voices.channels == dict(zip(TURNS, channels, strict=True))
    for name, spans in TURNS.items():
        found = [turn.span for turn in voices.turns if turn.speaker == name]
        np.testing.assert_allclose(np.divide(found, 1000), spans, atol=0.25)
    assert Voices.from_arrays(voices.to_arrays()) == voices


@pytest.mark.parametrize("right", [1, 0.1, 0, -1])
def test_the_same_sound_on_two_channels_is_not_two_people(tmp_path, no_extra, right):
    both = hummed(TURNS["first"], 130) + hummed(TURNS["second"], 230)
    assert not found_in(tmp_path, both, right * both).turns


@pytest.mark.parametrize(("side", "expected"), [("right", "all"), ("left", "")])
def test_a_side_can_be_named_though_the_other_person_is_silent(tmp_path, no_extra, side, expected):
    alone = hummed(TURNS["first"], 130)
    choices, _ = choose_participants({"a": found_in(tmp_path, 0.1 * alone, alone)}, {"a": side}, {})
    assert choices["a"].speaker == expected


def test_without_the_extra_a_long_unmarked_recording_gets_the_three_cures(tmp_path, no_extra):
    assert not found_in(tmp_path, hummed([(0, 30)], 130, 30)).turns
    with pytest.raises(InputError, match=r"a\.wav.*\[pretrained\].*segmentation.*--speaker all"):
        found_in(tmp_path, hummed([(0, 31)], 130, 31))


def test_a_turn_goes_on_through_a_pause_but_not_through_anothers_speech():
    frames = np.array(
        list("a" * 100 + " " * 60 + "a" * 100 + "?" * 30 + "a" * 50 + " " * 10 + "b" * 50)
    )
    turns = turns_of({each: frames == each for each in "ab"}, frames != " ")
    assert turns == (Turn("a", (0, 2600)), Turn("a", (2900, 3450)), Turn("b", (3450, 4000)))


def test_best_totals_are_those_of_trying_every_path():
    rng = np.random.default_rng(0)
    scores, costs, expected = (
        rng.normal(size=(5, 3)),
        rng.uniform(0, 2, 5),
        np.full((5, 3), -np.inf),
    )
    for path in itertools.product(range(3), repeat=5):
        total = scores[range(5), path].sum() - costs[1:][np.diff(path) != 0].sum()
        expected[range(5), path] = np.maximum(expected[range(5), path], total)
    np.testing.assert_allclose(best_totals(scores, costs), expected)


def test_weights_that_cannot_be_fetched_get_the_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(encoder, "find_spec", lambda name: None)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: None)
    (tmp_path / "deepsplit").mkdir()
    (tmp_path / "deepsplit" / f"resemblyzer-{encoder.VERSION}.pt").write_bytes(b"cut short")
    with pytest.raises(InputError, match="pip install --no-deps resemblyzer"):
        encoder._weights()


@pytest.fixture(scope="module")
def sentences(shared_data):
    pytest.importorskip("torch")
    times = pd.read_csv(shared_data / "speech" / "utterances.csv", dtype={"speaker": str})

    def of(speaker):
        samples, _ = soundfile.read(shared_data / "speech" / f"{speaker}.flac", dtype="float32")
        spans = times.loc[times["speaker"] == speaker, ["start_ms", "end_ms"]].to_numpy()
        return [samples[start:end] for start, end in spans * RATE // 1000]

    return of


@pytest.mark.slow
class TestWithTheModels:
    def test_the_detector_agrees_with_its_makers_program(self, sentences, monkeypatch):
        import torch

        monkeypatch.setattr(detector, "_STEPS_AT_ONCE", 40)
        samples = sentences("0120")[0]
        path = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
        with warnings.catch_warnings(action="ignore"), torch.inference_mode():
            expected = torch.jit.load(path).audio_forward(torch.from_numpy(samples)[None], RATE)[0]
        found = detector.speech_probability(samples)
        np.testing.assert_allclose(found[::16], expected[::5][: len(found[::16])], atol=1e-4)

    def test_the_spectrum_is_the_one_that_other_libraries_give(self, sentences):
        from scipy.signal import stft
        from transformers.audio_utils import mel_filter_bank

        samples = sentences("0120")[0]
        _, _, spectra = stft(samples, nperseg=400, noverlap=240, padded=False)
        expected = (
            mel_filter_bank(201, 40, 0, 8000, RATE, "slaney", "slaney").T
            @ np.abs(200 * spectra) ** 2
        ).T
        found = encoder.mel_power(samples)
        np.testing.assert_allclose(found, expected[: len(found)], rtol=1e-3, atol=1e-7)

    @pytest.mark.parametrize("speakers", [("0120", "0461"), ("0120", "0461", "0036")])
    def test_two_or_three_voices_are_told_apart_at_any_gain(self, tmp_path, sentences, speakers):
        said = [each for turn in zip(*map(sentences, speakers), strict=False) for each in turn]
        whose = np.repeat(np.arange(len(said)) % len(speakers), list(map(len, said)))[::160]
        voices = found_in(tmp_path, np.concatenate(said) * 0.1 * len(speakers))
        found = speaking(voices.turns, len(whose))
        assert list(voices.seconds) == ["first", "second", "third"][: len(speakers)]
        assert all(np.mean(whose[own] == n) > 0.95 for n, own in enumerate(found))

    def test_a_real_call_is_split_as_its_reference_is(self, tmp_path, sentences, shared_data):
        call = shared_data / "conversations" / "SNG0480.flac"
        samples, rate = soundfile.read(call)
        soundfile.write(tmp_path / "a.wav", samples.mean(axis=1), rate)
        truth = speaking(read_segmentation(call.with_suffix(".rttm")), 100 * len(samples) // rate)
        truth &= truth.sum(axis=0) == 1
        for path in (tmp_path / "a.wav", call):
            voices = find_voices(path)
            shared = truth.astype(int) @ speaking(voices.turns, truth.shape[1]).T
            assert shared.trace() > max(0.97 * shared.sum(), 0.85 * truth.sum())
            assert bool(voices.channels) == (path == call)

    def test_a_monologue_a_vowel_and_silence_are_left_whole(self, tmp_path, sentences, shared_data):
        assert found_in(tmp_path, np.concatenate(sentences("0157"))).evidence < FAIR
        assert not find_voices(min((shared_data / "vowels" / "audio").iterdir())).turns
        assert not found_in(tmp_path, np.zeros(RATE)).turns

    def test_channels_serve_for_sounds_that_the_detector_takes_for_no_speech(self, tmp_path):
        voices = found_in(tmp_path, hummed(TURNS["first"], 130), hummed(TURNS["second"], 230))
        assert voices.seconds == pytest.approx({"first": 5.5, "second": 5.5}, abs=0.7)

    def test_a_spouse_on_the_participants_channel_is_a_third_voice(self, tmp_path, sentences):
        couple, host = np.concatenate(sentences("0120") + sentences("0461")), sentences("0036")[0]
        voices = found_in(tmp_path, np.r_[host, 0 * couple], np.r_[0 * host, couple])
        assert voices.channels == {"first": 0, "second": 1, "third": 1}

    def test_marked_turns_are_kept_and_their_prints_know_a_voice_again(self, tmp_path, sentences):
        own, other = sentences("0120"), sentences("0157")
        said = [np.concatenate(each) for each in (own[:2], other[:2], own[2:])]
        edges = np.cumsum([0, *map(len, said)]) * 1000 // RATE
        marks = tuple(map(Turn, "ABC", itertools.pairwise(edges.tolist())))
        voices = found_in(tmp_path, np.concatenate(said), marks=marks)
        assert voices.turns == marks
        assert (
            voices.prints["A"] @ voices.prints["C"] > 0.92 > voices.prints["A"] @ voices.prints["B"]
        )
