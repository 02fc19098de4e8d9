"""The cache and the workers, through a source that is quick to measure."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from configs.errors import InputError, InputWarning
from features.cache import FeatureCache
from features.problems import Problems
from features.speech.measuring import Measurer
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.transcripts.turns import Turn
from features.workers import Workers, content_digest

PITCHES = {"a": 200, "b": 300, "c": 400}


class Pitch(SpeechSource):
    name, needs, version = "pitch", ("audio",), 1

    def measure(self, recording):
        spectrum = np.abs(np.fft.rfft(recording.samples))
        return {"hertz": round(spectrum.argmax() * recording.rate / len(recording.samples))}


def write_tones(path, *pitches, seconds=1.0):
    time = np.arange(round(seconds * 16_000)) / 16_000
    soundfile.write(
        path, np.concatenate([np.sin(2 * np.pi * p * time) / 2 for p in pitches]), 16_000
    )


@pytest.fixture
def measure(tmp_path):
    """Gives three recordings' pitches as they are on disk, and how many came from the cache."""
    for name, pitch in PITCHES.items():
        write_tones(tmp_path / f"{name}.wav", pitch)

    def run(problems=None, workers=None, cache=tmp_path / "cache", **fields):
        paths = sorted(tmp_path.glob("*.wav"))
        recordings = [Recording(p.stem, audio=p, digest=content_digest(p), **fields) for p in paths]
        measurer = Measurer(FeatureCache(cache), workers or Workers())
        found = measurer.measure(recordings, [Pitch()], problems or Problems())
        pitches = {p.stem: v["pitch"]["hertz"] for p, v in zip(paths, found, strict=True) if v}
        return pitches, measurer.from_cache

    return run


def test_the_cache_is_keyed_by_content_settings_and_turns(measure, tmp_path):
    assert (measure(), measure()) == ((PITCHES, 0), (PITCHES, 3))
    write_tones(tmp_path / "a.wav", 555, 777, 777)
    assert measure() == (PITCHES | {"a": 777}, 2)
    assert measure(rate=8_000)[1] == 0
    assert measure(segments=(Turn("PAR", (0, 1000)),)) == (PITCHES | {"a": 555}, 0)


def test_a_bad_recording_costs_the_others_nothing(measure, tmp_path):
    write_tones(tmp_path / "a.wav", 200, seconds=0.1)
    problems = Problems()
    assert list(measure(problems)[0]) == ["b", "c"]
    with pytest.raises(InputError, match=r"a\.wav is too short"):
        problems.stop_on_faults()
    assert measure()[1] == 2


def test_an_interrupted_run_is_picked_up(measure):
    def interrupted(function, jobs, label):
        yield 1, function(jobs[1])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure(workers=Workers(interrupted))
    assert measure() == (PITCHES, 1)


def test_two_runs_can_fill_one_cache_at_once(measure):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: measure()[0], range(2))
    assert (first, second, measure()) == (PITCHES, PITCHES, (PITCHES, 3))


def test_a_damaged_or_unwritable_cache_changes_no_result(measure, tmp_path):
    measure()
    for entry in (tmp_path / "cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:99])
    assert measure() == (PITCHES, 0)
    with pytest.warns(InputWarning, match="not being cached"):
        assert measure(cache=tmp_path / "a.wav" / "cache") == (PITCHES, 0)


def test_a_file_that_changes_while_it_is_measured_is_not_cached(measure, tmp_path):
    def meddling(function, jobs, label):
        write_tones(tmp_path / "a.wav", 555)
        return enumerate(map(function, jobs))

    measure(problems := Problems(), Workers(meddling))
    with pytest.raises(InputError, match=r"a\.wav changed"):
        problems.stop_on_faults()
    write_tones(tmp_path / "a.wav", 200)
    assert measure() == (PITCHES, 2)


def test_remote_workers_get_the_audio_and_no_name(measure):
    def elsewhere(function, jobs, label):
        sent = pickle.dumps(jobs)
        assert b"Roe" not in sent
        return enumerate(
            function((replace(r, audio=Path("gone")), s)) for r, s in pickle.loads(sent)
        )

    named = {"participant": "Roe", "speaker": "Roe", "facts": {"name": "Roe"}}
    assert measure(workers=Workers(elsewhere, remote=True), **named)[0] == PITCHES
