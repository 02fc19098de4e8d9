import io
import shutil
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from configs.errors import InputError
from features.speech.audio import reading
from features.speech.audio.reading import read_kind, read_sound
from features.speech.recording import Recording
from features.speech.sound_check import signal_to_noise
from features.speech.source import measurement
from features.speech.sources import acoustic
from features.speech.sources.timing import TIMING, Timing, timing_features
from features.speech.sources.voice_quality import VoiceQuality
from features.speech.transcripts.turns import Turn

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
    assert sound.flaws == {"clipped"}


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (tone(0.05), "too short"),
        (np.zeros(0), "too short"),
        (np.append(tone(), np.nan), "not numbers"),
    ],
)
def test_audio_that_opensmile_would_turn_into_nonsense_is_refused(tmp_path, samples, message):
    with pytest.raises(InputError, match=rf"a\.wav .*{message}"):
        read_sound(saved(tmp_path / "a.wav", samples, subtype="FLOAT"), 8_000)


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.full(RATE, 0.3)])
def test_silence_is_not_measured(tmp_path, samples):
    recording = Recording("a", audio=saved(tmp_path / "a.wav", samples))
    assert measurement(acoustic.Acoustic(), recording) is None


def test_channels_that_cancel_give_the_loudest(tmp_path):
    path = saved(tmp_path / "a.wav", np.column_stack([-0.97 * tone(), tone()]))
    sound = read_sound(path, RATE)
    np.testing.assert_allclose(sound.samples, tone(), atol=1e-4)
    assert sound.flaws == {"opposed"}
    as_released = read_sound(path, RATE, decoder="libsndfile")
    np.testing.assert_allclose(as_released.samples, 0.015 * tone(), atol=1e-4)


