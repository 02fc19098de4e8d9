import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

from configs.errors import InputError, InputWarning
from features.speech.audio import acoustic, reading
from features.speech.audio.cache import FeatureCache
from features.speech.audio.measuring import Job, measure
from features.speech.audio.reading import read_header, read_sound
from features.speech.audio.survey import Workers, content_digest, survey
from features.speech.audio.timing import TIMING, timing_features
from features.speech.findings import Findings

RATE = 16_000


def tone(seconds=1.0, rate=RATE, pitch=220):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)


def saved(path, samples, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)
    return path


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "tolerance"),
    [
        ("a.wav", 8_000, "PCM_16", 1e-3),
        ("a.wav", 48_000, "PCM_24", 1e-3),
        ("é ü.wav", 22_050, "FLOAT", 1e-3),
        ("a.flac", 44_100, "PCM_16", 1e-3),
        ("a.ogg", 16_000, "VORBIS", 0.05),
        ("a.mp3", 16_000, "MPEG_LAYER_III", 0.05),
    ],
)
def test_any_format_and_rate_gives_the_same_wave(tmp_path, name, rate, subtype, tolerance):
    """Eleven seconds, so that it crosses a join between two blocks."""
    sound = read_sound(saved(tmp_path / name, tone(11, rate), rate, subtype=subtype), RATE)
    assert sound.seconds == pytest.approx(11)
    assert np.abs(sound.samples - tone(11))[2000:-2000].max() < tolerance


@pytest.mark.parametrize("side", [0, 1])
def test_stereo_is_averaged_whichever_side_speaks(tmp_path, side):
    both = np.zeros((RATE, 2))
    both[:, side] = tone()
    samples = read_sound(saved(tmp_path / "a.wav", both), RATE).samples
    np.testing.assert_allclose(samples, tone() / 2, atol=1e-4)


def test_full_scale_does_not_wrap_round_in_16_bits(tmp_path):
    loud = 6 * tone(rate=44_100)
    sound = read_sound(saved(tmp_path / "a.wav", loud, 44_100, subtype="FLOAT"), RATE)
    assert (sound.samples * 32768).max() == 32767
    assert sound.clipped == pytest.approx(np.mean(np.abs(loud) >= 1), abs=1e-3)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (tone(0.05), "too short"),
        (np.zeros(0), "too short"),
        (np.zeros(RATE), "silent"),
        (np.full(RATE, 0.3), "silent"),
        (np.column_stack([tone(), -tone()]), "channels cancel"),
        (np.append(tone(), np.nan), "not numbers"),
    ],
)
def test_audio_that_opensmile_would_turn_into_nonsense_is_refused(tmp_path, samples, message):
    with pytest.raises(InputError, match=rf"a\.wav .*{message}"):
        read_sound(saved(tmp_path / "a.wav", samples, subtype="FLOAT"), 8_000)


