import json

import numpy as np
import pandas as pd
import pytest

from configs.errors import InputError
from features.pretrained.text_encoder import TextEncoder
from features.speech.transformer import SpeechFeatures

pytestmark = pytest.mark.slow

TEXTS = ["the dog ran home", "cat", "the cat ran"]
POOLS = {
    "cls": lambda x: x[0],
    "max": lambda x: x.max(axis=0),
    "mean": lambda x: x.mean(axis=0),
    "mean_sqrt_len_tokens": lambda x: x.sum(axis=0) / len(x) ** 0.5,
    "weightedmean": lambda x: np.average(x, axis=0, weights=np.arange(len(x)) + 1),
    "lasttoken": lambda x: x[-1],
}
PROMPT = {"prompts": {"query": "ask the ", "other": "dog "}, "default_prompt_name": "query"}


def publish(folder, file, content):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(json.dumps(content))


def states(folder, prompt=""):
    """Of each text alone, with no padding."""
    from transformers import AutoModel, AutoTokenizer

    network, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    inputs = (tokenizer(prompt + text, return_tensors="pt") for text in TEXTS)
    return [network(**each)[0][0].detach().numpy() for each in inputs]


def assert_encodes(folder, expected, *options):
    encoder = TextEncoder(str(folder), *options)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)
    np.testing.assert_allclose(encoder.layers(TEXTS)[-1], np.mean(expected, axis=0), atol=1e-5)


@pytest.mark.parametrize(
    ("config", "modes"),
    [
        ({}, ["mean"]),
        ({"pooling_mode": list(POOLS)[::-1]}, list(POOLS)[::-1]),
        ({"pooling_mode_lasttoken": True, "pooling_mode_max_tokens": True}, ["max", "lasttoken"]),
    ],
)
def test_every_pooling_mode(bert, config, modes):
    publish(bert, "1_Pooling/config.json", config)
    assert_encodes(bert, [np.hstack([POOLS[mode](x) for mode in modes]) for x in states(bert)])


@pytest.mark.parametrize(("is_pooled", "skipped"), [(True, 0), (False, 3)])
def test_the_default_prompt_comes_first(bert, is_pooled, skipped):
    publish(bert, "config_sentence_transformers.json", PROMPT)
    publish(bert, "1_Pooling/config.json", {"pooling_mode": "mean", "include_prompt": is_pooled})
    assert_encodes(bert, [x[skipped:].mean(axis=0) for x in states(bert, "ask the ")])


def test_dense_layers_and_normalisation_follow_and_an_unknown_module_is_refused(bert):
    from safetensors.numpy import save_file

    kinds = ["Router", "Pooling", "Dense", "Normalize"]
    modules = [{"type": f"st.{kind}", "path": f"{n}_{kind}"} for n, kind in enumerate(kinds)]
    publish(bert, "modules.json", modules)
    with pytest.raises(InputError, match="a module 'Router'"):
        TextEncoder(str(bert))
    publish(bert, "modules.json", modules[1:])
    publish(bert, "2_Dense/config.json", {"in_features": 8, "out_features": 3, "bias": False})
    weight = np.random.default_rng(0).normal(size=(3, 8)).astype("f4")
    save_file({"linear.weight": weight}, bert / "2_Dense/model.safetensors")
    dense = np.tanh([weight @ x.mean(axis=0) for x in states(bert)])
    assert_encodes(bert, dense / np.linalg.norm(dense, axis=1, keepdims=True))


def test_an_embedding_is_cut_to_its_published_width(bert):
    publish(bert, "config_sentence_transformers.json", {"truncate_dim": 3})
    assert_encodes(bert, [x.mean(axis=0)[:3] for x in states(bert)])


def test_a_model_of_format_2_keeps_the_plain_mean(bert):
    publish(bert, "config_sentence_transformers.json", PROMPT)
    publish(bert, "1_Pooling/config.json", {"pooling_mode_max_tokens": True})
    assert_encodes(bert, [x.mean(axis=0) for x in states(bert)], False)


@pytest.fixture
def corpus(tmp_path):
    for number, text in enumerate(TEXTS):
        (tmp_path / f"{number}.txt").write_text(text)
    return pd.DataFrame({"transcript": sorted(tmp_path.glob("*.txt"))})


def test_saved_features_keep_their_revision_and_no_word(bert, corpus, tmp_path):
    features = SpeechFeatures(["text_embedding"], text_model=bert, cache=tmp_path / "cache")
    found = features.fit_transform(corpus)["text_embedding"]
    features.save(tmp_path / "model")
    loaded = SpeechFeatures.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.transform(corpus)["text_embedding"], found)
    assert loaded.sources_["text_embedding"].source.model.startswith(f"{bert}@")
    kept = [path for name in ("cache", "model") for path in (tmp_path / name).rglob("*.*")]
    assert len(kept) > 3 and not any(b"ran home" in path.read_bytes() for path in kept)


@pytest.mark.parametrize(
    ("listed", "is_known"), [("en", False), ("[por, no]", True), ("multilingual", True)]
)
def test_a_text_models_languages_are_its_cards(bert, corpus, listed, is_known):
    (bert / "README.md").write_text(f"---\nlanguage: {listed}\n---\n")
    features = SpeechFeatures(["text_embedding"], text_model=bert, language="nb")
    if is_known:
        assert len(features.fit_transform(corpus)["text_embedding"]) == 3
    else:
        with pytest.raises(InputError, match="does not know the language 'nb'"):
            features.fit(corpus)
