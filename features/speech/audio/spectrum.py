"""A coarse spectrum for each frame of 10 ms."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from features.speech.audio.activity import FRAMES_PER_SECOND

_WINDOW_SECONDS = 0.032
_LOWEST_HZ, _MEL_CORNER = 100, 700


def band_levels(
    samples: np.ndarray, rate: int, bands: int, highest: float = 4000, smoothing: int = 1
) -> np.ndarray:
    """(frames, bands) in dB, equally spaced in mels, and averaged over `smoothing` frames."""
    hop, size = rate // FRAMES_PER_SECOND, round(_WINDOW_SECONDS * rate)
    padded = np.pad(samples, (size - hop) // 2 + 1)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[::hop][: len(samples) // hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32))) ** 2
    edges = np.geomspace(_LOWEST_HZ + _MEL_CORNER, highest + _MEL_CORNER, bands + 1) - _MEL_CORNER
    band_of = np.digitize(np.fft.rfftfreq(size, 1 / rate), edges) - 1
    energy = power @ (band_of[:, None] == np.arange(bands)).astype(np.float32)
    energy = uniform_filter1d(energy, smoothing, axis=0)
    return 10 * np.log10(np.maximum(energy, 1e-7 * energy.max() + 1e-12))
