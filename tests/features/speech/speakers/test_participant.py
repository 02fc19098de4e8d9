"""The choice of the participant, on voices with made-up prints."""

import numpy as np
import pytest

from features.speech.speakers.interviewers import FILE, Interviewers
from features.speech.speakers.participant import choose_participants
from features.speech.speakers.voices import ORDINALS, Voices
from features.speech.transcripts.turns import Turn

RNG = np.random.default_rng(0)


def print_of(person):
    """Strangers have a product of about 0.7, as real prints do."""
    own = np.random.default_rng(list(person.encode())).normal(size=256)
    vector = 0.7**0.5 + 0.3**0.5 * own + RNG.normal(0, 0.1, 256)
    return vector / np.linalg.norm(vector)


def talk(evidence=5.0, **seconds):
    """By person, in order of speaking, how long they speak."""
    edges = 1000 * np.cumsum([0, *seconds.values()])
    turns = tuple(Turn(ORDINALS[n], (edges[n], edges[n + 1])) for n in range(len(seconds)))
    return Voices(turns, dict(zip(ORDINALS, map(print_of, seconds), strict=False)), {}, evidence)


def resembling(known, product):
    """A print with this product with the `known` one."""
    other = RNG.normal(size=256)
    other -= (other @ known) * known
    return product * known + (1 - product**2) ** 0.5 * other / np.linalg.norm(other)


def chosen(found, named=None, people=None, known=None):
    choices, _ = choose_participants(found, named or {}, people or {}, known)
    return {name: choice.speaker for name, choice in choices.items()}


