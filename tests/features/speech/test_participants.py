"""Who is heard and which words count. Each person hums a pitch of their own."""

import json

import numpy as np
import pytest
import soundfile

from deepsplit import InputError, SpeechFeatures, SpeechSource, read_corpus
from features.speech.speakers import diarization
from features.speech.speakers.voices import Voices
from features.speech.transcripts.turns import Turn

RATE, HOST, GUEST = 16_000, 310, 130
TURNS = [
    (HOST, 0, 1, "where did you grow up"),
    (GUEST, 1, 4, "on a farm near the coast with my aunt and her seven sheep"),
    (HOST, 4, 5, "and later"),
    (GUEST, 5, 7, "in town above the bakery"),
]
SAID = {who: sum(len(t[3].split()) for t in TURNS if t[0] == who) for who in (HOST, GUEST)}


class Heard(SpeechSource):
    name = "heard"

    def measure(self, recording):
        spectrum = np.abs(np.fft.rfft(recording.samples.astype(float))) ** 2
        hertz = np.fft.rfftfreq(len(recording.samples), 1 / RATE)
        return {
            "guest_share": round(spectrum[hertz < (HOST + GUEST) / 2].sum() / spectrum.sum(), 1),
            "words": len(recording.words) if recording.has("words") else 0,
        }


def heard(folder, **options):
    return tuple(
        SpeechFeatures([Heard()], **options).fit_transform(read_corpus(folder))["heard"].iloc[0]
    )


def write_audio(path, stereo=False, seconds=7):
    time = np.arange(seconds * RATE) / RATE
    channels = np.random.default_rng(0).normal(0, 1e-3, (2, len(time)))
    for who, start, end, _ in TURNS:
        hum = np.sin(2 * np.pi * who * time) * (0.3 + 0.1 * np.sin(25 * time))
        channels[int(who == GUEST)] += hum * (time >= start) * (time < end)
    soundfile.write(path, channels.T if stereo else channels.sum(axis=0), RATE)


def write_marks(folder, suffix, host="INV", guest="PAR", turns=TURNS):
    rows = [({HOST: host, GUEST: guest}[who], *rest) for who, *rest in turns]
    form = {
        "cha": "*{0}:\t{3} . \x15{1}000_{2}000\x15\n",
        "vtt": "\n00:0{1}.000 --> 00:0{2}.000\n<v {0}>{3}.\n",
        "srt": "1\n00:00:0{1},000 --> 00:00:0{2},000\n{3}.\n\n",
        "txt": "{0}: {3}.\n",
        "csv": "{0},{1}000,{2}000\n",
        "rttm": "SPEAKER a 1 {1} {4} <NA> <NA> {0} <NA> <NA>\n",
    }[suffix]
    head = {"vtt": "WEBVTT\n", "csv": "speaker,begin,end\n"}.get(suffix, "")
    lines = (form.format(*row, row[2] - row[1]) for row in rows)
    (folder / f"a.{suffix}").write_text(head + "".join(lines))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """One interview, and no pretrained extra."""
    monkeypatch.setattr(diarization, "is_installed", lambda: False)
    write_audio(tmp_path / "a.wav")
    return tmp_path


@pytest.fixture
def diarizer(folder, monkeypatch):
    """Stands in for the voice encoder, and lists the recordings that it was asked about."""
    asked = []

    def find_voices(path, content, marks):
        asked.append(path.name)
        labels = {HOST: "first", GUEST: "second"}
        return Voices.from_turns([Turn(labels[w], (1000 * a, 1000 * b)) for w, a, b, _ in TURNS])

    monkeypatch.setattr(diarization, "find_voices", find_voices)
    monkeypatch.setattr(diarization, "made_with", lambda: {"test": str(folder)})
    return asked


@pytest.mark.parametrize(
    ("suffix", "host", "guest"),
    [
        ("cha", "INV", "PAR"),
        ("vtt", "Interviewer", "Maud"),
        ("vtt", "Kim", "Maud"),
        ("csv", "doctor", "patient"),
        ("rttm", "SPEAKER_01", "SPEAKER_00"),
    ],
)
def test_marks_keep_the_interviewer_out_by_default(folder, suffix, host, guest):
    write_marks(folder, suffix, host, guest)
    assert heard(folder) == (1, SAID[GUEST] * (suffix in ("cha", "vtt")))
    assert heard(folder, voice="all")[0] == heard(folder, preset="paper")[0] == 0.7


