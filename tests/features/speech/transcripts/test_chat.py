import codecs
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts import reading
from features.speech.transcripts.authors import authors_counts, authors_dialogue
from features.speech.transcripts.disfluency import COUNTS, participant_counts, rates
from features.speech.transcripts.segmentation import read_segmentation
from features.speech.transcripts.tokens import spoken_words
from features.speech.transcripts.turns import (
    Turn,
    dialogue,
    floor_spans,
    one_hot,
    participant_spans,
)

INTERVIEW = (
    "@UTF8\n@Begin\n@ID:\teng|Own|PAR|81;03.|male|MCI||Participant|22||\n"
    "*INV:\tready ?\n"
    "*PAR:\t&-er the café [/] café is\n\tshut +... \x151000_2500\x15\n"
    "%mor:\tdet:art|the n|cafe&SG .\n"
    "*INV:\t&-um (.) mhm . \x152400_3000\x15\n"
    "*PAR:\tno:w . \x153000_3500\x15\n@End\n"
)
INTERVIEW_COUNTS = {
    "interventions": 1,
    "fillers": 1,
    "repeats": 1,
    "trailing_off": 1,
    "lengthened": 1,
    "words": 6,
}


def parse_chat(content, name="a.cha"):
    return read_chat(written(content, name))


def written(content, name):
    path = Path(tempfile.mkdtemp()) / name
    path.write_bytes(content)
    return path


def read_chat(path):
    return reading.read_transcript(path, LanguageChoice())


def counted(content):
    counts = participant_counts(parse_chat(content))
    return {name: count for name, count in zip(COUNTS, counts, strict=True) if count}


@pytest.mark.parametrize(
    ("utterance", "expected"),
    [
        ("&-er &+s &~blick &er &s .", {"fillers": 5}),
        ("&=coughs &=sucks:teeth &*INV:mhm &{l=sings &}l=sings 0is 0 xxx yyy www xx .", {}),
        ("(.) (..) (...) (1.5) (4.) (2:10.3) .", {"pauses": 6}),
        ("a [/] a [//] b [///] c [/-] d .", {"repeats": 4, "words": 5}),
        ("oh [x 4] .", {"repeats": 3, "words": 4}),
        ("<my word> [x 2] .", {"repeats": 1, "retraced_phrases": 1, "words": 4}),
        ("<a <b c> [/] d> [*] [//] e .", {"repeats": 2, "retraced_phrases": 2, "words": 5}),
        ("+< <a b> [>1] <c> [<] ⌈d⌉ .", {"words": 4}),
        ("<&-er &+t> [//] so .", {"fillers": 2, "repeats": 1, "retraced_phrases": 1, "words": 1}),
        ("so +..?", {"trailing_off": 1, "words": 1}),
        ('so +/. +//. +. +"/. [+ exc]', {"words": 1}),
        ("hm hmm Mhm &-hm &hmm rhythm ohm .", {"hm": 5, "fillers": 2, "words": 5}),
        ("runned [: ran] [* m:=ed] mouses [:: the mice] .", {"replacements": 2, "words": 2}),
        ("(a)bout nothin(g) (i)n(to) .", {"shortened": 3, "words": 3}),
        ("lo:ng so: hola@s:spa [= a:b (c)] .", {"lengthened": 2, "words": 3}),
        ("tea+pot sort_of , „ ‡ ↫d-d↫dog a^gain .", {"words": 4}),
    ],
)
def test_each_notation_is_counted(utterance, expected):
    assert counted(f"*PAR:\t{utterance}\n".encode()) == expected


@pytest.mark.parametrize(
    "content",
    [
        INTERVIEW.encode(),
        codecs.BOM_UTF8 + INTERVIEW.replace("\n", "\r\n").encode(),
        INTERVIEW.replace("\n", "\r").encode(),
        INTERVIEW.encode("utf-16"),
        INTERVIEW.encode("utf-16-le"),
        INTERVIEW.encode("latin-1"),
        INTERVIEW.replace("&-", "&").removesuffix("@End\n").encode(),
        INTERVIEW.replace("\t", "    ").replace("\n", " \n\n").encode(),
        INTERVIEW.replace("...", "…").encode("cp1252"),
        INTERVIEW.replace("\x15", "•").encode(),
        INTERVIEW.replace("\x151000_2500\x15", '\x15%snd:"a"_1000_2500-\x15').encode(),
        INTERVIEW.replace("is\n", 'is \x151000_1200\x15 \x15%pic:"p"\x15\n')
        .replace("1000_2500", "1300_2500")
        .encode(),
    ],
)
def test_every_way_of_saving_gives_the_same_result(content):
    assert counted(content) == INTERVIEW_COUNTS
    spans = [utterance.span for utterance in parse_chat(content).utterances]
    assert spans == [None, (1000, 2500), (2400, 3000), (3000, 3500)]


@pytest.mark.parametrize("rules", [participant_counts, authors_counts, authors_dialogue])
def test_no_header_reaches_a_feature(rules):
    edited = INTERVIEW.replace("MCI||Participant|22", "PAR INV hm &uh (.)||Participant|3 0")
    assert rules(parse_chat(edited.encode())) == rules(parse_chat(INTERVIEW.encode()))


def test_hard_spaces_are_spaces_under_the_authors_rules_too():
    line = "*PAR:\tgoed [: went] [* s:r] .\n"
    hard = parse_chat(line.replace(" ", "\u00a0").encode())
    assert authors_counts(hard) == authors_counts(parse_chat(line.encode()))


