import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from configs.errors import InputError, InputWarning
from features.problems import Problems
from features.speech.corpora import tree
from features.speech.corpora.finding import find_corpus, find_recordings
from features.speech.corpora.labels import TARGET
from features.speech.corpora.table import corpus_table, read_corpus
from features.speech.reading import read_recordings
from features.speech.stored import Reading
from features.speech.transcripts.disfluency import COUNTS, participant_counts
from pipeline._run.formats import write_csv
from tests.features.speech.transcripts.tools import word


def cha(age="", sex="", mmse=""):
    return f"@ID:\teng|Own|PAR|{age}|{sex}|||Participant|{mmse}||\n*PAR:\tyes .\n"


ADRESS = {
    "d/train/cc_meta_data.txt": "ID ; age; gender ; mmse\nS1 ; 60; female ; NA\nS2 ; 61; male ; 29",
    "d/train/cd_meta_data.txt": "ID   ; age; gender ; mmse\nS3 ; 62; male ; 11\n",
    "d/train/Full_wave_enhanced_audio/cc/S1.wav": "1",
    "d/train/Full_wave_enhanced_audio/cc/S2.wav": "2",
    "d/train/Full_wave_enhanced_audio/cd/S3.wav": "3",
    "d/train/Normalised_audio-chunks/cd/S3-1-0-90.wav": "chunk",
    "d/train/transcription/cc/S2.cha": cha(mmse="5"),
    "d/train/transcription/cd/S3.cha": cha(),
    "d/test/Full_wave_enhanced_audio/S4.wav": "4",
    "d/test/Full_wave_enhanced_audio/S5.wav": "5",
    "d/test/transcription/S4.cha": cha(sex="male", mmse="_Y_"),
    "d/test/test_results.txt": "ID ; Prediction\nS4 ; \nS5 ; \n",
    "d/MANIFEST.txt": "a list of checksums",
    "d/README.txt": "ID and MMSE; see, for example,\nS1, S2\n",
    "d/labels.txt": "ID; age; gender; Label ; mmse\nS5 ; 71 ; 1 ; 0 ; 28\nS4 ; 70 ; 1 ; 1 ; 17\n",
}
PITT = {
    "Pitt/Control/cookie/007-0.cha": cha("70;", "female", "30"),
    "Pitt/Control/cookie/007-2.cha": cha("72;06.", "female"),
    "Pitt/Dementia/cookie/010-0.cha": cha(mmse="14"),
    "Pitt/Dementia/fluency/010-0.cha": cha(mmse="3"),
    "Media/Dementia/Cookie/WAV/010-0.wav": "wav",
    "Pitt/Dementia/cookie/010-0.mp3": "mp3",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def read(path, layout=None, **options):
    problems = Problems()
    corpus = find_corpus(path, problems, layout)
    facts = corpus_table(corpus, problems, **options).rename(columns={TARGET: "target"})
    problems.stop_on_faults()
    return corpus, facts, problems


def scores(facts):
    return facts["target"].dropna().to_dict()


@pytest.mark.parametrize(
    "rename",
    [
        str,
        str.upper,
        lambda name: name.replace("d/t", "é x/ADReSS-train/d/t", "/train/" in name),
        lambda name: name.replace("d/labels.txt", "else/where/ADReSS 2020 test result.csv"),
    ],
)
def test_adress_is_joined_by_id_however_it_was_unpacked(tmp_path, rename):
    litter = {f"__MACOSX/{name}": "x" for name in ADRESS} | {"d/test/transcription/._S5.cha": "x"}
    write(tmp_path, {rename(name): text for name, text in ADRESS.items()} | litter)
    corpus, facts, problems = read(tmp_path)
    assert corpus.layout == "adress"
    assert [each.audio.read_text() for each in corpus.recordings] == list("12345")
    assert [each.transcript and each.transcript.stem for each in corpus.recordings] == [
        *(None, "S2", "S3", "S4", None)
    ]
    assert scores(facts) == {"S2": 29, "S3": 11, "S4": 17, "S5": 28}
    assert list(facts["split"]) == ["train"] * 3 + ["test"] * 2
    assert list(facts["diagnosis"]) == ["control", "control", "dementia", "dementia", "control"]
    assert list(facts["sex"]) == ["female"] + ["male"] * 4  # S4's header shows what 1 means
    assert not problems.notes


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfid,MMSE\r\ns4,17\r\n\r\nS5.wav,28\r\n",
        "Scores\n\nSubject\tmmse\nS4\t17,0\nS5\t28,0\n".encode("utf-16"),
    ],
)
def test_labels_are_found_as_people_save_them(tmp_path, content):
    (write(tmp_path, ADRESS) / "d/labels.txt").write_bytes(content)
    assert scores(read(tmp_path)[1]) == {"S2": 29, "S3": 11, "S4": 17, "S5": 28}