@pytest.mark.parametrize(
    ("speaker", "expected"),
    [
        ("first", (0, SAID[HOST])),
        ("Second", (1, SAID[GUEST])),
        ("kim", (0, SAID[HOST])),
        ("most", (1, SAID[GUEST])),
        ("all", (0.7, SAID[HOST] + SAID[GUEST])),
    ],
)
def test_the_speaker_can_be_named_and_a_manifests_column_outranks_that(folder, speaker, expected):
    write_marks(folder, "vtt", "Kim", "Maud")
    assert heard(folder, speaker=speaker) == expected
    (folder / "manifest.csv").write_text(f"id,audio,transcript,speaker\na,a.wav,a.vtt,{speaker}\n")
    assert heard(folder, speaker="Maud") == expected


@pytest.mark.parametrize(("speaker", "share"), [(None, 1), ("left", 0), ("right", 1)])
def test_channels_tell_people_apart(folder, speaker, share):
    write_audio(folder / "a.wav", stereo=True)
    assert heard(folder, speaker=speaker)[0] == share


def test_an_untimed_dialogue_gives_the_words_and_says_which_voice_is_theirs(folder, diarizer):
    write_marks(folder, "txt", "Interviewer", "Participant")
    assert heard(folder) == (1, SAID[GUEST])
    write_marks(folder, "txt", "Participant", "Interviewer")  # who now says far less
    assert heard(folder) == (0, SAID[HOST])
    assert diarizer == ["a.wav"]  # and then the cache


def test_a_slow_patient_with_few_words_is_not_taken_for_the_interviewer(folder, monkeypatch):
    """The interviewer has most of the words, in a little less of the time."""
    turns = [Turn("first", (0, 1000)), Turn("second", (1000, 4000)), Turn("first", (4000, 5000))]
    monkeypatch.setattr(diarization, "find_voices", lambda *_: Voices.from_turns(turns))
    monkeypatch.setattr(diarization, "made_with", lambda: {"test": str(folder)})
    (folder / "a.txt").write_text("INV: tell me all about where you grew up\nPAR: a farm\nINV: and")
    assert heard(folder) == (1, 2)


def test_marked_recordings_teach_the_interviewers_voice(folder, monkeypatch):
    """In the unmarked one, the interviewer says most. In the marked one, the participant does."""

    def find_voices(path, content, marks):
        if marks:
            return Voices(marks, {"0": np.eye(256)[0], "1": np.eye(256)[1]}, evidence=np.inf)
        turns = (Turn("first", (1000, 4000)), Turn("second", (4000, 5000)))
        return Voices(turns, {"first": np.eye(256)[0], "second": np.eye(256)[2]}, evidence=5)

    monkeypatch.setattr(diarization, "find_voices", find_voices)
    monkeypatch.setattr(diarization, "made_with", lambda: {"test": str(folder)})
    write_marks(folder, "rttm")
    write_audio(folder / "b.wav", seconds=8)
    # A transcript that leaves out the opening question does not overrule the voice.
    (folder / "b.txt").write_text("PAR: on a farm\nINV: and after that\n")
    table = SpeechFeatures([Heard()]).fit_transform(read_corpus(folder))["heard"]
    assert table["guest_share"].to_dict() == {"a": 1, "b": 0}


def test_a_segmentation_times_an_untimed_transcript(folder, diarizer):
    write_marks(folder, "txt")
    write_marks(folder, "rttm")
    assert heard(folder) == (1, SAID[GUEST])
    assert not diarizer


def test_captions_with_no_speakers_are_shared_out_by_the_sound(folder, diarizer):
    write_marks(folder, "srt")
    assert heard(folder) == (1, SAID[GUEST])


def test_words_alone_need_no_voices(folder, diarizer):
    write_marks(folder, "txt")
    SpeechFeatures(["lexical"]).fit(read_corpus(folder))
    assert not diarizer


def test_interventions_can_be_had_from_the_sound(folder, diarizer):
    (steps,) = SpeechFeatures(["interventions"]).fit_transform(read_corpus(folder))["interventions"]
    assert steps.argmax(axis=1)[:4].tolist() == [1, 2, 1, 0]


def test_a_talkative_interviewer_does_not_lower_the_rates(folder):
    write_marks(folder, "cha")
    options = [{}, {"voice": "all"}]
    own, whole = (
        SpeechFeatures(["disfluency"], **o).fit_transform(read_corpus(folder)) for o in options
    )
    assert own["disfluency"]["words"].item() == pytest.approx(SAID[GUEST] / 50 * 10 / 5)
    assert whole["disfluency"]["words"].item() == pytest.approx(SAID[GUEST] / 50 * 10 / 7)