def test_damage_and_excess_are_found(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.wav", tone(2))
    assert not read_sound(path, RATE).flaws
    path.write_bytes(path.read_bytes()[:40_000])
    assert read_sound(path, RATE).flaws == {"cut_short"}
    monkeypatch.setattr(reading, "MAX_SECONDS", 1)
    with pytest.raises(InputError, match="past the limit"):
        read_kind(path)
    for content in ("not audio", "ffconcat version 1.0\nfile b.wav\n"):
        saved(tmp_path / "b.wav", tone(0.6))
        path.write_text(content)
        with pytest.raises(InputError, match="cannot be read as audio"):
            read_kind(path)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def encoded(container, codec, seconds=8, rate=48_000, file=io.BytesIO, picture=False, **options):
    with av.open(written := file(), "w", format=container) as output:
        streams = [output.add_stream("mpeg4", rate=1, width=16, height=16)] if picture else []
        streams += (
            [output.add_stream(codec, rate=rate, layout="mono", options=options)] if codec else []
        )
        for stream in streams:
            frame = av.VideoFrame(16, 16, "yuv420p")
            if stream.type == "audio":
                noise = np.random.default_rng(0).normal(0, 0.02, seconds * rate)
                wave = tone(seconds, rate) + noise * (np.arange(len(noise)) > rate)
                frame = av.AudioFrame.from_ndarray(wave[None].astype("f4"), "fltp", "mono")
                frame.sample_rate = rate
            frame.pts = 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    return written.getvalue()


def understated():
    content = bytearray(encoded("wav", "pcm_s16le"))
    start = content.index(b"data") + 8
    struct.pack_into("<I", content, 4, start - 8 + 96_000)
    struct.pack_into("<I", content, start - 4, 96_000)
    return bytes(content)


@pytest.mark.parametrize("decoder", ["ffmpeg", "libsndfile"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: encoded("ipod", "aac"),
        lambda: encoded("mp4", "aac", picture=True),
        lambda: encoded("webm", "libopus"),
        lambda: encoded("flac", "flac", file=Pipe),
        lambda: encoded("mp3", "libmp3lame", file=Pipe, flags="+qscale", global_quality="472"),
        lambda: encoded("mp3", "libmp3lame", 4) + encoded("mp3", "libmp3lame", 4, 22_050),
        understated,
    ],
)
def test_every_recording_is_read_to_its_end(tmp_path, make, decoder):
    (path := tmp_path / "recording").write_bytes(make())
    sound = read_sound(path, RATE, decoder=decoder)
    assert sound.seconds == pytest.approx(8, abs=0.2)
    assert np.abs(np.fft.rfft(sound.samples[-2 * RATE : -RATE])).argmax() == 220


def test_a_tag_after_the_sound_is_not_heard(tmp_path):
    path = saved(tmp_path / "a.wav", tone())
    path.write_bytes(path.read_bytes() + b"ID3" + bytes(range(256)) * 200)
    assert read_sound(path, RATE).seconds == 1


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", RATE, 1) as file:
        file.title = "Jose"
        file.write(tone())
    path.write_bytes(path.read_bytes().replace(b"Jose", "José".encode("latin-1")))
    assert read_sound(path, RATE).seconds == 1


def test_a_video_with_no_sound_is_named(tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(encoded("mp4", None, picture=True))
    with pytest.raises(InputError, match=r"a\.mp4 has no audio track"):
        read_kind(path)


def functionals_of(path, *spans):
    turns = tuple(Turn("PAR", span) for span in spans)
    return measurement(
        acoustic.Acoustic(), Recording("a", audio=path, segments=turns, voice="participant")
    )


def test_functionals_are_opensmiles_compare_2013(tmp_path):
    import opensmile

    path = saved(tmp_path / "a.wav", tone() + np.random.default_rng(0).normal(0, 0.01, RATE))
    smile = opensmile.Smile(opensmile.FeatureSet.IS13, opensmile.FeatureLevel.Functionals)
    expected = smile.process_file(str(path))
    values = functionals_of(path)
    assert values.shape == (6373,)
    np.testing.assert_array_equal(values, expected.to_numpy()[0])
    assert list(values.index) == list(expected.columns)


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
    np.testing.assert_array_equal(functionals_of(both, (1000, 2000)), functionals_of(alone))
    with pytest.raises(InputError, match="time marks"):
        functionals_of(both, (5000, 9000))


def vowel(jitter=0.0, shimmer=0.0, noise=0.0):
    """Cycles of 125 Hz whose lengths and heights change by these shares on average."""
    cycles = []
    for sign in np.random.default_rng(0).choice([1, -1], 250):
        time = np.arange(round(128 * (1 + sign * jitter))) / RATE
        cycles.append((1 + sign * shimmer) * np.exp(-500 * time) * np.sin(4400 * time))
    wave = np.concatenate(cycles)
    return 0.4 * (wave + np.random.default_rng(0).normal(0, noise * wave.std(), len(wave)))


def test_voice_quality_finds_what_was_put_in(tmp_path):
    def report(samples):
        return VoiceQuality().measure(Recording("a", audio=saved(tmp_path / "a.wav", samples)))

    clean, noisy = report(vowel(noise=0.01)), report(vowel(noise=0.1**0.5))
    assert clean["pitch_median_hz"] == pytest.approx(125, abs=0.5)
    assert clean["jitter_local_percent"] < 0.1
    assert report(vowel(jitter=1 / 128))["jitter_local_percent"] == pytest.approx(0.78, abs=0.15)
    assert report(vowel(shimmer=0.08))["shimmer_local_percent"] == pytest.approx(8, abs=1)
    assert noisy["harmonics_to_noise_db"] == pytest.approx(10, abs=1.5)
    assert noisy["cepstral_peak_prominence_db"] < clean["cepstral_peak_prominence_db"] - 3
    np.testing.assert_allclose(report(vowel(noise=0.1**0.5) / 2), noisy, rtol=0.02, atol=0.02)
    assert report(np.random.default_rng(0).normal(0, 0.1, RATE)) is None


@pytest.mark.parametrize("gain", [1, 0.05])
def test_timing_finds_the_pauses_and_syllables_that_were_put_in(gain):
    run = np.tile(tone(0.25) * np.hanning(RATE // 4), 4)
    lead, short, long = (np.zeros(int(seconds * RATE)) for seconds in (1, 0.5, 1.5))
    samples = gain * np.concatenate([lead, run, short, run, long, run, lead])
    found = dict(zip(TIMING, timing_features([samples], RATE), strict=True))
    assert found["syllables_per_run"] == 4
    assert found["syllable_median_seconds"] == pytest.approx(0.25)
    assert found["pause_mean_seconds"] == pytest.approx(1, abs=0.06)
    assert found["pause_share"] == pytest.approx(2 / 5, abs=0.03)
    assert found["pauses_per_minute"] == pytest.approx(24, rel=0.03)
    assert found["long_pauses_per_minute"] == pytest.approx(12, rel=0.03)


def hummed(seconds, pitch=170):
    time = np.arange(round(seconds * RATE)) / RATE
    hum = sum(np.sin(2 * np.pi * pitch * k * time) / k for k in range(1, 6))
    return 0.1 * hum * (0.85 - 0.15 * np.cos(2 * np.pi * 5 * time))


def measured(source, path, samples, turns=()):
    audio = saved(path / "a.wav", samples)
    return measurement(source, Recording("a", audio=audio, segments=turns, voice="participant"))


@pytest.mark.parametrize("below", [5, 9, 13])
@pytest.mark.parametrize("rumble", [0, 0.9])
def test_pauses_are_found_in_steady_noise(tmp_path, below, rumble):
    run, pause = hummed(1.6), np.zeros(round(0.8 * RATE))
    clean = np.concatenate([run, pause, run, pause, run])
    noise = lfilter([1], [1, -rumble], np.random.default_rng(0).normal(size=len(clean)))
    noisy = clean + noise * run.std() / noise.std() * 10 ** (-below / 20)
    assert measured(Timing(), tmp_path, noisy)["pause_share"] == pytest.approx(0.25, abs=0.03)
    if below == 5:
        assert measured(Timing(revision=1), tmp_path, noisy)["pause_share"] == 0


def test_a_softer_part_of_a_held_vowel_is_no_pause(tmp_path):
    breath = np.random.default_rng(0).normal(0, 0.01, 3 * RATE)
    vowel = np.concatenate([hummed(1), 0.5 * hummed(1), hummed(1)]) + breath
    assert measured(Timing(), tmp_path, vowel)["pause_share"] == 0


def test_silence_at_the_edges_of_turns_is_no_pause(tmp_path):
    edge = np.zeros(round(0.7 * RATE))
    answer = np.concatenate([edge, hummed(1), edge[: round(0.6 * RATE)], hummed(1), edge])
    sound = np.concatenate([answer, hummed(1, 260), answer])
    turns = (Turn("PAR", (0, 4000)), Turn("INV", (4000, 5000)), Turn("PAR", (5000, 9000)))
    found = measured(Timing(), tmp_path, sound, turns)
    assert found["pause_share"] == pytest.approx(1.2 / 5.2, abs=0.03)
    assert found["long_pauses_per_minute"] == 0
    assert measured(Timing(revision=1), tmp_path, sound, turns)["long_pauses_per_minute"] > 0


@pytest.mark.parametrize("pitch", [90, 420, 540, 880])
def test_low_and_high_voices_keep_their_pitch(tmp_path, pitch):
    found = measured(VoiceQuality(), tmp_path, hummed(1, pitch))
    assert found["pitch_median_hz"] == pytest.approx(pitch, rel=0.01)


def test_the_first_revision_keeps_its_ceiling(tmp_path):
    found = measured(VoiceQuality(revision=1), tmp_path, hummed(1, 540))
    assert found["pitch_median_hz"] == pytest.approx(270, rel=0.01)


@pytest.mark.parametrize("decibels", [5, 20, 40])
def test_signal_to_noise_is_what_was_put_in(decibels):
    clean = np.concatenate([hummed(2), np.zeros(RATE), hummed(2)])
    noise = np.random.default_rng(0).normal(0, hummed(2).std() * 10 ** (-decibels / 20), len(clean))
    edited = np.r_[np.zeros(RATE), clean + noise]
    assert signal_to_noise(clean + noise, RATE) == pytest.approx(decibels, abs=1.5)
    assert signal_to_noise(edited, RATE) == pytest.approx(decibels, abs=1.5)


def test_a_held_vowel_has_no_signal_to_noise():
    assert np.isnan(signal_to_noise(hummed(2), RATE))