def test_the_releases_own_metadata_outranks_a_stray_table_and_labels_outrank_both(tmp_path):
    write(tmp_path, ADRESS | {"old.csv": "id,mmse\nS1,30\nS2,1\n"})
    assert scores(read(tmp_path)[1]) == {"S2": 29, "S3": 11, "S4": 17, "S5": 28}
    assert scores(read(tmp_path, labels=tmp_path / "old.csv")[1])["S2"] == 1


def test_faults_in_metadata_are_listed_together(tmp_path):
    broken = {
        "d/train/cc_meta_data.txt": "ID;mmse\nS1;99\nS2;29\n",
        "d/train/cd_meta_data.txt": "ID;mmse\nS3;low\n",
        "copy.csv": "ID,mmse\nS4,18\n",
        "ragged.csv": "ID,age,mmse\nS4,70,17\nS5,28\n",
    }
    with pytest.raises(InputError) as caught:
        read(write(tmp_path, ADRESS | broken))
    for part in ("4 faults", "this is 99", "'low' is not", "copy.csv, row 2", "ragged.csv, row 3"):
        assert part in str(caught.value)


def test_a_second_copy_is_harmless_only_if_it_is_the_same(tmp_path):
    write(tmp_path / "one", ADRESS), write(tmp_path / "two", ADRESS)
    assert len(read(tmp_path)[1]) == 5
    write(tmp_path / "two", {"d/test/Full_wave_enhanced_audio/S4.wav": "other"})
    with pytest.raises(InputError, match=r"share an ID \('S4'\)"):
        read(tmp_path)


def test_pitt_takes_cookie_only_and_fills_scores_from_its_spreadsheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["term", "meaning"], ["mms", "first visit"]):
        book.active.append(row)
    sheet = book.create_sheet("data")
    for row in (["Pitt"], [], ["id", "educ", "mms", "mmse3"], [7, 12, 1, 26], [10, 9, 2, None]):
        sheet.append(row)
    book.save(write(tmp_path, PITT) / "PItt-data.xlsx")
    corpus, facts, problems = read(tmp_path)
    assert scores(facts) == {"007-0": 30, "007-2": 26, "010-0": 14}
    assert list(facts["participant"]) == ["007", "007", "010"]
    assert list(facts["education"]) == [12, 12, 9]
    assert list(facts["age"][:2]) == [70, 72]
    assert corpus.recordings[2].audio.suffix == ".wav"
    assert "fluency" in str(problems.notes)


def test_several_corpora_are_never_mixed(tmp_path):
    write(tmp_path, ADRESS | PITT)
    with pytest.raises(InputError, match=r"'adress', 'pitt'.*--corpus"):
        read(tmp_path)
    assert len(read(tmp_path, "Pitt")[1]) == 3
    with pytest.raises(InputError, match="no 'adresso' corpus"):
        read(tmp_path, "adresso")


def test_adresso_skips_the_progression_task(tmp_path):
    files = {
        "diagnosis/train/audio/ad/adrso1.wav": "",
        "diagnosis/train/segmentation/ad/adrso1.csv": "speaker,begin,end\nPAR,0,900\n",
        "diagnosis/test-dist/segmentation/adrsdt1.csv": "speaker,begin,end\nINV,0,900\n",
        "diagnosis/train/adresso-train-mmse-scores.csv": '"","adressfname","mmse"\n"1","adrso1",9',
        "diagnosis/test-dist/audio/adrsdt1.mp3": "",
        "progression/train/audio/decline/adrsp1.wav": "",
        "progression/test-dist/audio/adrspt1.wav": "",
        "task1.csv": "ID,Dx\nadrsdt1,Control\n",
        "task2.csv": "ID,MMSE\nadrsdt1,27\n",
    }
    corpus, facts, _ = read(write(tmp_path, files))
    assert (corpus.layout, scores(facts)) == ("adresso", {"adrsdt1": 27, "adrso1": 9})
    assert list(facts["diagnosis"]) == ["control", "dementia"]
    assert [each.segmentation and each.segmentation.stem for each in corpus.recordings] == [
        None,
        "adrso1",
    ]