def test_the_worked_example_under_both_rule_sets(shared_data):
    text = (shared_data.parent / "corpora.md").read_text(encoding="utf-8")
    example = re.search(r"@UTF8\n.*?@End\n", text, re.DOTALL)[0]
    transcript = parse_chat(example.replace("•", "\x15").encode())
    assert authors_dialogue(transcript) == [True, True, False, False, True, False]
    assert authors_counts(transcript) == [3, 1, 0, 2, 1, 1, 1, 1, 1, 2, 33]
    assert dialogue(transcript.utterances) == [True, False, True]
    assert participant_counts(transcript) == [1, 3, 1, 2, 1, 1, 0, 1, 1, 1, 10]


def test_talkbanks_samples_have_the_utterances_that_their_index_lists(shared_data):
    index = (shared_data / "chat" / "SOURCE.md").read_text(encoding="utf-8")
    listed = {name: int(count) for name, count in re.findall(r"`([a-z-]+)` \((\d+)\)", index)}
    read = {path.stem: len(read_chat(path).utterances) for path in shared_data.glob("chat/*.cha")}
    assert len(read) == 25
    assert read == listed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("*PAR:\t<secret words .", "never closed"),
        ("*PAR:\tsecret> .", "closes no group"),
        ("*PAR:\tsecret [: word .", "no partner"),
        ("*PAR:\tsecret . \x15100_", "bullet is not closed"),
        ("*PAR:\t" + "<" * 33 + "secret" + ">" * 33, "limit of 32"),
        ("*PAR:\tsecret [x 100000]", "from 1 to 999"),
        ("*PAR secret .", "speaker is unclear"),
        ("secret .", "starts with"),
    ],
)
def test_a_fault_names_the_line_and_quotes_nothing(line, message):
    with pytest.raises(InputError, match=f"a.cha, line 2: .*{message}") as caught:
        parse_chat(f"@Begin\n{line}\n".encode(), "a.cha")
    assert "secret" not in str(caught.value)


def test_no_participant_and_too_large_a_file_are_refused(tmp_path):
    path = tmp_path / "a.cha"
    path.write_text("*INV:\thello .\n")
    with pytest.raises(InputError, match=r"a\.cha has no participant"):
        reading.of_participant(read_chat(path), path)
    path.write_bytes(b" " * (reading.MAX_BYTES + 1))
    with pytest.raises(InputError, match="5,000,000 bytes, the limit"):
        read_chat(path)


PIECES = st.sampled_from(
    [*"<>[]()+&:.*%@\t\n \x15_0é", "*PAR:\t", "\n*INV:\t", "[x 9]", "[/]", "word", "1_2", "@ID:"]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.one_of(st.binary(max_size=60), st.lists(PIECES).map("".join).map(str.encode)))
def test_any_input_gives_counts_or_our_own_error(content):
    try:
        transcript = parse_chat(b"*PAR:\tso " + content)
    except InputError:
        return
    assert all(word for u in transcript.utterances for word in spoken_words(u.tokens, "en"))
    assert min(participant_counts(transcript) + authors_counts(transcript)) >= 0


@pytest.mark.parametrize(
    "piece", ["(", "(a", "+", "a", "a:", "1", "1_", "&=", "[x 1", "•1", "<a> "]
)
def test_long_runs_that_would_stall_a_backtracking_parser(piece):
    """At this size, quadratic time would be minutes."""
    try:
        transcript = parse_chat(("*PAR:\t" + piece * 50_000).encode())
    except InputError as error:
        assert "line 1" in str(error)
    else:
        assert len(participant_counts(transcript)) == len(authors_counts(transcript))


def test_repetitions_cannot_multiply_without_bound():
    nested = "<" * 30 + "a" + "> [x 999]" * 30
    with pytest.raises(InputError, match="repeats"):
        parse_chat(f"*PAR:\t{nested}".encode())


def test_the_sequence_is_cut_at_32_and_padded_with_its_own_class():
    assert one_hot([True, False])[:3].tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert one_hot([True] * 40).sum(axis=0).tolist() == [0, 32, 0]


def test_rates_are_per_ten_seconds_with_words_in_fifties():
    assert rates(np.full((1, 11), 100.0), np.array([20.0])).tolist() == [[50] * 10 + [1]]


def test_the_participants_spans_leave_out_overlaps():
    spoken = [("PAR", (0, 10)), ("PAR", (15, 30)), ("INV", (25, 40)), ("PAR", (45, 50))]
    turns = [Turn(*turn) for turn in spoken]
    assert participant_spans(turns) == ((0, 10), (15, 25), (45, 50))
    assert floor_spans(turns) == ((0, 25), (45, 50))


def test_a_segmentation_gives_turns_in_order_of_time(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('"","speaker","begin","end"\n1,PAR,90,99\n2,INV,0,5\n3,par,5,50\n4,INV,50,90\n')
    assert dialogue(read_segmentation(path)) == [True, False, True]
    for rows in ("", "INV,0,5\n"):
        path.write_text(f"speaker,begin,end\n{rows}")
        assert not any(turn.by_participant for turn in read_segmentation(path))
    path.write_text("speaker,begin,end\nPAR,0,5\nPAR,9,7\n")
    with pytest.raises(InputError, match="row 3"):
        read_segmentation(path)
