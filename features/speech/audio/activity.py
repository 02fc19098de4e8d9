"""Where a recording sounds and where it is silent, told by its level in frames of 10 ms."""

import numpy as np

FRAMES_PER_SECOND = 100

_SHORTEST_PAUSE = 20  # frames; briefer gaps are the closures of stop consonants
_SHORTEST_RUN = 5  # frames; briefer sounds are clicks
_SPEECH_RANGE_DB = 25
_FRAMES_AT_ONCE = 6000


def level(samples: np.ndarray, hop: int) -> np.ndarray:
    """Decibels below the loudest frame, smoothed over more than a pitch period."""
    frames, mean = samples[: len(samples) // hop * hop].reshape(-1, hop), samples.mean()
    pieces = np.split(frames, range(_FRAMES_AT_ONCE, len(frames), _FRAMES_AT_ONCE))
    rms = np.concatenate([np.sqrt(np.square(piece - mean).mean(axis=1)) for piece in pieces])
    power = np.convolve(np.square(rms, dtype=float), np.hanning(9), mode="same")
    decibels = 10 * np.log10(np.maximum(power, 1e-20))
    return np.maximum(decibels - decibels.max(), -80)


def threshold(level: np.ndarray, below: float = _SPEECH_RANGE_DB) -> float:
    """A fixed way below loud speech, or above the noise where that is higher."""
    noise, loud = np.percentile(level, [10, 99])
    return float(np.clip(noise + 6, loud - below, loud - 10))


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