def test_adress_m_trains_on_english_and_the_greek_sample(tmp_path):
    header = "adressfname,age,gender,educ,dx,mmse\n"
    files = {
        "train/adrso1.mp3": "",
        "sample-gr/madrs-smpl1.wav": "",
        "test-gr/madrs2.wav": "",
        "training-groundtruth.csv": header + "adrso1,60,male,NA,ProbableAD,12",
        "sample-gr-groundtruth.csv": header + "madrs-smpl1,61,female,6,Control,30",
        "test-gr-groundtruth.csv": header + "madrs2,62,male,16,Control,25",
        "ADReSS-M-format_task2.csv": "adressfname,mmse\nmadrs2,\n",
    }
    corpus, facts, _ = read(write(tmp_path, files))
    assert (corpus.layout, list(facts["target"])) == ("adress-m", [12, 30, 25])
    assert list(facts["split"]) == ["train", "train", "test"]
    assert list(facts["language"]) == ["English", "Greek", "Greek"]
    np.testing.assert_array_equal(facts["education"], [np.nan, 6, 16])


def test_taukadial_knows_its_participants(tmp_path):
    files = {
        **{f"T/train/taukdial-002-{task}.wav": "" for task in (1, 2)},
        "T/test/taukdial-001-1.wav": "",
        "T/train/groundtruth.csv": "tkdname,sex,mmse,dx\n"
        + "".join(f"taukdial-002-{task}.wav,F,24,MCI\n" for task in (1, 2)),
        "testgroundtruth.csv": "tkdname;sex;mmse;dx\ntaukdial-001-1.wav;M;29;NC\n",
    }
    _, facts, _ = read(write(tmp_path, files))
    assert list(facts["participant"]) == ["001", "002", "002"]
    assert list(facts["target"]) == [29, 24, 24]
    assert list(facts["sex"]) == ["male", "female", "female"]


def test_a_manifest_keeps_ids_as_typed_and_takes_any_target(tmp_path):
    rows = (
        "ID;Audio;transcript;participant;split;site;moca\n"
        "007;in\\a.wav;a.cha;Ann;Train;north;41,5\n7;b.wav;NA; ann ;TEST;south;\n"
    )
    write(tmp_path, {"study.csv": rows, "in/a.wav": "", "b.wav": "", "a.cha": cha()})
    for path in (tmp_path, tmp_path / "study.csv"):
        _, facts, _ = read(path, target="MoCA", extra=["site"])
        assert scores(facts) == {"007": 41.5}
        assert facts[["participant", "split", "site"]].to_numpy().tolist() == [
            ["Ann", "train", "north"],
            ["Ann", "test", "south"],
        ]


def test_every_fault_of_a_manifest_is_named_by_row(tmp_path):
    rows = "id,audio,split\na,a.wav,train\nA,b.wav,train\nc,gone.wav,test\nd,a.wav,dev\n"
    with pytest.raises(InputError) as caught:
        read(write(tmp_path, {"manifest.csv": rows, "a.wav": "", "b.wav": ""}))
    for part in ("row 3: the id", "row 4: there is no file", "row 5: the split", "in row 2 too"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("files", "cure"),
    [
        ({"a.txt": ""}, "manifest.csv"),
        ({"a.zip": ""}, "Unpack 'a.zip'"),
        ({"a.m4a": ""}, "--labels"),
    ],
)
def test_a_wrong_folder_gets_a_cure(tmp_path, files, cure):
    with pytest.raises(InputError, match=f"No speech corpus was found in .*{cure}"):
        read(write(tmp_path, files))


def test_the_walk_ends_despite_a_circular_link_and_at_its_limit(tmp_path, monkeypatch):
    (write(tmp_path, ADRESS) / "d" / "loop").symlink_to(tmp_path)
    (tmp_path / "a shortcut").symlink_to(tmp_path / "d" / "test" / "Full_wave_enhanced_audio")
    assert sum(bool(each.audio) for each in read(tmp_path)[0].recordings) == 5
    monkeypatch.setattr(tree, "MAX_ENTRIES", 5)
    with pytest.raises(InputError, match="the limit"):
        read(tmp_path)


