import json
import unicodedata
from contextlib import suppress
from itertools import accumulate, pairwise

import pympi
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from praatio import textgrid

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import coded
from features.speech.transcripts.disfluency import COUNTS, participant_counts
from features.speech.transcripts.reading import is_transcript, of_participant, read_transcript
from features.speech.transcripts.transcript import Passage
from tests.features.speech.transcripts.tools import TIMED, UNTIMED, clock, cues, export

TALK = [
    ("Nurse", 0, 2050, "What do you see?"),
    ("Mrs Day", 2050, 6000, "Um, the boy's kite is, is falling. It's in a tr- tree by the café."),
    ("Nurse", 6000, 7125, "Anything else?"),
    ("Mrs Day", 7125, 70_000, "A dog [laughs] runs after the ice-cream van at 10:30."),
]
TURNS = [
    (False, "what do you see"),
    (True, "the boy's kite is is falling"),
    (True, "it's in a tree by the café"),
    (False, "anything else"),
    (True, "a dog runs after the ice cream van at 10 30"),
]
PLAIN = "\n".join(f"{who}: {text}" for who, *_, text in TALK)
CHAT = (
    "@Begin\n@Languages:\teng\n@Participants:\tNUR Investigator, DAY Subject\n"
    "*NUR:\twhat do you see ?\n*DAY:\t&-um the boy´s kite is [x 2] fallin(g) .\n"
    "*DAY:\tit's in a &+tr tree: by the café@s .\n*NUR:\tanything else ?\n"
    "*DAY:\ta dog &=laughs runs [: ran] after the ice+cream van at 10 30 .\n@End\n"
)
seeded = settings(
    derandomize=True,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def read(path, speaker=None, language=None):
    return of_participant(read_transcript(path, LanguageChoice(language)), path, speaker)


def said(transcript):
    return [(turn.by_participant, " ".join(turn.words)) for turn in transcript.utterances]


@pytest.fixture
def write(tmp_path):
    def write(content, name="a.txt"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def spoken(write):
    """Each utterance's speaker and words, as the file has them."""

    def spoken(content, name="a.txt", language="en"):
        path = write(content, name) if content else name
        found = read_transcript(path, LanguageChoice(language))
        return [f"{turn.speaker}|{' '.join(turn.words)}" for turn in found.utterances]

    return spoken


@pytest.mark.parametrize("name", TIMED | UNTIMED)
def test_every_tool_gives_the_same_turns_words_and_counts(tmp_path, name):
    transcript = read(export(TALK, tmp_path / name), "mrs day")
    assert said(transcript) == TURNS
    counts = dict(zip(COUNTS, participant_counts(transcript), strict=True))
    assert [counts[key] for key in ("interventions", "fillers", "repeats")] == [1, 2, 1]
    last = {"f4.txt": (7100, 70_000)}.get(name, (7125, 70_000) if name in TIMED else None)
    assert transcript.utterances[-1].span == last


NAMES = ["Roe, Kim", "Kim Roe (they/them)", "2207", "Dr. K. van der Roe", "kim's tablet", "S01"]
NAMES += [
    "Kim Roe (she/her), Research Nurse, Institute of Ageing and Health",
    "Roe, Kim [NHS]",
    "Kim Coughlan",
    "Ольга Ким",
    "李华",
    "مريم",
    "अनिता राव",
    "Işıl",
    unicodedata.normalize("NFD", "Zoë Núñez"),
]
SENTENCES = {
    "en": ["Where did you go?", "We walked to the mill.", "It was shut.", "Then we went home."],
    "ru": ["Куда вы ходили?", "Мы пошли к мельнице.", "Она была закрыта.", "Потом домой."],
    "hi": ["आप कहाँ गए?", "हम बाज़ार गए।", "वह बंद था।", "फिर घर आए।"],
    "ar": ["أين ذهبتم؟", "ذهبنا إلى السوق.", "كان مغلقا.", "ثم عدنا."],
}


@settings(seeded, max_examples=16)
@given(
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=2, unique=True),
    st.sampled_from(list(SENTENCES)),
    st.lists(st.tuples(st.integers(0, 3), st.integers(500, 400_000)), min_size=4, max_size=9),
)
def test_whatever_the_names_script_and_times(tmp_path, names, language, turns):
    spans = list(pairwise(accumulate((length for _, length in turns), initial=110)))
    texts = [SENTENCES[language][which] for which, _ in turns]
    talk = [(names[n % 2], *spans[n], text) for n, text in enumerate(texts)]
    (tmp_path / "bare.txt").write_text("\n".join(texts), encoding="utf-8")
    words = [words for _, words in said(read(tmp_path / "bare.txt", language=language))]
    for name in TIMED | UNTIMED:
        transcript = read(export(talk, tmp_path / name), names[1], language)
        assert said(transcript) == [(n % 2 == 1, each) for n, each in enumerate(words)], name
        if name in TIMED:
            assert [turn.span for turn in transcript.utterances] == spans, name


@pytest.mark.parametrize(
    "content",
    [
        CHAT,
        ("Entretien numéro 4\n\n" + PLAIN.replace("'", "’")).replace("\n", "\r\n").encode("cp1252"),
        PLAIN.replace("kite ", "kite\n").replace("Nurse:", "[0:01] NURSE :").encode("utf-16"),
        PLAIN.replace(" ", "\u00a0").replace("'", "`").replace("Mrs", "\u200eMrs"),
        PLAIN.lower(),
        PLAIN.replace("\n", " "),
    ],
    ids=["chat", "word", "wrapped", "keyboard", "lower", "one line"],
)
def test_text_as_people_save_it(write, content):
    assert said(read(write(content), "Mrs Day")) == TURNS


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("She said: come in.\nAt 10:30 we left", "en", "she said come in/at 10 30 we left"),
        ("She said: go.\nHe said: no.", "en", "she said go/he said no"),
        ("we left at 9:30\nwe came at 11:15", "en", "we left at 9 30/we came at 11 15"),
        ("(laughs) We went.\n(sighs) It shut.\n(laughs) So.", "en", "we went/it shut/so"),
        ("[Musik]\nwir gehen\n[Musik]\nnach hause", "de", "wir gehen/nach hause"),
        ("0:00\nwe went\n0:04\nto town\n0:09\nby bus", "en", "we went/to town/by bus"),
        ("0:000 secondswe went\n1:041 minute, 4 secondsto town", "en", "we went/to town"),
        (
            "The boy fell.\nThe girl ran.\nThe boy cried.\nThe girl came.",
            "en",
            "the boy fell/the girl ran/the boy cried/the girl came",
        ),
        ("AND SO ON\nTHE END\nAND YET\nTHE DOG", "en", "and so on/the end/and yet/the dog"),
        ("Monday: we went.\nTuesday: it shut.", "en", "monday we went/tuesday it shut"),
        ("Yes.  We went.\nNo.  So.\nYes.  Oh.\nNo.  Tea.", "en", "yes/we went/no/so/yes/oh/no/tea"),
        ("Code: P14\nDate: 3 May\n\nWe went.\nIt shut.", "en", "we went/it shut"),
        ("I\nran\nIt\nshut\nI\nleft\nIt\nrained", "en", "i/ran/it/shut/i/left/it/rained"),
        ("We went. Transcribed by https://otter.ai", "en", "we went"),
        (
            "We took the train to see Ann\nRoe.\n\nIt rained all day long in Old\nBay.",
            "en",
            "we took the train to see ann roe/it rained all day long in old bay",
        ),
        ("- cat\n- dog\n- cow", "en", "cat/dog/cow"),
        ("Yes.\nWe went.\nNo.\nIt shut.\nYes.\nNo.", "en", "yes/we went/no/it shut/yes/no"),
        ("Well - we went.\nWell - it shut.", "en", "well we went/well it shut"),
        ("Dr. Lee paid 3.5 pounds (inaudible) (be)cause.", "en", "dr lee paid 3 5 pounds because"),
        ("ahn um gato . e um cão .", "pt", "um gato/e um cão"),
        ("这个男孩在偷饼干。嗯，他站着。", "zh", "这个 男孩 在 偷 饼干/他 站 着"),
        ("えーと、猫がいます。", "ja", "猫 が い ます"),
    ],
)
def test_one_persons_text_is_not_taken_for_a_dialogue(spoken, text, language, expected):
    assert spoken(text, language=language) == [f"|{each}" for each in expected.split("/")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "I: Go on.\nP: We went.\nAnd she said: no.\nI: So?",
            "I|go on/P|we went/P|and she said no/I|so",
        ),
        ("Ann: Hi.\nBo: Hi.\nAnn: So?\nCy Roe: Tea!", "ANN|hi/BO|hi/ANN|so/CY ROE|tea"),
        ("S00: We went //S01: Yes.// to town.", "S00|we went/S01|yes/S00|to town"),
        ("S00: We went.\n//S01: Yes,\nright.// So.", "S00|we went/S01|yes right/S00|so"),
        ("1. Ann: Hi.\n2. Bo: Yes.\n3. Ann: So?", "ANN|hi/BO|yes/ANN|so"),
        ("INV\nSo?\nPAR\nNo\nINV\nNow?\nPAR\nNo\nINV\nOh.", "INV|so/PAR|no/INV|now/PAR|no/INV|oh"),
        (
            "Ann Roe\nSo?\n\nBo\nWe went.\nIt shut.\n\nCy\nOh no.\n\nBo\nTea time.",
            "ANN ROE|so/BO|we went/BO|it shut/CY|oh no/BO|tea time",
        ),
        (
            "Care team: So?\niPad: We went.\nIt shut.\nTea.",
            "CARE TEAM|so/IPAD|we went/IPAD|it shut/IPAD|tea",
        ),
        ("Ann: So?\nbo lee: We went.\nIt shut.", "ANN|so/BO LEE|we went/BO LEE|it shut"),
        ("Room 3: Al: So?\nBo: Yes.\nRoom 3: Al: Oh.", "ROOM 3: AL|so/BO|yes/ROOM 3: AL|oh"),
        ("- [Ann] So?\n- [Bo] We went.\nIt shut.\nTea.", "ANN|so/BO|we went/BO|it shut/BO|tea"),
        ("S00: So? (12 seconds pause)\nS01: We went.", "S00|so/S01|we went"),
        ("Al Roe  0:01\nSo?\nBo  0:04\nYes.\nAl Roe a arrêté la transcription", "AL ROE|so/BO|yes"),
        (
            "Al\n0:01\nSo?\nBo\n0:04\nYes.\n0:06\nNo.\n0:07\nOh.\n0:08\nTea.\nAl\n0:09\nSo.",
            "AL|so/BO|yes/BO|no/BO|oh/BO|tea/AL|so",
        ),
        ("2024-05-03 10:02:11 Al: So?\n2024-05-03 10:02:15 Bo: Yes.", "AL|so/BO|yes"),
        ("【李华】So?\n【王明】Yes.", "李华|so/王明|yes"),
        ("Al\n0 minuti 3 secondi\nSo?\nBo\n0 minuti 5 secondi\nYes.", "AL|so/BO|yes"),
        ("Q. Who?\nA. Me.\nQ. Why?\nA. So.", "Q|who/A|me/Q|why/A|so"),
        (
            "Ann  0:01\nHi.\n\n0:09\nSo.\n\nBo  0:12\nI left at 9:30",
            "ANN|hi/ANN|so/BO|i left at 9 30",
        ),
        (
            "AR\nAnn Roe\n1 second0:01\nAnn Roe 1 second\nHi.\n"
            "BO\nBo\n1 minute1:00\nBo 1 minute\nSo.",
            "ANN ROE|hi/BO|so",
        ),
        ("start\tend\ttext\n0\t900\tHi, you.\n900\t2000\tSo.", "|hi you/|so"),
        ("Visit 2\n0.5\t1.5\tAnn: Hi.\n1.5\t2.0\tBo: So.", "ANN|hi/BO|so"),
        ("Begin Time\tEnd Time\tAnn\tBo\n0\t900\tHi.\t\n900\t2000\t\tSo.", "ANN|hi/BO|so"),
    ],
)
def test_who_speaks_in_text(spoken, text, expected):
    assert spoken(text) == expected.split("/")


