import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from configs.errors import InputError, InputWarning
from features.layout import Column, SourceLayout
from features.speech.baselines import Silence
from features.speech.corpora.table import read_corpus
from features.speech.source import SpeechSource
from features.speech.sources.vocabulary import Vocabulary
from features.speech.transformer import SpeechFeatures
from models.encoding import fit_encoder
from models.trust.detectors import fit_detector

TIMED = "*INV:\tgo . \x150_1000\x15\n*PAR:\t&-um yes . \x151000_2000\x15\n"
THINGS = ["kite", "garden", "ladder", "bucket", "window", "kettle"]


class Laughter(SpeechSource):
    name = "laughter"

    def measure(self, recording):
        return {"laughs": recording.words.count("haha")}


def corpus_of(folder, texts, suffix="txt", **columns):
    for number, text in enumerate(texts):
        (folder / f"r{number}.{suffix}").write_text(text, encoding="utf-8")
    paths = {f"r{number}": folder / f"r{number}.{suffix}" for number in range(len(texts))}
    return pd.DataFrame({"transcript": paths}).assign(**columns)


@pytest.fixture
def stories(tmp_path):
    """Speaker n names the first n % 6 + 1 things, and a place that nobody else does."""
    texts = [
        f"I see the {' and the '.join(THINGS[: n % 6 + 1])}. {'haha ' * (n % 3)}zanzibar{'q' * n}."
        for n in range(18)
    ]
    return corpus_of(tmp_path, texts, age=np.arange(60, 78), sex=["female", "male"] * 9)


@pytest.fixture
def voices(tmp_path):
    """Two recordings that differ only while the interviewer speaks, and a lone transcript."""
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (3, 16_000))
    for name, interviewer in zip("ab", noise, strict=False):
        samples = np.concatenate([interviewer, noise[2], np.zeros(32_000)])
        soundfile.write(tmp_path / f"{name}.wav", samples, 16_000)
    for name in "abc":
        (tmp_path / f"{name}.cha").write_text(TIMED)
    return read_corpus(tmp_path)


@pytest.mark.parametrize(("voice", "alike"), [("all", False), ("participant", True)])
def test_the_interviewer_is_heard_only_if_asked_for(voices, voice, alike):
    acoustic = SpeechFeatures(["acoustic"], voice=voice).fit_transform(voices)["acoustic"]
    assert acoustic.loc["a"].equals(acoustic.loc["b"]) == alike
    assert acoustic.notna().any(axis="columns").tolist() == [True, True, False]


def test_rates_take_the_audios_length_or_else_the_last_time_mark(voices):
    rates = SpeechFeatures(["disfluency"], voice="all").fit_transform(voices)["disfluency"]
    assert rates["fillers"].tolist() == [2.5, 2.5, 5]


def test_with_no_time_marks_disfluency_is_counted_by_the_word(voices, tmp_path):
    untimed = corpus_of(tmp_path, ["um we went to, uh, the shop"])
    by_word = SpeechFeatures(["disfluency"]).fit_transform(untimed)["disfluency"]
    assert by_word["fillers"].tolist() == [40]  # two in five words
    assert "words" not in by_word
    timed = SpeechFeatures(["disfluency"], voice="all").fit(
        voices
    )  # a word takes them four seconds
    assert timed.transform(untimed)["disfluency"]["fillers"].tolist() == [1]
    published = SpeechFeatures(["disfluency"], preset="paper").fit(voices)
    assert published.transform(untimed)["disfluency"].isna().all(axis=None)


def test_the_default_sources_follow_from_the_recordings(voices, stories):
    def chosen(corpus, **options):
        return list(SpeechFeatures(**options).fit(corpus).sources_)

    assert chosen(stories) == ["disfluency", "lexical", "vocabulary"]
    assert chosen(stories, sources=["default", "covariates"])[-2:] == ["vocabulary", "covariates"]
    assert chosen(voices[:2]) == ["disfluency", "acoustic", "timing", "lexical"]
    assert chosen(voices[:2], preset="paper") == ["interventions", "disfluency", "acoustic"]
    assert chosen(voices[["audio"]][:2], preset="paper") == ["acoustic", "timing"]


