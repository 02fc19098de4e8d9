import numpy as np
import pytest
import soundfile

from features.speech.corpora.finding import find_recordings
from features.speech.extraction import extract, usual_sources
from features.speech.findings import Findings
from features.speech.material import read_material
from features.speech.recipe import Recipe

TRANSCRIPT = "*INV:\tgo . \x150_1000\x15\n*PAR:\t&-um yes . \x151000_2000\x15\n"


@pytest.fixture
def folder(tmp_path):
    """Two recordings that differ only while the interviewer speaks, and a lone transcript."""
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (3, 16_000))
    for name, interviewer in zip("ab", noise, strict=False):
        samples = np.concatenate([interviewer, noise[2], np.zeros(32_000)])
        soundfile.write(tmp_path / f"{name}.wav", samples, 16_000)
    for name in "abc":
        (tmp_path / f"{name}.cha").write_text(TRANSCRIPT)
    return tmp_path


def material(folder):
    return read_material(find_recordings(folder, Findings()), "participant", Findings())


@pytest.mark.parametrize(("voice", "alike"), [("all", False), ("participant", True)])
def test_the_interviewer_is_heard_only_if_asked_for(folder, voice, alike):
    recipe = Recipe(sources=("acoustic",), voice=voice)
    features = extract(material(folder), recipe, folder / "cache", Findings())
    first, second, _ = features.sources["acoustic"].to_numpy()
    assert np.array_equal(first, second) == alike
    assert features.present("acoustic").tolist() == [True, True, False]


def test_rates_take_the_audios_length_or_else_the_last_time_mark(folder):
    findings = Findings()
    features = extract(material(folder), Recipe(sources=("disfluency",)), folder / "c", findings)
    assert features.sources["disfluency"]["fillers"].tolist() == [2.5, 2.5, 5]
    assert list(findings.notes.values()) == [["c"]]


def test_the_usual_sources_follow_from_the_files(folder):
    assert usual_sources(material(folder), "ab") == ("interventions", "disfluency", "acoustic")
    assert usual_sources(material(folder), "c") == ("interventions", "disfluency")
    for path in folder.glob("*.cha"):
        path.unlink()
    assert usual_sources(material(folder), "ab") == ("acoustic", "timing")
    (folder / "a.csv").write_text("speaker,begin,end\nPAR,0,900\n")
    assert usual_sources(material(folder), "ab") == ("interventions", "acoustic", "timing")