def timed(*texts, lengths=(2000,)):
    edges = list(accumulate(lengths * len(texts), initial=0))
    return "WEBVTT\n\n" + "".join(
        f"{clock(start)} --> {clock(end)}\n{text}\n\n"
        for (start, end), text in zip(pairwise(edges), texts, strict=False)
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            timed(" \nno<c> no</c>", "no no\n ", "no no\nno no", "no no", lengths=(2000, 10)),
            "no no no no",
        ),
        (timed("we went", "we went\nto town", "to town\nby bus"), "we went to town by bus"),
        (timed("we", "we went", "we went home", "it", "it shut"), "we went home it shut"),
        (timed("<u>we</u> go", "we go", "we <u>go</u>", "we go", "<u>so</u>"), "we go so"),
        (timed("<u>no</u>", "<u>no</u>", "<u>we</u> go", "we <u>go</u>"), "no no we go"),
        (timed('<font color="#0f0">we</font> go', 'we <font color="#0f0">go</font>'), "we go"),
        (timed("no", "no", "no", "I went", "I went home"), "no no no i went i went home"),
        (timed(*["I can not"] * 4, "no"), "i can not " * 4 + "no"),
        ("1\n\n0:01,000 --> 0:02,000\n\nwe\n\n\n\n2\n\n0:02,000 --> 0:03,000\n\ngo\n\n", "we go"),
        (timed("I was\n2", "and then\n84"), "i was 2 and then 84"),
        ("1\n00:00:01,000 --> 00:00:02,000\nwe\n2\n00:00:02,000 --> 00:00:03,000\ngo", "we go"),
    ],
    ids=[
        "youtube",
        "two lines",
        "growing",
        "marks",
        "said twice",
        "colour",
        "own",
        "own phrase",
        "double spaced",
        "number",
        "tight",
    ],
)
def test_what_captions_repeat_is_read_once(spoken, content, expected):
    assert " ".join(spoken(content, "a.vtt")).replace("|", "") == expected


