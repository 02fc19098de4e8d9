import pandas as pd
import pytest

from deepsplit import InputError, InputWarning, SpeechFeatures
from features.speech.language import checked_language
from features.speech.spoken_language import corpus_language

TEXTS = {
    "en": "When I was small we lived beside a river, and every morning my father took the boat "
    "out to see to his nets. My mother did not like the water, so she stayed at home with us.",
    "de": "Als ich klein war, wohnten wir an einem Fluss, und jeden Morgen fuhr mein Vater mit dem "
    "Boot hinaus zu seinen Netzen. Meine Mutter mochte das Wasser nicht, also blieb sie bei uns.",
    "es": "Cuando era pequeño vivíamos junto a un río, y cada mañana mi padre salía con la barca "
    "para ver sus redes. A mi madre no le gustaba el agua, y se quedaba en casa con nosotros.",
    "nl": "Toen ik klein was woonden we aan een rivier en elke dag ging mijn vader met de boot "
    "naar zijn netten. Mijn moeder hield niet van het water, dus bleef ze thuis bij ons.",
    "zh": "我小时候住在河边，每天早上父亲都划船出去看他的网。母亲不喜欢水，所以她留在家里陪我们。",
}
ANIMALS = (
    "zebra giraffe otter badger weasel ferret llama camel walrus penguin ostrich parrot pigeon "
    "sparrow lizard turtle salmon trout lobster beetle spider moth donkey goat hamster rabbit "
    "leopard cheetah gorilla panda koala"
)
SWAHILI = (
    "Nilipokuwa mdogo tuliishi kando ya mto na kila asubuhi baba yangu alichukua mashua kwenda "
    "kuangalia nyavu zake. Mama yangu hakupenda maji kwa hiyo alibaki nyumbani pamoja nasi watoto "
    "wake wote mpaka jioni."
)


def corpus_of(folder, *texts, suffix="txt"):
    paths = [folder / f"{number}.{suffix}" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding="utf-8")
    return pd.DataFrame({"transcript": paths})


def lexical(corpus, **options):
    return SpeechFeatures(["lexical"], **options).fit_transform(corpus)["lexical"]


def test_each_text_is_measured_in_its_own_language_without_being_told(tmp_path):
    corpus = corpus_of(tmp_path, *TEXTS.values())
    pd.testing.assert_frame_equal(lexical(corpus), lexical(corpus.assign(language=list(TEXTS))))


def test_short_texts_are_judged_together_and_outrank_a_wrong_header(tmp_path):
    words = TEXTS["de"].replace(",", "").replace(".", "").split()
    texts = [f"@Languages:\teng\n*PAR:\t{' '.join(words[n::4])} .\n" for n in range(4)]
    corpus = corpus_of(tmp_path, *texts, suffix="cha")
    pd.testing.assert_frame_equal(lexical(corpus), lexical(corpus, language="de"))


def test_a_list_of_rare_words_keeps_its_language(tmp_path):
    assert lexical(corpus_of(tmp_path, ANIMALS))["word_frequency_mean"].item() > 3


def test_a_language_with_no_frequencies_is_not_given_those_of_english(tmp_path):
    with pytest.warns(InputWarning, match="no word frequencies"):
        table = lexical(corpus_of(tmp_path, SWAHILI))
    assert "word_frequency_mean" not in table
    assert table["word_count"].item() == len(SWAHILI.split())


@pytest.mark.parametrize("language", [None, "en"])
def test_nor_is_one_such_text_among_english_ones(tmp_path, language):
    corpus = corpus_of(tmp_path, *[TEXTS["en"]] * 5, SWAHILI)
    with pytest.warns(InputWarning, match="no word frequencies"):
        table = lexical(corpus, language=language)
    assert table["word_frequency_mean"].isna().tolist() == [False] * 5 + [True]
    with pytest.raises(InputError, match=r"5\.txt is in another language"):
        SpeechFeatures(["lexical"], language=language).fit(corpus[:5]).transform(corpus)


def test_a_language_that_is_named_wrongly_or_is_new_to_the_model_is_refused(tmp_path):
    corpus = corpus_of(tmp_path, TEXTS["de"], TEXTS["es"])
    with pytest.raises(InputError, match=r"1\.txt reads as Spanish.*--language es"):
        lexical(corpus, language="de")
    with pytest.raises(InputError, match=r"1\.txt is in Spanish.*only the words of German"):
        SpeechFeatures(["lexical"]).fit(corpus[:1]).transform(corpus)


def guesses(*rows):
    return {row: pd.Series(each, ["en", "zh", "pt"]) for row, each in enumerate(rows)}


def test_a_recording_follows_the_corpus_unless_it_clearly_differs():
    found = guesses(*[(1, 0, 0)] * 3, (0.05, 0.95, 0), (1e-5, 0, 1))
    assert corpus_language(found, [], fit=None) == ("en", {4: "pt"})
    assert corpus_language(guesses((0.3, 0.7, 0)), ["en"], fit=None) == ("en", {})


@pytest.mark.parametrize("truth", ["en", "zh"])
def test_between_close_guesses_the_better_transcript_decides(truth):
    found = guesses((0.2, 0.8, 0), (0.05, 0.95, 0), (0.6, 0.4, 0))
    assert corpus_language(found, [], lambda rows, language: language == truth) == (truth, {})


@pytest.mark.parametrize("name", ["de", "deu", "de-CH", " German"])
def test_a_language_may_be_spelt_in_any_usual_way(name):
    assert checked_language(name) == "de"


def test_a_fault_is_told_once_however_many_files_share_it(tmp_path):
    with pytest.raises(InputError, match="same holds for 29 more") as caught:
        lexical(corpus_of(tmp_path, *[TEXTS["nl"]] * 30), language="en")
    assert str(caught.value).count("reads as Dutch") == 1
