"""A tiny Whisper of random weights, whose decoder is nudged to say what a test wants."""

import json
import shutil

import numpy as np
import pytest

from configs.errors import InputError
from features.speech.pretrained import recogniser, windows
from features.speech.pretrained.alignment import Word
from features.speech.pretrained.audio_encoder import audio_encoder
from features.speech.pretrained.recogniser import Heard, Recogniser
from features.speech.pretrained.writing import chat_text

pytestmark = pytest.mark.slow

NAMES = ["endoftext", "startoftranscript", "hi", "no", "transcribe", "startofprev", "nospeech"]
IDS = {name: 256 + number for number, name in enumerate([*NAMES, "notimestamps"])}
END = IDS["endoftext"]
ROOM = 260


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torch").manual_seed(0)
    from tokenizers.pre_tokenizers import ByteLevel

    folder = tmp_path_factory.mktemp("whisper")
    vocabulary = {byte: number for number, byte in enumerate(sorted(ByteLevel.alphabet()))}
    vocabulary |= {f"<|{name}|>": number for name, number in IDS.items()}
    transformers.WhisperTokenizer(vocabulary, []).save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    config = transformers.WhisperConfig(
        vocab_size=len(vocabulary),
        d_model=8,
        max_target_positions=ROOM,
        pad_token_id=END,
        **{f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in sizes.items()},
    )
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    settings = {
        "is_multilingual": True,
        "lang_to_id": {"<|hi|>": IDS["hi"], "<|no|>": IDS["no"]},
        "task_to_id": {"transcribe": IDS["transcribe"]},
        "decoder_start_token_id": IDS["startoftranscript"],
        "no_timestamps_token_id": IDS["notimestamps"],
        "begin_suppress_tokens": [END],
    }
    (folder / "generation_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture
def hear(folder, monkeypatch):
    """`script` gives the text of a window from its seconds. `eager` favours ending at once."""
    monkeypatch.setattr(windows, "sounds_like_speech", lambda *_: True)
    monkeypatch.setattr(recogniser, "split_at_speech", lambda *_: [])
    whisper, search = Recogniser(str(folder)), recogniser.beam_search

    def hear(seconds, script, version, eager=-30):
        def nudged(next_logits, end, limit):
            heard = lengths.pop(0)
            tokens = [*whisper._tokenizer.encode(script(heard), add_special_tokens=False), END]

            def logits(going):
                found, step = next_logits(going), len(going[0].tokens)
                found[:, END] += -30 if step else eager
                found[:, tokens[min(step, len(tokens) - 1)]] += 60
                return found

            return search(logits, end, limit)

        lengths, batches = [], whisper._encoder.batches

        def noted(samples, found, pooling):
            lengths.extend(len(frames) / 100 for frames in found.frames)
            return batches(samples, found, pooling)

        with monkeypatch.context() as patch:
            patch.setattr(recogniser, "beam_search", nudged)
            patch.setattr(whisper._encoder, "batches", noted)
            samples = np.random.default_rng(0).normal(0, 0.1, seconds * windows.RATE).astype("f4")
            return whisper.transcribe(samples, language="hi", version=version)["PAR"].words

    hear.whisper = whisper
    return hear


def syllables(seconds):
    """Four a second, of four tokens each."""
    return "".join(f" {chr(0x915 + n * n % 37)}" for n in range(round(4 * seconds)))


@pytest.mark.parametrize(("seconds", "version", "words"), [(15, 1, 55), (15, 2, 60), (20, 2, 80)])
def test_dense_speech_is_heard_to_its_end(hear, seconds, version, words):
    """Twenty seconds are more than the decoder has room for. Version 1 stops at 220 tokens."""
    found = hear(seconds, syllables, version)
    assert len(found) == pytest.approx(words, abs=1)
    assert not any("\ufffd" in word.text for word in found)


def test_a_window_does_not_begin_with_a_suppressed_token(hear):
    assert [word.text for word in hear(2, lambda _: " ja", 2, eager=120)] == [" ja"]
    assert not hear(2, lambda _: " ja", 1, eager=120)


def test_languages_have_our_codes(hear):
    chances = hear.whisper.language_chances(np.sin(np.arange(32_000, dtype="f4")))
    assert set(chances) == {"hi", "nb"} and sum(chances.values()) == pytest.approx(1)


def test_a_lacking_decoder_matters_only_to_the_recogniser(folder, tmp_path):
    from safetensors.numpy import load_file, save_file

    copy = shutil.copytree(folder, tmp_path / "copy")
    weights = load_file(folder / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "decoder.layers" not in k}, copy / "model.safetensors"
    )
    assert audio_encoder(str(copy)).is_whisper
    with pytest.raises(InputError, match=r"lacks \d+ of its weights, such as model\.decoder"):
        Recogniser(str(copy))


def test_a_danda_ends_a_sentence():
    words = [Word(text, 500 * n, 500 * n + 500) for n, text in enumerate([" हम", " गए।", " वह"])]
    text = chat_text({"PAR": Heard("hi", words)}, "whisper", "a", [])
    assert "*PAR:\tहम गए . \x150_1000\x15\n" in text and text.count("*PAR") == 2