def test_teams_drops_the_zeros_before_its_milliseconds(write):
    transcript = read(write("WEBVTT\n\n0:0:1.70 --> 0:0:2.890\nSo.\n", "a.vtt"))
    assert transcript.utterances[0].span == (1070, 2890)


def test_a_wrapped_line_and_a_signature_in_captions_name_no_speaker(spoken):
    content = timed("Ann: So?", "Bo: It was\nSunday: we left.", "Transcribed by https://otter.ai")
    assert spoken(content, "a.srt") == ["ANN|so", "BO|it was sunday we left"]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["<v A>So?", "<v A>So?\n<v B>Yes.", "<v B>Yes.\n<v A>Oh."], "A|so/B|yes/A|oh"),
        (
            ["<v S01>We<br>went.", "<v //S00>//S00: Oh.", "<v S01>// So."],
            "S01|we went/S00|oh/S01|so",
        ),
        (
            ["Al: So?", "Room on the top floor: Yes.", "Al: Oh."],
            "AL|so/ROOM ON THE TOP FLOOR|yes/AL|oh",
        ),
    ],
)
def test_who_speaks_in_captions(spoken, cues, expected):
    assert spoken(timed(*cues), "a.vtt") == expected.split("/")


@pytest.mark.parametrize(
    ("text", "speaker", "expected"),
    [
        ("why we sent it", 1, "0|why/1|we sent it"),
        ("But why? We went in.", 1, "0|but why/1|we went in"),
        ("why we went", "Ann", "ANN|why we went"),
    ],
)
def test_a_corrected_segment_keeps_the_corrections_and_its_speakers(
    spoken, text, speaker, expected
):
    words = [{"word": w, "speaker": min(n, 1)} for n, w in enumerate(["why", "we", "sent", "it"])]
    segment = {"text": text, "words": words, "speaker": speaker}
    assert spoken([segment], "a.json") == expected.split("/")