def test_a_model_of_format_2_goes_on_hearing_unmarked_recordings_whole(folder, diarizer):
    SpeechFeatures([Heard()]).fit(corpus := read_corpus(folder)).save(folder / "model")
    assert SpeechFeatures.load(folder, [Heard()]).transform(corpus)["heard"].iloc[0, 0] == 1
    old = {
        "format_version": 2,
        "sources": [{"name": "heard", "origin": "user"}],
        "reading": {"voice": "participant"},
    }
    (folder / "model" / "speech.json").write_text(json.dumps(old))
    (folder / "a.txt").write_text("Nobody is named here.")
    found = SpeechFeatures.load(folder, [Heard()]).transform(read_corpus(folder))["heard"]
    assert found.iloc[0].tolist() == [0.7, 4]


def test_new_files_need_not_have_trainings_name_but_a_new_name_is_checked(folder):
    write_marks(folder, "vtt", "Kim", "Client")
    corpus = read_corpus(folder).iloc[[0] * 5].assign(participant=list("abcde"))
    features = SpeechFeatures([Heard()], speaker="Client").fit(corpus)
    write_marks(folder, "vtt", "INV", "PAR")
    assert features.transform(corpus)["heard"]["guest_share"].eq(1).all()
    with pytest.raises(InputError, match="has a speaker 'Cleint'"):
        features.set_params(speaker="Cleint").transform(corpus)


def test_one_persons_name_is_not_saved(folder):
    write_marks(folder, "vtt", "Kim", "Maud")
    corpus = read_corpus(folder).iloc[[0] * 6]
    corpus = corpus.assign(participant=list("abcdef"), speaker=[None, *["second"] * 5])
    SpeechFeatures(["lexical"], speaker="Maud").fit(corpus).save(folder / "model")
    assert "maud" not in (folder / "model" / "speech.json").read_text().lower()


@pytest.mark.parametrize(
    ("marks", "options", "message"),
    [
        (("cha", "INV", "INV"), {}, r"a\.cha has no participant"),
        (("rttm", "INV", "INV"), {}, r"a\.rttm has no participant"),
        (("rttm", "A", "B"), {"speaker": "C"}, r"a\.rttm has no speaker 'C'"),
        (("rttm", "A", "B"), {"speaker": "third"}, "'third' is not in the recording"),
        (
            ("rttm", "INV", "PAR", [(GUEST, 1, 60, "")]),
            {},
            r"a\.rttm runs past the end of .*a\.wav",
        ),
        (("rttm", "A", "B", [(HOST, 0, 3, ""), (GUEST, 3, 6, "")]), {}, "unclear.*--speaker"),
        ((), {"speaker": "Maud"}, "No transcript or segmentation has a speaker 'Maud'"),
        (("cha", "INV", "PAR"), {"speaker": "secnd"}, "has a speaker 'secnd'"),
        (("rttm", "INV", "PAR", [(HOST, 0, 7, ""), TURNS[1]]), {}, "no turn in which nobody else"),
        ((), {"speaker": "left"}, "that channel has no voice of its own"),
    ],
)
def test_bad_marks_get_one_message(folder, marks, options, message):
    if marks:
        write_marks(folder, *marks)
    with pytest.raises(InputError, match=message) as caught:
        heard(folder, **options)
    assert "faults" not in str(caught.value).replace(str(folder), "")


def test_without_the_extra_a_long_unmarked_recording_has_three_cures(folder):
    write_audio(folder / "a.wav", seconds=31)
    with pytest.raises(InputError, match=r"pretrained.*segmentation.*--speaker all"):
        heard(folder)
    assert heard(folder, speaker="all")[0] == 0.7


@pytest.mark.parametrize(
    ("suffix", "message"), [("cha", "runs past the end"), ("txt", "cut short.*too fast")]
)
def test_audio_that_is_cut_short_against_its_transcript_is_refused(folder, suffix, message):
    write_marks(folder, suffix)
    write_audio(folder / "a.wav", seconds=3)
    with pytest.raises(InputError, match=message):
        heard(folder)


def test_a_truncated_file_is_refused_beside_an_untimed_transcript(folder):
    write_marks(folder, "txt")
    (folder / "a.wav").write_bytes((folder / "a.wav").read_bytes()[: 2 * 4 * RATE])
    with pytest.raises(InputError, match="its header promises more"):
        heard(folder)
