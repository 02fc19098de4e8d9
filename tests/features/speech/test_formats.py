import json

import pandas as pd
import pympi
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from configs.errors import InputError, InputWarning
from features.speech.language import LanguageChoice, checked_language
from features.speech.transcripts.coding import Passage, coded, transcript_of
from features.speech.transcripts.disfluency import COUNTS, participant_counts
from features.speech.transcripts.reading import of_participant, parse_transcript
from features.speech.transformer import SpeechFeatures

TALK = [
    ("Nurse", 0, 2, "What do you see?"),
    ("Mrs Day", 2, 6, "Um, the boy's kite is, is falling. It's in a tr- tree by the café."),
    ("Nurse", 6, 7, "Anything else?"),
    ("Mrs Day", 7, 9, "A dog [laughs] runs after the"),
    ("Mrs Day", 9, 10, "ice-cream van."),
]
CHAT = (
    "@Begin\n@Languages:\teng\n@Participants:\tNUR Investigator, DAY Subject\n"
    "*NUR:\twhat do you see ? \x150_2000\x15\n"
    "*DAY:\t&-um the boy's kite is [x 2] fallin(g) . \x152000_4000\x15\n"
    "*DAY:\tit's in a &+tr tree: by the café@s . \x154000_6000\x15\n"
    "*NUR:\tanything else ? \x156000_7000\x15\n"
    "*DAY:\ta dog &=laughs runs [: ran] after the ice+cream van . \x157000_10000\x15\n@End\n"
)
TURNS = [
    (False, "what do you see"),
    (True, "the boy's kite is is falling"),
    (True, "it's in a tree by the café"),
    (False, "anything else"),
    (True, "a dog runs after the ice cream van"),
]


def write_textgrid(path, form="long_textgrid"):
    grid = textgrid.Textgrid()
    for name in ("Nurse", "Mrs Day"):
        grid.addTier(textgrid.IntervalTier(name, [t[1:] for t in TALK if t[0] == name], 0, 10))
    grid.addTier(textgrid.IntervalTier("comments", [(3, 4, "door bangs")], 0, 10))
    grid.addTier(textgrid.PointTier("marks", [(1, "click")], 0, 10))
    grid.save(str(path), form, includeBlankSpaces=True)


def write_elan(path):
    document = pympi.Eaf()
    for tier, name in (("A", "Nurse"), ("B", "Mrs Day")):
        document.add_tier(tier, part=name)
    for name, start, end, text in TALK:
        document.add_annotation("A" if name == "Nurse" else "B", 1000 * start, 1000 * end, text)
    document.to_file(str(path))


def write_srt(path):
    cues = pysubs2.SSAFile()
    cues.extend(pysubs2.SSAEvent(1000 * s, 1000 * e, f"{who}: {text}") for who, s, e, text in TALK)
    cues.save(str(path))


def text_writer(text, encoding="utf-8", newline="\n"):
    return lambda path: path.write_text(text, encoding, newline=newline)


PLAIN = "\n".join(f"{who}: {text}" for who, *_, text in TALK)
VTT = "WEBVTT\n\n" + "".join(
    f"NOTE checked\n\ncue-{s}\n00:{s:02}.000 --> 00:{e:02}.000\n<v {who}><i>{text}</i></v>\n\n"
    for who, s, e, text in TALK
)
SEGMENTS = [dict(zip(("speaker", "start", "end", "text"), t, strict=True)) for t in TALK]
WRITERS = {
    "a.cha": text_writer(CHAT),
    "chat.txt": text_writer(CHAT),
    "a.txt": text_writer(PLAIN),
    "word.txt": text_writer("Interview 4\n\n" + PLAIN.replace("'", "’"), "cp1252", "\r\n"),
    "wrapped.txt": text_writer(
        PLAIN.replace("kite ", "kite\n").replace("Nurse:", "[0:01] NURSE :")
    ),
    "hard.txt": text_writer(PLAIN.replace(" ", "\u00a0")),
    "lower.txt": text_writer(PLAIN.lower()),
    "otter.txt": text_writer("\n\n".join(f"{w}  0:{s:02}\n{t}" for w, s, _, t in TALK), "utf-16"),
    "long.TextGrid": write_textgrid,
    "short.TextGrid": lambda path: write_textgrid(path, "short_textgrid"),
    "a.eaf": write_elan,
    "a.srt": write_srt,
    "a.vtt": text_writer(VTT, "utf-8-sig"),
    "a.json": text_writer(json.dumps({"language": "english", "segments": SEGMENTS})),
}


def read(path, speaker=None, language=None):
    return of_participant(parse_transcript(path, LanguageChoice(language))[0], path, speaker)