@pytest.mark.parametrize("field", [{"speakerId": "Bo"}, {"spk": "Bo"}, {"speaker": {"name": "Bo"}}])
def test_a_segments_speaker_goes_by_several_names(spoken, field):
    assert spoken([{"text": "So.", **field}], "a.json") == ["BO|so"]


def grid(path, **tiers):
    made = textgrid.Textgrid()
    for name, intervals in tiers.items():
        made.addTier(textgrid.IntervalTier(name.replace("__", " - "), intervals, 0, 4))
    made.save(str(path), "long_textgrid", includeBlankSpaces=True)
    return path


SAID = [(1.25e-05, 2, "We went."), (2, 4, "Home.")]
ALIGNED = [(0, 1, "we"), (1, 2, "went"), (2, 3, "sp"), (3, 4, "home")]
GERMAN = [(*span, "Wir gingen.") for *span, _ in SAID]


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ({"words": ALIGNED, "phones": [(0, 1, "W")]}, "|we went/|home"),
        ({"Phong__words": ALIGNED, "Phong": SAID, "words": ALIGNED}, "PHONG|we went/PHONG|home"),
        ({"Ann": SAID[1:], "ann": SAID[:1]}, "ANN|we went/ANN|home"),
        ({"German": GERMAN, "PAR": SAID}, "PAR|we went/PAR|home"),
        ({"GE": SAID, "MB": [(1, 1.5, "Yes.")]}, "GE|we went/MB|yes/GE|home"),
        ({"PAR": SAID, "Deutsch": [(0.1, 1.9, "Wir gingen.")]}, "PAR|we went/PAR|home"),
        ({"PAR": SAID[1:], "phase": [(0, 4, "free speech")]}, "PAR|home"),
        ({"Ann": SAID, "vowel": [(1, 1.1, "E"), (3, 3.1, "O")]}, "ANN|we went/ANN|home"),
        ({"Ann": ALIGNED, "x": [(0, 4, "a b")]}, "ANN|we/X|a b/ANN|went/ANN|home"),
        ({"INV": [(1, 1.5, "Yes.")], "Ann": SAID}, "ANN|we went/INV|yes/ANN|home"),
        ({"Ann": SAID[:1], "Bo": [(2, 3, "100"), (3, 4, "93")]}, "ANN|we went/BO|100/BO|93"),
        ({"ORT-MAU": ALIGNED[:2], "KAN-MAU": [(0, 1, "w i:"), (1, 2, "w E n t")]}, "|we went"),
        ({"speaker": [(0, 2, "Ann"), (2, 4, "Bo")], "text": SAID}, "ANN|we went/BO|home"),
    ],
)
def test_which_tiers_are_speech(tmp_path, spoken, tiers, expected):
    assert spoken(None, grid(tmp_path / "a.TextGrid", **tiers)) == expected.split("/")


