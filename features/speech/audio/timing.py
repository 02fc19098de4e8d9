"""Pauses and speaking rate, measured in the signal alone: no transcript and no openSMILE.

Speech is told from silence by its level, and syllables are the peaks of that level, after
de Jong and Wempe's method. No feature depends on the recording's gain or grows with its length.
"""

import numpy as np

TIMING = (
    "pause_share",
    "pauses_per_minute",
    "long_pauses_per_minute",
    "pause_mean_seconds",
    "pause_sd_seconds",
    "run_mean_seconds",
    "run_sd_seconds",
    "speech_rate",
    "articulation_rate",
    "syllables_per_run",
    "syllable_median_seconds",
    "syllable_variability",
)

_FRAMES_PER_SECOND = 100
_SHORTEST_PAUSE = 20  # frames; briefer gaps are the closures of stop consonants
_LONG_PAUSE_SECONDS = 1.0
_SHORTEST_RUN = 5  # frames; briefer sounds are clicks
_SPEECH_RANGE_DB = 25
_SYLLABLE_DIP_DB = 2


def timing_features(samples: np.ndarray, rate: int) -> np.ndarray:
    """The values named in `TIMING`, between the first and the last sound of speech."""
    from scipy.signal import find_peaks

    hop = rate // _FRAMES_PER_SECOND
    frame = hop / rate
    level = _level(samples, hop)
    threshold = _threshold(level)
    starts, ends = _runs(level > threshold)
    runs, pauses = (ends - starts) * frame, (starts[1:] - ends[:-1]) * frame
    total = runs.sum() + pauses.sum()

    peaks, _ = find_peaks(level, height=threshold, prominence=_SYLLABLE_DIP_DB, distance=8, wlen=99)
    run_of = np.searchsorted(starts, peaks, side="right") - 1
    inside = (run_of >= 0) & (peaks < ends[run_of])
    peaks, run_of = peaks[inside], run_of[inside]
    beats = np.diff(peaks)[np.diff(run_of) == 0] * frame

    values = [
        pauses.sum() / total,
        60 * len(pauses) / total,
        60 * np.count_nonzero(pauses >= _LONG_PAUSE_SECONDS) / total,
        *((pauses.mean(), pauses.std()) if len(pauses) else (0, 0)),
        runs.mean(),
        runs.std(),
        len(peaks) / total,
        len(peaks) / runs.sum(),
        len(peaks) / len(runs),
        *((np.median(beats), beats.std() / beats.mean()) if len(beats) else (np.nan, np.nan)),
    ]
    return np.array(values, dtype=np.float32)


def _level(samples: np.ndarray, hop: int) -> np.ndarray:
    """Decibels below the loudest frame, smoothed over more than a pitch period."""
    import librosa

    centred = samples - samples.mean()
    rms = librosa.feature.rms(y=centred, frame_length=hop, hop_length=hop, center=False)[0]
    power = np.convolve(np.square(rms, dtype=float), np.hanning(9), mode="same")
    return librosa.power_to_db(power, ref=np.max, amin=1e-20)


def _threshold(level: np.ndarray) -> float:
    """A fixed way below loud speech, or above the noise where that is higher."""
    noise, loud = np.percentile(level, [10, 99])
    return float(np.clip(noise + 6, loud - _SPEECH_RANGE_DB, loud - 10))


def _runs(sounding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """First and past-the-last frame of each stretch of speech between pauses."""
    edges = np.flatnonzero(np.diff(sounding, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    if (lasting := ends - starts >= _SHORTEST_RUN).any():
        starts, ends = starts[lasting], ends[lasting]
    paused = starts[1:] - ends[:-1] >= _SHORTEST_PAUSE
    return starts[np.r_[True, paused]], ends[np.r_[paused, True]]
