"""Pauses and speaking rate, measured in the signal alone: no transcript and no openSMILE.

Speech is told from silence by its level, and syllables are the peaks of that level, after
de Jong and Wempe's method. No feature depends on the recording's gain or grows with its length.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from features.speech.audio import activity
from features.speech.recording import Recording
from features.speech.source import SpeechSource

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

_LONG_PAUSE_SECONDS = 1.0
_SYLLABLE_DIP_DB = 2


class Timing(SpeechSource):
    name = "timing"
    description = "Pauses and speaking rate, measured in the sound."
    needs = ("audio",)
    rank, is_usual, is_readable, hears_pauses = 3, True, True, True
    version = 1
    options = ("revision",)

    def __init__(self, revision: int = 2) -> None:
        """Models that learnt from revision 1 count a turn's silent edges, and no pause in noise."""
        self.revision = revision

    def measure(self, recording: Recording) -> dict[str, float]:
        stretches = recording.stretches if self.revision > 1 else [recording.samples]
        values = timing_features(stretches, recording.rate, allow_for_noise=self.revision > 1)
        return dict(zip(TIMING, values, strict=True))


def timing_features(
    stretches: Sequence[np.ndarray], rate: int, allow_for_noise: bool = True
) -> np.ndarray:
    """The values named in `TIMING`, between the first and the last sound of each stretch."""
    from scipy.signal import find_peaks

    hop, samples = rate // activity.FRAMES_PER_SECOND, np.concatenate(stretches)
    frame = hop / rate
    level = activity.level(samples, hop)
    threshold = activity.threshold(level)
    if allow_for_noise:
        noise = activity.noise_level(samples, hop, level)
        level, threshold = activity.above_noise(level, threshold, noise)
    edges = np.cumsum([0, *map(len, stretches)]) // hop
    found = [np.add(activity.runs(level[a:b] > threshold), a) for a, b in pairwise(edges)]
    starts, ends = np.hstack(found)
    runs = (ends - starts) * frame
    pauses = np.concatenate([onsets[1:] - offsets[:-1] for onsets, offsets in found]) * frame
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
