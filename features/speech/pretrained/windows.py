"""The stretches of a recording that hold speech, packed into windows that a model can take.

Whisper invents sentences where it hears none, so it is shown nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from features.speech.audio import activity
from features.speech.audio.spectrum import band_levels
from features.speech.transcripts.turns import Span

RATE = 16_000
HOP = RATE // activity.FRAMES_PER_SECOND
FRAME_MS = 1000 // activity.FRAMES_PER_SECOND

_LONGEST = 3000  # frames: Whisper's thirty seconds
_CUT_WITHIN = 1000  # the last frames of a window, where its quietest place is sought
_MARGIN = 75  # frames kept on either side of a sound, so that ordinary pauses stay whole
_BETWEEN_TURNS = 12  # frames of silence on either side of a turn; more makes Whisper skip turns
_SKIPPED = 400  # frames: more than the longest word and the longest pause that a window keeps
_QUIET_SPEECH_DB = 40
_SYLLABLE = 10  # frames
_LOUD_DB, _HELD_DB, _LEAST_RESHAPING_DB = 15, 4.0, 2.3
_PERIODIC = 0.6
_BANDS = 12


@dataclass(frozen=True)
class Windows:
    frames: list[np.ndarray]  # for each window, which of the recording's frames it holds
    has_speech: bool  # if not, the windows hold whatever else sounds, such as a held vowel
    silences: np.ndarray  # (count, 2) in frames, with those before and after all sound

    def samples(self, samples: np.ndarray, window: int) -> np.ndarray:
        return _framed(samples)[self.frames[window]].ravel()


def find_windows(
    samples: np.ndarray, spans: Sequence[Span] = (), is_muted: bool = False
) -> Windows:
    """`samples` is at `RATE`. `spans`, if any, is all that may be heard.

    If the rest `is_muted`, some of its silence is kept, to part each turn from the next.
    """
    level = activity.level(samples, HOP)
    allowed = np.full(len(level), not spans)
    for start, end in spans:
        allowed[start // FRAME_MS : end // FRAME_MS] = True
    if not allowed.any():
        return Windows([], False, np.empty((0, 2), int))
    sounding = allowed & (level > activity.threshold(level[allowed], _QUIET_SPEECH_DB))
    shown = maximum_filter1d(allowed, 2 * _BETWEEN_TURNS + 1) if is_muted else allowed
    kept = np.flatnonzero(shown & maximum_filter1d(sounding, 2 * _MARGIN + 1))
    stretches = np.split(kept, np.flatnonzero(np.diff(kept) > 1) + 1)
    speech = [
        piece
        for stretch in stretches
        for piece in _cut(stretch, level)
        if sounds_like_speech(_framed(samples)[piece].ravel(), level[piece])
    ]
    heard = np.concatenate(speech) if speech else kept
    is_heard = np.bincount(heard, minlength=len(level)) > 0  # all that was cut out is a silence
    starts, ends = activity.runs(is_heard & (level > activity.threshold(level[allowed])))
    frames = _cut(heard, level)
    return Windows(
        frames, bool(speech), np.column_stack([np.r_[0, ends], np.r_[starts, len(level)]])
    )


def muted(samples: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
    """Silent outside the spans."""
    kept = np.zeros_like(samples)
    for start, end in np.array(spans) * RATE // 1000:
        kept[start:end] = samples[start:end]
    return kept


def split_in_half(samples: np.ndarray, frames: np.ndarray) -> list[np.ndarray]:
    """A window in two, cut at the quietest place in its middle third."""
    level, third = activity.level(_framed(samples)[frames].ravel(), HOP), len(frames) // 3
    return np.split(frames, [third + uniform_filter1d(level, 30)[third : 2 * third].argmin()])


def split_at_speech(samples: np.ndarray, frames: np.ndarray, start: int, end: int) -> list[Any]:
    """A window in two, cut at an end of this stretch of it; nothing unless that is long speech."""
    if end - start < _SKIPPED:
        return []
    sound = _framed(samples)[frames[start:end]].ravel()
    level = activity.level(sound, HOP)
    if not sounds_like_speech(sound, level):
        return []
    edge = np.arange(2 * _MARGIN) + (0 if start else len(level) - 3 * _MARGIN)
    cut = start + edge[uniform_filter1d(level, 30)[edge].argmin()]
    return np.split(frames, [cut]) if cut > _MARGIN else []


def sounds_like_speech(samples: np.ndarray, level: np.ndarray) -> bool:
    """Speech moves from sound to sound within a syllable's time.

    Noise and hum keep the shape of their spectrum. A held vowel may waver, but keeps its level and
    its voicing. Speech in loud noise keeps its level too, though not its voicing.
    """
    loud = level > np.percentile(level, 98) - _LOUD_DB
    both, either = loud[_SYLLABLE:] & loud[:-_SYLLABLE], loud[_SYLLABLE:] | loud[:-_SYLLABLE]
    if not both.any():
        return False
    bands = band_levels(samples, RATE, _BANDS, smoothing=5)
    shapes = bands - bands.mean(axis=1, keepdims=True)
    reshaping = np.sqrt(np.mean((shapes[_SYLLABLE:] - shapes[:-_SYLLABLE]) ** 2, axis=1))
    swelling = np.abs(level[_SYLLABLE:] - level[:-_SYLLABLE])
    is_held = np.percentile(swelling[either], 60) < _HELD_DB and _is_voiced(samples, loud)
    return bool(np.percentile(reshaping[both], 60) > _LEAST_RESHAPING_DB and not is_held)


def _is_voiced(samples: np.ndarray, loud: np.ndarray) -> bool:
    """Whether most loud frames repeat themselves at some pitch of a voice."""
    size = 4 * HOP
    starts = np.minimum(np.flatnonzero(loud)[::4] * HOP, len(samples) - size)
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[starts]
    spectra = np.fft.rfft(frames - frames.mean(axis=1, keepdims=True), 2 * size)
    likeness = np.fft.irfft(np.abs(spectra) ** 2)[:, :size] / np.arange(size, 0, -1)
    peaks = likeness[:, RATE // 500 : RATE // 60].max(axis=1) / (likeness[:, 0] + 1e-20)
    return bool(np.percentile(peaks, 30) > _PERIODIC)


def _cut(frames: np.ndarray, level: np.ndarray) -> list[np.ndarray]:
    """Each cut falls at a quiet place, so that no word is halved."""
    cuts = [0]
    while len(frames) - cuts[-1] > _LONGEST:
        first = cuts[-1] + _LONGEST - _CUT_WITHIN
        last = min(first + _CUT_WITHIN, len(frames) - _MARGIN)
        cuts.append(first + int(uniform_filter1d(level[frames[first:last]], 30).argmin()))
    return [frames[start:end] for start, end in pairwise([*cuts, len(frames)]) if end > start]


def _framed(samples: np.ndarray) -> np.ndarray:
    return samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
