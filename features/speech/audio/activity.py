"""Where a recording sounds and where it is silent, told by its level in frames of 10 ms."""

import numpy as np
from scipy.ndimage import maximum_filter1d

FRAMES_PER_SECOND = 100
_FLOOR_DB = -80

_SHORTEST_PAUSE = 20  # frames; briefer gaps are the closures of stop consonants
_SHORTEST_RUN = 5  # frames; briefer sounds are clicks
_SPEECH_RANGE_DB = 25
_FRAMES_AT_ONCE = 6000
_NOISE_MARGIN_DB, _LEAST_RANGE_DB = 6, 4
_FRAMES_JOINED = 5  # to hold a few periods of a low voice
_HARMONICS_HZ = (150, 2000)
_PERIODIC = 0.25  # a voice's autocorrelation is above this, and that of noise below


def level(samples: np.ndarray, hop: int) -> np.ndarray:
    """Decibels below the loudest frame, smoothed over more than a pitch period."""
    frames, mean = samples[: len(samples) // hop * hop].reshape(-1, hop), samples.mean()
    pieces = np.split(frames, range(_FRAMES_AT_ONCE, len(frames), _FRAMES_AT_ONCE))
    rms = np.concatenate([np.sqrt(np.square(piece - mean).mean(axis=1)) for piece in pieces])
    power = np.convolve(np.square(rms, dtype=float), np.hanning(9), mode="same")
    decibels = 10 * np.log10(np.maximum(power, 1e-20))
    return np.maximum(decibels - decibels.max(), _FLOOR_DB)


def threshold(level: np.ndarray, below: float = _SPEECH_RANGE_DB) -> float:
    """A fixed way below loud speech, or above the noise where that is higher."""
    noise, loud = np.percentile(level, [10, 99])
    return float(np.clip(noise + _NOISE_MARGIN_DB, loud - below, loud - 10))


def noise_level(samples: np.ndarray, hop: int, level: np.ndarray) -> float:
    """The level of the quietest stretch, or NaN if that is voiced, as in a held vowel.

    Digital silence comes from an editor or a noise gate, and counts only if no other pause does.
    """
    highest = maximum_filter1d(level, _SHORTEST_PAUSE, mode="constant", cval=np.inf)
    is_digital = np.ptp(samples[: len(level) * hop].reshape(-1, hop), axis=1) == 0
    is_edited = maximum_filter1d(is_digital, _SHORTEST_PAUSE)
    middle = int(np.where(is_edited, np.inf, highest).argmin())
    quietest = slice(max(middle - _SHORTEST_PAUSE // 2, 0), middle + _SHORTEST_PAUSE // 2)
    noise = float(np.median(level[quietest]))
    quiet_sound = samples[quietest.start * hop : quietest.stop * hop]
    if noise > -_SPEECH_RANGE_DB and _is_voiced(quiet_sound, hop):
        return _FLOOR_DB if is_digital.sum() >= _SHORTEST_PAUSE else np.nan
    return noise


def above_noise(level: np.ndarray, threshold: float, noise: float) -> tuple[np.ndarray, float]:
    """The level and the threshold, less steady noise where that comes near the threshold."""
    loud = np.percentile(level, 99)
    if not threshold - _NOISE_MARGIN_DB / 2 < noise < loud - _LEAST_RANGE_DB:
        return level, threshold

    def without_noise(decibels: np.ndarray | float) -> np.ndarray:
        return noise + 10 * np.log10(np.maximum(10 ** ((decibels - noise) / 10) - 1, 0.01))

    margin = min(_NOISE_MARGIN_DB, (loud - noise) / 3)
    return without_noise(level), float(without_noise(noise + margin))


def _is_voiced(samples: np.ndarray, hop: int) -> bool:
    """Whether it repeats at 75 to 600 Hz.

    The spectrum is flattened and cut to a voice's harmonics, so that hum and hiss count little.
    """
    size = _FRAMES_JOINED * hop
    frames = samples[: len(samples) // size * size].reshape(-1, size) * np.hanning(size)
    hertz = np.fft.rfftfreq(2 * size, 1 / (hop * FRAMES_PER_SECOND))
    is_kept = (hertz >= _HARMONICS_HZ[0]) & (hertz <= _HARMONICS_HZ[1])
    correlation = np.fft.irfft(np.abs(np.fft.rfft(frames, 2 * size)) * is_kept)
    peaks = correlation[:, hop // 6 : 4 * hop // 3].max(axis=1)
    return bool(peaks.sum() > _PERIODIC * correlation[:, 0].sum())


def runs(sounding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """First and past-the-last frame of each stretch of speech between pauses."""
    edges = np.flatnonzero(np.diff(sounding, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    if (lasting := ends - starts >= _SHORTEST_RUN).any():
        starts, ends = starts[lasting], ends[lasting]
    paused = starts[1:] - ends[:-1] >= _SHORTEST_PAUSE
    if not len(starts):
        return starts, ends
    return starts[np.r_[True, paused]], ends[np.r_[paused, True]]