def test_new_recordings_pair_by_name(tmp_path):
    write(tmp_path, {"a.wav": "", "text/A.cha": "", "b.cha": "", "c.flac": "", "c.cha": ""})
    found = find_recordings(tmp_path, Problems()).recordings
    assert [(each.id, bool(each.audio), bool(each.transcript)) for each in found] == [
        *(("a", True, True), ("b", False, True), ("c", True, True))
    ]
    assert find_recordings(tmp_path / "c.flac", Problems()).recordings == found[2:]


@pytest.mark.parametrize("coding", ["new", "old"])
def test_all_counts_and_scores_of_the_stand_in_equal_its_truth(shared_data, tmp_path, coding):
    script = shared_data.parent / "standin.py"
    subprocess.run([sys.executable, script, tmp_path / "c", "--coding", coding], check=True)
    truth = pd.read_csv(tmp_path / "c.truth.csv", index_col="id")
    _, facts, _ = read(tmp_path / "c")
    recordings = read_recordings(facts.drop(columns="audio"), Reading(), Problems())
    counts = [participant_counts(each.transcript) for each in recordings]
    assert list(facts.index) == list(truth.index)
    np.testing.assert_array_equal(counts, truth[list(COUNTS)])
    assert (facts["target"] == truth["mmse"]).sum() == 127  # one is NA
    assert list(facts["sex"]) == list(truth["sex"])


def test_pitt_never_mixes_denoised_audio_with_the_originals(tmp_path):
    audio = {
        "Media/Control/cookie/007-0c.mp3": "original",
        "Media/Control/cookie/0wav/007-0.wav": "denoised",
        "Media/Control/cookie/0wav/007-2.wav": "denoised",
    }
    corpus, facts, problems = read(write(tmp_path, PITT | audio))
    assert [each.audio and each.audio.read_text() for each in corpus.recordings] == [
        *("original", None, "wav")
    ]
    assert list(facts["visit"]) == [0, 2, 0]
    assert "denoised audio was skipped" in str(problems.notes)


def test_pitts_entry_age_fills_in_for_a_header(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "entryage"], [7, 60], [10, 81]):
        book.active.append(row)
    book.save(write(tmp_path, PITT | {"Pitt/Dementia/cookie/010-3.cha": cha()}) / "PItt-data.xlsx")
    assert list(read(tmp_path)[1]["age"]) == [70, 72, 81, 84]


def test_a_releases_diagnosis_is_one_target_however_it_is_given(tmp_path):
    facts = read(write(tmp_path, ADRESS), target="diagnosis")[1]
    assert list(facts["target"]) == ["control", "control", "dementia", "dementia", "control"]


def test_a_manifests_diagnosis_stays_as_spelt(tmp_path):
    rows = "id,audio,diagnosis,site\na,a.wav,ALS,1\nb,b.wav,Healthy,2\n"
    write(tmp_path, {"manifest.csv": rows, "a.wav": "", "b.wav": ""})
    assert list(read(tmp_path, target="diagnosis")[1]["target"]) == ["ALS", "Healthy"]
    table = read_corpus(tmp_path)
    assert table[["diagnosis", "site"]].to_dict("list") == {
        "diagnosis": ["ALS", "Healthy"],
        "site": [1, 2],
    }
    assert table.loc["b", "audio"] == tmp_path / "b.wav"


def test_a_folder_and_labels_need_no_manifest(tmp_path):
    labels = "file,participant,split,fatigue\na.m4a,Ann,train,3\nb,Ann,train,4\nc,Bo,test,5\n"
    write(
        tmp_path,
        {"in/a.m4a": "", "in/b.wav": "", "in/b.txt": "so", "in/c.txt": "yes", "l.csv": labels},
    )
    table = read_corpus(tmp_path / "in", labels=tmp_path / "l.csv")
    assert table[["participant", "split", "fatigue"]].to_numpy().tolist() == [
        *(["Ann", "train", 3], ["Ann", "train", 4], ["Bo", "test", 5])
    ]
    assert table["transcript"].notna().tolist() == [False, True, True]
    write(tmp_path, {"m/m.csv": "id,audio\na,../in/a.m4a\nb,../in/b.wav\n"})
    listed = read_corpus(tmp_path / "m" / "m.csv", labels=tmp_path / "l.csv")
    assert list(listed["participant"]) == ["Ann", "Ann"]
    (tmp_path / "l.csv").rename(tmp_path / "in" / "l.csv")
    assert list(read_corpus(tmp_path / "in")["participant"]) == ["Ann", "Ann", "Bo"]