def said(transcript):
    return [(turn.by_participant, " ".join(turn.words)) for turn in transcript.utterances]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_turns_words_and_counts(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    transcript = read(path, "mrs day")
    assert said(transcript) == TURNS
    counts = dict(zip(COUNTS, participant_counts(transcript), strict=True))
    assert [counts[key] for key in ("interventions", "fillers", "repeats", "words")] == [
        1,
        2,
        1,
        20,
    ]
    if not name.endswith(".txt"):
        assert transcript.utterances[-1].span == (7000, 10_000)


@pytest.mark.filterwarnings("ignore::configs.errors.InputWarning")
def test_every_format_gives_the_same_lexical_values(tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name)
    corpus = pd.DataFrame({"transcript": [tmp_path / name for name in WRITERS]})
    lexical = SpeechFeatures(["lexical"], speaker="Mrs Day").fit_transform(corpus)["lexical"]
    assert (lexical.nunique() == 1).all()
    assert lexical.loc[0, ["word_count", "different_words", "utterances"]].tolist() == [21, 17, 3]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("She said: come in.\nAt 10:30 we left", "en", ["she said come in", "at 10 30 we left"]),
        ("no stops here\nnor here", "en", ["no stops here", "nor here"]),
        (
            "Dr. Lee paid 3.5 pounds (inaudible) (be)cause.",
            "en",
            ["dr lee paid 3 5 pounds because"],
        ),
        ("ahn um gato . e um cão .", "pt", ["um gato", "e um cão"]),
        ("这个男孩在偷饼干。嗯，他站着。", "zh", ["这个 男孩 在 偷 饼干", "他 站 着"]),
        ("这 个 男 孩 在 偷 饼干", "zh", ["这个 男孩 在 偷 饼干"]),
        ("えーと、猫がいます。", "ja", ["猫 が い ます"]),
        ("लड़का गिर रहा है।", "hi", ["लड़का गिर रहा है"]),
    ],
)
def test_plain_text_in_any_script(tmp_path, text, language, expected):
    (path := tmp_path / "a.txt").write_text(text, encoding="utf-8")
    assert said(read(path, language=language)) == [(True, words) for words in expected]


def test_ordinary_writing_is_given_chats_codes():
    (sentence,) = coded([Passage("", None, "Uh, it was it was a b- big... big (1.5) one...")], "en")
    assert sentence.text == "&-uh , <it was> [/] it was a &+b big [/] (.) big (1.5) one +..."


def test_an_aligners_words_are_joined_at_breaths(tmp_path):
    grid, words = textgrid.Textgrid(), [(0, 1, "we"), (1, 2, "went"), (2, 3, "sp"), (3, 4, "home")]
    grid.addTier(textgrid.IntervalTier("words", words, 0, 4))
    grid.addTier(textgrid.IntervalTier("phones", [(0, 0.5, "W"), (0.5, 1, "IY")], 0, 4))
    grid.save(str(path := tmp_path / "a.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    assert said(read(path)) == [(True, "we went"), (True, "home")]


@pytest.mark.parametrize(
    "content",
    [
        {"text": " We went.", "chunks": [{"text": " We went.", "timestamp": [0.5, 2.0]}]},
        {"transcription": [{"text": " We went.", "offsets": {"from": 500, "to": 2000}}]},
    ],
)
def test_other_programs_whisper_json(tmp_path, content):
    (path := tmp_path / "a.json").write_text(json.dumps(content))
    assert [(turn.span, turn.words) for turn in read(path).utterances] == [
        ((500, 2000), ("we", "went"))
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "empty transcript"),
        ("a.txt", "[silence]", "empty transcript"),
        ("a.txt", PLAIN, "several speakers.*--speaker"),
        ("a.txt", "Interviewer: Hello.", "only an interviewer"),
        ("a.TextGrid", "so", "Save it again from Praat"),
        ("a.eaf", "<a>", "Save it again from ELAN"),
        ("a.srt", "so", "no timed cues"),
        ("a.json", "[1]", "not Whisper's JSON"),
    ],
)
def test_a_fault_is_told_once_however_many_files_share_it(tmp_path, name, content, message):
    paths = [tmp_path / f"{number}{name}" for number in range(30)]
    for path in paths:
        path.write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=f"0{name} .*{message}.*29 more") as caught:
        SpeechFeatures().fit(pd.DataFrame({"transcript": paths}))
    assert len(str(caught.value)) < 400 + len(str(tmp_path))


def test_the_language_is_the_one_named_else_the_headers_else_english(tmp_path):
    (path := tmp_path / "a.cha").write_text("@Languages:\tpor, eng\n*PAR:\tum gato .\n")
    assert (read(path).language, read(path, language="es").language) == ("pt", "es")
    path.write_text("*PAR:\tum gato .\n")
    assert read(path).language == "en"
    assert {checked_language(name) for name in ("pt-BR", "por", "Portuguese", "PT")} == {"pt"}
    for name, cure in (("Portugese", "Did you mean 'Portuguese'"), ("xx", "Choose from ar, bg")):
        with pytest.raises(InputError, match=cure):
            checked_language(name)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Der Hund läuft über die Straße und das Kind sieht ihm nach. ", "German"),
        ("这个男孩在偷饼干，他的妈妈在洗碗。", "Chinese"),
    ],
)
def test_words_of_another_language_draw_a_warning(tmp_path, text, name):
    (path := tmp_path / "a.txt").write_text(text * 20, encoding="utf-8")
    corpus = pd.DataFrame({"transcript": [path]})
    with pytest.warns(InputWarning, match=f"not look like English; they look like {name}"):
        SpeechFeatures(["lexical"]).fit(corpus)


PIECES = st.sampled_from(
    [*"<>[]()&+-:.?,'\n \t0é字…", "um", "word ", "Ann: ", "(.)", "...", "1:05"]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.one_of(st.text(max_size=40), st.lists(PIECES).map("".join)))
def test_any_writing_becomes_valid_chat(text):
    transcript = transcript_of([Passage("", None, line) for line in text.split("\n")], "en")
    assert all(u.tokens and u.tokens[-1].kind == "mark" for u in transcript.utterances)


@pytest.mark.parametrize("piece", ["(", "[a", "a-", "a ", ".", "<v ", "A: ", " ", "1:"])
def test_long_runs_that_would_stall_a_backtracking_parser(piece):
    """At this size, quadratic time would be minutes."""
    assert len(transcript_of([Passage("", None, f"so {piece * 50_000}")], "en").utterances) == 1
