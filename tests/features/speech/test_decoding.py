import av
import numpy as np
import pytest

from configs.errors import InputError
from features.speech.audio.reading import read_kind, read_sound, read_tracks

RATE = 16_000


def track(seconds, loud, channels=1, rate=RATE, start=0, lost=()):
    """A tone in the `loud` seconds, on the last channel. No packet is sent in the `lost` ones."""
    time = np.arange(seconds * rate) / rate + start
    samples = np.zeros((len(time), channels), "i2")
    samples[:, -1] = 9000 * np.sin(2000 * time) * np.isin(time.astype(int), loud)
    return samples, rate, start, lost


def write(path, codec, *tracks):
    with av.open(path, "w") as output:
        layouts = [["mono", "stereo"][samples.shape[1] - 1] for samples, *_ in tracks]
        streams = [output.add_stream(codec, t[1], layout=layouts[n]) for n, t in enumerate(tracks)]
        output.start_encoding()
        for stream, layout, (samples, rate, start, lost) in zip(
            streams, layouts, tracks, strict=True
        ):
            packets = []
            for first in range(0, len(samples), rate // 10):
                piece = samples[first : first + rate // 10].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(piece, "s16", layout)
                frame.sample_rate, frame.pts = rate, start * rate + first
                packets += stream.encode(frame)
            packets += stream.encode(None)
            output.mux([p for p in packets if p.size and int(p.pts * p.time_base) not in lost])
    return path


def loud(samples):
    """The seconds in whose middle there is sound."""
    middles = range(RATE // 2, len(samples), RATE)
    return [at // RATE for at in middles if samples[at - 800 : at + 800].std() > 0.02]


def test_every_track_is_heard_at_its_own_time(tmp_path):
    tracks = track(3, [0], channels=2), track(4, [2, 4], rate=8000, start=1)
    path = write(tmp_path / "call.mkv", "pcm_s16le", *tracks)
    assert read_tracks(path) == ((0, 1), (2,))
    assert loud(read_sound(path, RATE).samples) == [0, 2, 4]
    apart = (read_sound(path, RATE, channels=[channel]) for channel in range(3))
    assert [loud(each.samples) for each in apart] == [[], [0], [2, 4]]
    assert loud(read_sound(path, RATE, path.read_bytes(), channels=[2]).samples) == [2, 4]
    assert loud(read_sound(path, RATE, decoder="ffmpeg").samples) == [0]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "pcm_s16le"), ("a.m4a", "aac"), ("a.webm", "libopus")]
)
def test_a_gap_in_the_timestamps_stays_a_gap(tmp_path, name, codec):
    path = write(tmp_path / name, codec, track(8, range(8), lost=[1, 2, 5]))
    rate = read_kind(path)[1]
    sound = read_sound(path, rate)
    assert (loud(sound.samples[:: rate // RATE]), sound.flaws) == ([0, 3, 4, 6, 7], set())
    assert sound.seconds == pytest.approx(8, abs=0.15)
    assert read_sound(path, rate, decoder="ffmpeg").seconds == pytest.approx(5, abs=0.15)


def test_a_clock_that_does_not_start_at_zero_adds_no_silence(tmp_path):
    path = write(tmp_path / "a.mkv", "pcm_s16le", track(3, [61], start=60))
    assert loud(read_sound(path, RATE).samples) == [1]


def test_too_many_tracks_are_refused(tmp_path):
    path = write(tmp_path / "a.mkv", "pcm_s16le", *[track(1, [0], channels=2)] * 9)
    with pytest.raises(InputError, match="18 channel"):
        read_sound(path, RATE)