def test_every_format_pairs_with_its_audio_and_other_files_do_not(tmp_path):
    suffixes = ("TextGrid", "eaf", "srt", "vtt", "txt")
    files = {f"{suffix}.{end}": "so" for suffix in suffixes for end in (suffix, "wav")}
    files |= {"w.wav": "", "w.json": '{"text": "so"}', "w.txt": "so", "x.wav": "", "x.json": "{}"}
    write(tmp_path, files | {"README.txt": "About", "scores.txt": "id,mmse\nw,20\n"})
    found = {e.id: e.transcript for e in find_recordings(tmp_path, Problems()).recordings}
    assert found == {suffix: tmp_path / f"{suffix}.{suffix}" for suffix in suffixes} | {
        "w": tmp_path / "w.json",
        "x": None,
    }


SRT = "1\n00:00:00,000 --> 00:00:02,000\n{}\n"


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"a.srt": SRT.format("The tide was out."), "a.txt": "the tide\nwas out\n"}, "a.srt"),
        ({"a.srt": SRT.format("Why? Cold."), "a.txt": "INV: Why?\nPAR: Cold.\n"}, "a.txt"),
        ({"a.srt": SRT.format("The tide was out."), "a.txt": "The tie was out."}, None),
        ({"a.srt": SRT.format("The tide was out."), "a.txt": "The, um, tide was out."}, None),
        ({"a.rtf": r"{\rtf1 The tide was out.}", "a.txt": "The tie was out."}, None),
        ({"a.cha": "*INV:\twhy ?\n*PAR:\tso cold .\n", "a.txt": "INV: Why so\nPAR: cold\n"}, None),
    ],
)
def test_two_transcripts_of_a_recording_must_agree(tmp_path, files, chosen):
    write(tmp_path, files | {"a.wav": ""})
    if chosen:
        assert read_corpus(tmp_path)["transcript"].item().name == chosen
    else:
        with pytest.raises(InputError, match=r"a\.\w+ and .*a\.txt are transcripts of one"):
            read_corpus(tmp_path)


@pytest.mark.parametrize(
    ("column", "values", "people"),
    [
        ("Subject#", "1 2 3 4 5 6 7 8", 8),
        ("patient_id", "A1 A2 A3 A4 a1 a2 a3 a4", 4),
        ("patient", "yes no yes no yes no yes no", 16),
        ("speaker", "PAR0 PAR1 PAR2 PAR0 PAR1 PAR2 PAR0 PAR1", 16),
        ("site", "1 2 3 4 5 6 7 8", 16),
    ],
)
def test_a_manifests_person_column_is_known_by_its_name(tmp_path, column, values, people):
    rows = "".join(f"r{n},{n}.wav,{value}\n" for n, value in enumerate(values.split() * 2))
    write(tmp_path, {f"{n}.wav": "" for n in range(16)} | {"m.csv": f"id,audio,{column}\n{rows}"})
    assert read_corpus(tmp_path / "m.csv")["participant"].nunique() == people


def test_a_person_named_only_on_their_first_row_is_not_split_in_two(tmp_path):
    manifest = "id,transcript,participant\na,a.txt,Ann\nb,b.txt,\nc,c.txt,Bo\n"
    write(tmp_path, {"manifest.csv": manifest} | {f"{name}.txt": name for name in "abc"})
    with pytest.raises(InputError, match="row 3: 'participant' is empty"):
        read_corpus(tmp_path)


def test_zooms_names_and_a_monologue_in_word_pair_with_their_audio(tmp_path):
    write(tmp_path, {"a.m4a": "a", "a.transcript.vtt": "WEBVTT", "b.wav": "b"})
    for name in ("b.docx", "protocol.docx"):
        (tmp_path / name).write_bytes(word(["We went home."]))
    with pytest.warns(InputWarning, match=r"protocol\.docx.*Skipped"):
        found = read_corpus(tmp_path)["transcript"]
    assert [path.name for path in found] == ["a.transcript.vtt", "b.docx"]


def test_an_id_like_a_formula_comes_back_from_a_manifest_that_we_wrote(tmp_path):
    write(tmp_path, {"=1+1.txt": "so"})
    write_csv(tmp_path / "m.csv", pd.DataFrame({"id": ["=1+1"], "transcript": ["./=1+1.txt"]}))
    assert "'=1+1" in (tmp_path / "m.csv").read_text()
    assert list(read_corpus(tmp_path / "m.csv").index) == ["=1+1"]