def test_the_header_alone_reveals_damage_and_excess(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.wav", tone(2))
    assert not read_header(path).cut_short
    path.write_bytes(path.read_bytes()[:40_000])
    assert read_header(path).cut_short
    monkeypatch.setattr(reading, "MAX_SECONDS", 1)
    with pytest.raises(InputError, match="past the limit"):
        read_header(path)
    path.write_text("not audio")
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_header(path)


def test_functionals_are_opensmiles_compare_2013(tmp_path):
    import opensmile

    path = saved(tmp_path / "a.wav", tone() + np.random.default_rng(0).normal(0, 0.01, RATE))
    smile = opensmile.Smile(opensmile.FeatureSet.IS13, opensmile.FeatureLevel.Functionals)
    expected = smile.process_file(str(path))
    values = measure(Job(path, RATE, {"acoustic": ()}))["acoustic"]["values"]
    assert values.shape == (6373,)
    np.testing.assert_array_equal(values, expected.to_numpy()[0])
    assert acoustic.functional_names() == list(expected.columns)


def test_a_long_recording_is_measured_in_pieces(monkeypatch):
    halves = [tone(), tone(pitch=330)]
    expected = np.mean([acoustic.functionals(half, RATE) for half in halves], axis=0)
    monkeypatch.setattr(acoustic, "PIECE_SECONDS", 1.5)
    np.testing.assert_array_equal(acoustic.functionals(np.concatenate(halves), RATE), expected)


def test_opensmile_works_when_installed_under_a_non_ascii_path(tmp_path, monkeypatch):
    import opensmile

    expected = acoustic.functionals(tone(), RATE)
    home = tmp_path / "józef" / "opensmile"
    shutil.copytree(Path(opensmile.__file__).parent / "core" / "config", home / "core" / "config")
    monkeypatch.setattr(opensmile, "__file__", str(home / "__init__.py"))
    np.testing.assert_array_equal(acoustic._start.__wrapped__()(tone(), RATE).ravel(), expected)


def test_spans_keep_another_voice_out(tmp_path):
    alone = saved(tmp_path / "alone.wav", tone())
    both = saved(tmp_path / "both.wav", np.concatenate([tone(pitch=700), tone()]))
    kept = measure(Job(both, RATE, {"acoustic": ((1000, 2000),)}))["acoustic"]
    expected = measure(Job(alone, RATE, {"acoustic": ()}))["acoustic"]
    np.testing.assert_array_equal(kept["values"], expected["values"])
    assert kept["seconds"] == 2
    assert "time marks" in str(measure(Job(both, RATE, {"acoustic": ((5000, 9000),)})))


@pytest.mark.parametrize("gain", [1, 0.05])
def test_timing_finds_the_pauses_and_syllables_that_were_put_in(gain):
    run = np.tile(tone(0.25) * np.hanning(RATE // 4), 4)
    lead, short, long = (np.zeros(int(seconds * RATE)) for seconds in (1, 0.5, 1.5))
    samples = gain * np.concatenate([lead, run, short, run, long, run, lead])
    found = dict(zip(TIMING, timing_features(samples, RATE), strict=True))
    assert found["syllables_per_run"] == 4
    assert found["syllable_median_seconds"] == pytest.approx(0.25)
    assert found["pause_mean_seconds"] == pytest.approx(1, abs=0.06)
    assert found["pause_share"] == pytest.approx(2 / 5, abs=0.03)
    assert found["pauses_per_minute"] == pytest.approx(24, rel=0.03)
    assert found["long_pauses_per_minute"] == pytest.approx(12, rel=0.03)


@pytest.fixture
def three(tmp_path):
    """Surveys three recordings as they are on disk at the time."""
    paths = {name: tmp_path / f"{name}.wav" for name in "abc"}
    for pitch, path in enumerate(paths.values(), 2):
        saved(path, tone(pitch=100 * pitch))

    def run(rate=RATE, findings=None, workers=None, cache=tmp_path / "cache"):
        jobs = {name: Job(path, rate, {"acoustic": ()}) for name, path in paths.items()}
        digests = {name: content_digest(path) for name, path in paths.items()}
        findings = findings or Findings()
        return survey(jobs, digests, FeatureCache(cache), workers or Workers(), findings)

    return run


def values(surveyed, name):
    return surveyed.measured[name]["acoustic"]["values"].tolist()


def test_the_cache_is_keyed_by_content_and_settings(three, tmp_path):
    first, again = three(), three()
    assert (first.from_cache, again.from_cache) == (0, 3)
    assert values(again, "b") == values(first, "b")
    saved(tmp_path / "a.wav", tone(pitch=555))
    changed = three()
    assert changed.from_cache == 2
    assert values(changed, "a") != values(first, "a")
    assert three(rate=8_000).from_cache == 0


def test_a_bad_recording_costs_the_others_nothing(three, tmp_path):
    saved(tmp_path / "a.wav", np.zeros(RATE))
    findings = Findings()
    assert list(three(findings=findings).measured) == ["b", "c"]
    assert "a.wav is silent" in findings.faults[0]
    assert three().from_cache == 2


def test_an_interrupted_survey_is_picked_up(three):
    def interrupted(function, jobs):
        yield 1, function(jobs[1])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        three(workers=Workers(interrupted))
    assert three().from_cache == 1


def test_two_runs_can_fill_one_cache_at_once(three):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: three(), range(2))
    assert three().from_cache == 3
    assert all(values(first, n) == values(second, n) == values(three(), n) for n in "abc")


def test_a_damaged_or_unwritable_cache_changes_no_result(three, tmp_path):
    expected = values(three(), "c")
    for entry in (tmp_path / "cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:999])
    assert values(three(), "c") == expected
    with pytest.warns(InputWarning, match="not being cached"):
        assert values(three(cache=tmp_path / "a.wav" / "cache"), "c") == expected


def test_a_file_that_changes_while_it_is_measured_is_not_cached(three, tmp_path):
    def meddling(function, jobs):
        saved(tmp_path / "a.wav", tone(pitch=555))
        return enumerate(map(function, jobs))

    findings = Findings()
    three(findings=findings, workers=Workers(meddling))
    assert "a.wav changed" in findings.faults[0]
    saved(tmp_path / "a.wav", tone(pitch=200))
    assert three().from_cache == 2


def test_remote_workers_need_no_access_to_the_files(three, tmp_path):
    def elsewhere(function, jobs):
        return enumerate(function(Job(Path("gone"), j.rate, j.spans, j.content)) for j in jobs)

    remote = three(workers=Workers(elsewhere, remote=True), cache=tmp_path / "other")
    assert values(remote, "b") == values(three(), "b")