def test_twin_tiers_that_could_each_be_the_speech_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.TextGrid has several tiers for the same speech"):
        read(grid(tmp_path / "a.TextGrid", one=SAID, two=GERMAN))


def test_tiers_that_all_name_one_participant_stay_two_speakers(tmp_path, spoken):
    document = pympi.Eaf()
    for start, tier in ((0, "Ann"), (900, "Bo")):
        document.add_tier(tier, part="visit 3")
        document.add_annotation(tier, start, start + 900, "So.")
    document.to_file(str(tmp_path / "a.eaf"))
    assert spoken(None, tmp_path / "a.eaf") == ["ANN|so", "BO|so"]


def test_the_language_is_the_users_else_the_files(tmp_path, write):
    document = pympi.Eaf()
    for tier, language in (("translation", "eng"), ("PAR", "por")):
        document.add_language(language)
        document.add_tier(tier, language=language)
        document.add_annotation(tier, 0, 900, "um gato")
    document.to_file(str(tmp_path / "a.eaf"))
    for path in (
        tmp_path / "a.eaf",
        write("@Languages:\tpor, eng\n*PAR:\tum gato .\n", "a.cha"),
        write({"language": "pt", "text": "um gato"}, "a.json"),
        write(timed("um gato").replace("\n", "\nLanguage: pt-BR\n", 1), "a.vtt"),
    ):
        assert said(read(path)) == [(True, "um gato")]
        assert said(read(path, language="en")) == [(True, "gato")]


@pytest.mark.parametrize(
    ("text", "speaker", "expected"),
    [
        ("Interviewer 2 (he/him): So?\nAna: Yes.", None, [False, True]),
        ("I: So?\nB: Yes.", None, [False, True]),
        ("Ana: So?\nPatient 7: Yes.", None, [False, True]),
        ("Yes.", "Ana", [True]),
    ],
)
def test_who_is_the_participant(write, text, speaker, expected):
    assert [turn.by_participant for turn in read(write(text), speaker).utterances] == expected