def test_vocabulary_is_scikit_learns_tf_idf(stories):
    found = SpeechFeatures(["vocabulary"]).fit_transform(stories)["vocabulary"]
    reference = TfidfVectorizer(min_df=5, sublinear_tf=True, token_pattern=r"\w+")
    expected = reference.fit_transform([path.read_text() for path in stories["transcript"]])
    names = [f"word_{word}" for word in reference.get_feature_names_out()]
    assert sorted(found) == names
    np.testing.assert_allclose(found[names], expected.toarray())


def test_new_texts_drawn_like_the_training_ones_have_no_novel_vocabulary():
    rng, weights = np.random.default_rng(0), 1 / np.arange(1, 1001)
    draws = rng.choice(1000, (260, 150), p=weights / weights.sum())
    texts, source = [Counter(map(str, words)) for words in draws], Vocabulary()
    old = source.fit_transform(texts[:60], None, np.arange(60)).to_numpy("float32")
    new = source.transform(texts[60:]).to_numpy("float32")
    layout = SourceLayout(name="words", columns=[Column(name=word) for word in source.idf_])
    encoder = fit_encoder(layout, old)[0]
    detector, own = fit_detector(layout, encoder, old, np.arange(60), np.arange(60), 0)
    scores = detector(new, encoder.expand(new), None)[0]
    assert np.median((scores > own).mean(axis=1)) == pytest.approx(0.5, abs=0.15)


def test_a_word_needs_five_participants_and_not_five_recordings(stories, tmp_path):
    stories["participant"] = [f"p{n % 6}" for n in range(18)]  # so "garden" has five, "ladder" four
    features = SpeechFeatures().fit(stories)
    features.save(tmp_path / "model")
    for kept in ((tmp_path / "model" / "speech.json").read_bytes(), pickle.dumps(features)):
        assert b"garden" in kept
        assert b"ladder" not in kept
        assert b"zanzibar" not in kept


def test_a_training_text_does_not_count_towards_its_own_norm(stories):
    own = SpeechFeatures(["lexical"]).fit_transform(stories)["lexical"]
    for name in ("r0", "r4", "r5"):
        others = SpeechFeatures(["lexical"]).fit(stories.drop(name))
        new = others.transform(stories.loc[[name]])["lexical"]
        pd.testing.assert_frame_equal(new, own.loc[[name]])
    assert own["usual_content_coverage"]["r0"] < own["usual_content_coverage"]["r3"]


def test_lexical_measures_of_a_known_text(tmp_path):
    corpus = corpus_of(tmp_path, ["The cat saw the cat. The the dog ran."])
    row = SpeechFeatures(["lexical"]).fit_transform(corpus)["lexical"].iloc[0]
    expected = {
        "word_count": 9,
        "type_token_ratio": 5 / 9,
        "utterance_length_mean": 4.5,
        "honore_statistic": 100 * np.log(9) / (1 - 3 / 5),
        "brunet_index": 9 ** (5**-0.165),
        "function_word_share": 4 / 9,
        "immediate_repeat_share": 1 / 9,
        "repeated_pair_share": 1 / 8,
        "utterance_overlap": 1 / 5,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_saved_features_come_back_whole_but_a_users_code_does_not(stories, tmp_path):
    features = clone(SpeechFeatures(["default", "covariates", Laughter()])).fit(stories[:14])
    features.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"'laughter'.*pass it again"):
        SpeechFeatures.load(tmp_path)
    again = SpeechFeatures.load(tmp_path, [Laughter()]).transform(stories[14:])
    for name, table in features.transform(stories[14:]).items():
        pd.testing.assert_frame_equal(again[name], table)
    assert again["laughter"]["laughs"].tolist() == [2, 0, 1, 2]
    assert again["covariates"].loc["r14"].tolist() == [74, "female"]


def test_a_users_source_is_missing_where_it_asks_for_what_is_absent(voices):
    class Loudness(SpeechSource):
        name = "loudness"

        def measure(self, recording):
            return {
                "seconds": len(recording.samples) / recording.rate,
                "turns": len(recording.turns),
            }

    table = SpeechFeatures([Loudness()]).fit_transform(voices)["loudness"]
    np.testing.assert_array_equal(table, [[1, 2], [1, 2], [np.nan, np.nan]])