def clinic(count=8, said=(10, 10, 10, 60)):
    """Two interviewers take turns, and speak first. The patients all speak for 30 s."""
    return {f"r{n}": talk(**{f"host{n % 2}": said[n // 2 % 4], f"p{n}": 30}) for n in range(count)}


def test_a_voice_that_recurs_is_the_interviewer_however_much_it_says():
    choices, learnt = choose_participants(clinic(), {}, {})
    assert {(c.speaker, c.chosen_by) for c in choices.values()} == {("second", "interviewer")}
    assert [turn.speaker for turn in choices["r7"].coded_turns] == ["INV", "PAR"]
    assert len(learnt.prints) == 2 and not learnt.amount_is_reliable


@pytest.mark.parametrize(("said", "expected"), [((10, 10, 10, 10), "second"), ((10, 60) * 2, "")])
def test_amount_decides_for_a_stranger_unless_the_corpus_shows_that_it_misleads(said, expected):
    assert chosen(clinic(said=said) | {"new": talk(locum=10, q=40)})["new"] == expected


def test_an_even_talk_with_nobody_known_is_unclear_and_names_the_cure():
    choices, _ = choose_participants({"a": talk(x=30, y=48)}, {}, {})
    assert (choices["a"].speaker, choices["a"].coded_turns) == ("", ())
    assert "--speaker" in choices["a"].problem


def test_a_patient_who_returns_is_no_interviewer():
    visits = {
        f"v{n}": talk(**{"ana": 9, host: 40}) for n, host in enumerate(["host0", "host1"] * 2)
    }
    found = chosen(clinic() | visits | {"last": talk(locum=10, ana=40)})
    assert [found[name] for name in visits] == ["first"] * 4
    assert found["last"] != "first"


def test_nor_is_one_who_has_met_more_people_than_her_interviewers_have():
    visits = {host: talk(**{host: 40, "ana": 10}) for host in "wxyz"}
    assert chosen(visits, dict.fromkeys("xyz", "second"))["w"] == ""


@pytest.mark.parametrize(("product", "rule"), [(0.94, "amount"), (0.99, "interviewer")])
def test_a_voice_heard_only_twice_must_be_very_alike_to_count(product, rule):
    found = {"a": talk(x=10, p=40), "b": talk(y=10, q=40)}
    found["b"].prints["first"] = resembling(found["a"].prints["first"], product)
    assert choose_participants(found, {}, {})[0]["b"].chosen_by == rule


@pytest.mark.parametrize(("seconds", "expected"), [(25, "second"), (35, "")])
def test_an_interviewer_in_another_room_is_known_if_the_amount_agrees(seconds, expected):
    known, voices = Interviewers(print_of("host")[None]), talk(host=seconds, q=30)
    voices.prints["first"] = resembling(known.prints[0], 0.89)
    assert chosen({"a": voices}, known=known) == {"a": expected}


def test_a_named_participants_spouse_is_not_remembered_as_an_interviewer():
    _, learnt = choose_participants({"a": talk(host=20, spouse=10, p=30)}, {"a": "third"}, {})
    assert not len(learnt.prints)


def test_a_recurring_voice_that_may_be_either_is_asked_about_unless_people_are_named():
    visits = {host: talk(**{host: 10, "ana": 40}) for host in ("x", "y", "z")}
    assert set(chosen(visits).values()) == {""}
    assert set(chosen(visits, people=dict.fromkeys(visits, "ana")).values()) == {"second"}


def test_a_participant_who_sounds_like_the_interviewer_is_reported():
    voices = talk(host0=10, q=30)
    voices.prints["second"] = 0.95 * voices.prints["first"]
    choices, _ = choose_participants(clinic() | {"a": voices}, {}, {})
    assert choices["a"].speaker == "second" and "Listen" in choices["a"].doubt
    assert not choices["r0"].doubt


def test_the_same_pair_twice_shows_no_interviewer():
    choices, learnt = choose_participants({n: talk(x=10, ana=40) for n in "ab"}, {}, {})
    assert (choices["a"].chosen_by, len(learnt.prints)) == ("amount", 0)


@pytest.mark.parametrize(("spouse", "expected"), [(8, "third"), (28, "")])
def test_beside_a_spouse_the_participant_must_say_clearly_more(spouse, expected):
    choices, _ = choose_participants(clinic() | {"a": talk(host0=90, spouse=spouse, q=30)}, {}, {})
    assert choices["a"].speaker == expected
    if expected:
        assert [turn.speaker for turn in choices["a"].coded_turns] == ["INV", "IN2", "PAR"]
        assert "third person" in choices["a"].doubt


def test_naming_one_participant_settles_the_interviewers_other_recordings():
    found = {"a": talk(host=40, p=10), "b": talk(q=10, host=40)}
    assert chosen(found) == {"a": "", "b": ""}
    assert chosen(found, {"a": "second"}) == {"a": "second", "b": "first"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("First", "first"),
        ("most", "second"),
        ("right", "first"),
        ("all", "all"),
        ("third", ""),
        ("Bo", ""),
    ],
)
def test_a_named_speaker_is_taken_or_reported(name, expected):
    voices = Voices(talk(x=10, y=11).turns, channels={"first": 1, "second": 0}, evidence=np.inf)
    choices, _ = choose_participants({"a": voices}, {"a": name}, {})
    assert choices["a"].speaker == expected
    assert (repr(name) in choices["a"].problem) == (not expected)


def test_the_corpus_settles_a_doubtful_split():
    monologues = {f"m{n}": Voices() for n in range(9)}
    assert chosen(monologues | {"a": talk(0.8, x=5, y=20)})["a"] == "all"
    assert chosen(monologues | {"a": talk(3.0, x=5, y=20)})["a"] == "second"
    weak = {"a": talk(0.3, host0=5, y=20), "b": talk(0.3, x=5, z=20)}
    assert list(chosen(clinic() | weak).values())[-2:] == ["second", "all"]


def test_one_voice_is_reported_among_interviews_but_not_among_monologues():
    choices, learnt = choose_participants(clinic() | {"a": Voices()}, {}, {})
    assert "One voice" in choices["a"].doubt
    assert choose_participants({"a": Voices()}, {}, {}, learnt)[0]["a"].doubt
    assert not choose_participants({"a": Voices(), "b": talk(x=5, y=20)}, {}, {})[0]["a"].doubt


def test_a_full_name_that_recurs_is_an_interviewer_and_a_tools_label_is_not():
    def meeting(*names):
        return Voices.from_turns([Turn(name, None, ("word",) * 50) for name in names])

    guests = ["ANA LIMA", "BO CHEN", "CY PARK", "DI ROSSI"]
    assert list(chosen({g: meeting(g, "DR. OKAFOR") for g in guests}).values()) == guests
    assert set(chosen({g: meeting(g, "SPEAKER ONE") for g in guests}).values()) == {""}


@pytest.mark.parametrize(("said", "alone"), [((10,) * 4, "first"), ((10, 60) * 2, "")])
def test_new_recordings_go_by_the_saved_prints_or_else_by_a_reliable_amount(tmp_path, said, alone):
    _, learnt = choose_participants(clinic(said=said), {}, {})
    learnt.write(tmp_path)
    new = {"a": talk(host1=50, q=10)}
    assert chosen(new, known=Interviewers.read(tmp_path, learnt.summary)) == {"a": "second"}
    (tmp_path / FILE).unlink()
    assert chosen(new, known=Interviewers.read(tmp_path, learnt.summary)) == {"a": alone}


def test_a_model_that_never_heard_two_people_asks():
    _, learnt = choose_participants({"a": Voices()}, {}, {})
    assert chosen({"b": talk(x=10, y=50)}, known=learnt) == {"b": ""}