UNREAD = "layout that deepsplit cannot read. Export it as WebVTT"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "empty transcript"),
        ("a.txt", "[silence]", "empty transcript"),
        ("a.txt", PLAIN, "several speakers.*--speaker"),
        ("a.txt", "Interviewer: Hello.", "only an interviewer"),
        ("a.txt", "INV Who?\nPAR Me.\nINV Why?\nPAR So.", UNREAD),
        ("a.txt", "Who? {ann}\nMe. {bo}\nWhy? {ann}\nSo. {bo}", UNREAD),
        ("a.txt", "Ann Roe,Who?\nBo Lee,Me.\nAnn Roe,Why?\nBo Lee,So.", UNREAD),
        ("a.txt", "- Who?\n- Me.\n- Why?", UNREAD),
        ("a.txt", "Who? [SPEAKER_TURN] Me. [SPEAKER_TURN] Why?", UNREAD),
        ("a.txt", "a;0:00:01;who;x\nb;0:00:02;me;y", UNREAD),
        ("a.txt", "We went to town by bus.\nINV: So?\nINV: And?", "not at its start"),
        ("a.txt", r"{\rtf1 I: So?\par}", "not plain text"),
        ("a.rtf", r"{\rtf1 I: So?\par}", "Save it as plain text or as .docx"),
        ("a.vtt", timed(">> Who?", ">> Me."), UNREAD),
        ("a.vtt", timed("we") + "2s --> 3s\ngo", "line 6: write the cue's times"),
        ("a.json", {"text": "Who? Me.", "utterances": [{"speaker": "A"}]}, UNREAD),
        ("a.json", [1], "not Whisper's JSON"),
        ("a.TextGrid", "so", "Save as text file"),
        ("a.txt", '"Praat chronological TextGrid text file"\n0 2', "Save as text file"),
        ("a.txt", "Al Who?\nBo Me.\nAl Why?\nBo So.", UNREAD),
        ("a.txt", "v 1 Al 0.50 1.20 Who?\nv 1 Bo 2.50 3.20 Me.", UNREAD),
        ("a.xml", '<talk><u who="Al">Who?</u></talk>', "not plain text"),
        ("a.json", '{"text": "so",\n}', "line 2 is not valid JSON"),
        ("a.vtt", timed("Who? &gt;&gt; Me.", "So."), UNREAD),
        ("a.vtt", timed(">> AL: Who?", ">> BO: Me.", ">> Why?"), UNREAD),
        ("a.vtt", timed('{"speakerName": "Al", "spokenText": "So."}'), UNREAD),
        ("a.txt", "a b c d\nb c d e\nc d e f\nd e f g", "repeated captions"),
        ("a.eaf", "<a>", "Save it again from ELAN"),
        ("a.srt", "so", "no timed cues"),
        ("a.html", "<p>so</p>", "not noScribe's"),
        ("a.docx", "so", "Save it as plain text"),
    ],
)
def test_what_is_refused(write, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(write(content, name))


def test_someone_who_speaks_alone_is_not_taken_for_the_one_named(write):
    with pytest.raises(InputError, match="no speaker 'Bo'"):
        read(write(cues("{}: {}")(TALK[::2]), "a.vtt"), "Bo")


def test_a_studys_other_files_are_no_transcripts(tmp_path, write):
    assert all(is_transcript(export(TALK, tmp_path / n)) for n in ("teams.docx", "noscribe.html"))
    assert not is_transcript(write({"gain": 3}, "a.json"))
    assert not is_transcript(write("<p>Results</p>", "a.html"))


def test_ordinary_writing_is_given_chats_codes():
    (sentence,) = coded([Passage("", None, "Uh, it was it was a b- big... big (1.5) one...")], "en")
    assert sentence.text == "&-uh , <it was> [/] it was a &+b big [/] (.) big (1.5) one +..."


PIECES = [*"<>[]()&+-:.?,'\"\n \t0é字…", "\n", "um", "so ", "Ann: ", "(.)", "//", "1:05", " --> "]
PIECES += ["#00:00:01-2#", "start\tend", "WEBVTT\n", "\n0:01.5 --> 0:02\n", "<v A>", "<u>"]


@settings(seeded, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_valid_chat_or_our_error(write, text):
    with suppress(InputError):
        transcript = read_transcript(write(text), LanguageChoice())
        assert all(u.tokens and u.tokens[-1].kind == "mark" for u in transcript.utterances)


@pytest.mark.parametrize(
    "piece", ["(", "[a", "a-", ".", "<v ", "A: ", " ", "1:", "//", "1 minute "]
)
def test_long_runs_that_would_stall_a_backtracking_parser(spoken, piece):
    """At this size, quadratic time would be minutes."""
    assert spoken(f"so {piece * 20_000} 1 so")