def test_a_change_of_library_is_named(stories, tmp_path):
    SpeechFeatures(["lexical"]).fit(stories).save(tmp_path)
    stored = json.loads((tmp_path / "speech.json").read_text())
    stored["reading"]["made_with"]["wordfreq"] = "0.1"
    (tmp_path / "speech.json").write_text(json.dumps(stored))
    with pytest.warns(InputWarning, match=r"wordfreq 0\.1 in training"):
        SpeechFeatures.load(tmp_path).transform(stories)


def test_an_added_table_is_joined_by_id_and_loses_its_labels(stories, tmp_path):
    table = pd.DataFrame({"ID": stories.index.str.upper(), "volume": range(18), "MMSE": 20})
    table[:0:-1].to_csv(path := tmp_path / "mri.csv", index=False, sep=";")
    added = SpeechFeatures([], add={"mri": path}).fit_transform(stories)["mri"]
    np.testing.assert_array_equal(added, np.c_[[np.nan, *range(1, 18)]])
    table.assign(ID=range(18)).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"mri\.csv has ids such as '0'.*such as 'r0'"):
        SpeechFeatures([], add={"mri": path}).fit(stories)


def test_an_added_table_loses_names_and_remarks_but_keeps_shared_categories(stories):
    table = pd.DataFrame({"hand": ["left", "right"] * 9, "subject_no": range(18)}, stories.index)
    table = table.assign(
        carer=[f"Carer {n}" for n in range(18)], remark=["fell twice", None, None] * 6
    )
    stories["participant"] = [f"p{n // 2 % 3}" if n % 3 == 0 else f"q{n}" for n in range(18)]
    assert list(SpeechFeatures([], add={"ward": table}).fit_transform(stories)["ward"]) == ["hand"]


def test_each_task_gives_sources_of_its_own(stories, tmp_path):
    manifest = stories.assign(participant=np.arange(18) // 2, task=["Story", "recall 2"] * 9)
    manifest.drop("r1").rename_axis("id").to_csv(tmp_path / "manifest.csv")
    people = read_corpus(tmp_path, task="task")
    X = SpeechFeatures(["lexical", "covariates"]).fit_transform(people)
    assert list(X) == ["lexical_recall_2", "lexical_story", "covariates"]
    assert X["lexical_story"]["word_count"]["1"] == 13
    assert X["lexical_recall_2"].isna().all(axis="columns").to_dict() == {
        str(person): person == 0 for person in range(9)
    }
    manifest.assign(task="story").rename_axis("id").to_csv(tmp_path / "manifest.csv")
    with pytest.raises(InputError, match="repeat a task of one participant"):
        read_corpus(tmp_path, task="task")


def test_silence_hears_the_room_and_not_the_voice(tmp_path):
    rng, time = np.random.default_rng(0), np.arange(48_000) / 16_000
    for name, pitch, room in (("a", 200, 1e-3), ("b", 900, 1e-3), ("c", 200, 1e-2)):
        voice = 0.5 * np.sin(2 * np.pi * pitch * time) * (time < 1.5)
        soundfile.write(tmp_path / f"{name}.wav", voice + rng.normal(0, room, len(time)), 16_000)
    (table,) = SpeechFeatures([Silence()]).fit_transform(read_corpus(tmp_path)).values()
    assert (table.loc["a"] - table.loc["b"]).abs().max() < 2
    assert table["level_db"]["c"] - table["level_db"]["a"] == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": ["lexcal"]}, "Did you mean 'lexical'"),
        ({"sources": [Laughter]}, "an instance"),
        ({"sources": ["lexical", "Lexical"]}, "share the name"),
        ({"language": "elvish"}, "no word frequencies"),
        ({"add": {"../x": "a.csv"}}, "cannot name a source"),
    ],
)
def test_a_bad_argument_is_named(stories, options, message):
    with pytest.raises(InputError, match=message):
        SpeechFeatures(**options).fit(stories)
