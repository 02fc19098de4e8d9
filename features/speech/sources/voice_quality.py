"""The measures of a clinical voice report, from Praat. None depends on the recording's gain."""

import math
import threading
from typing import Any

import numpy as np
import pandas as pd

from features.speech.recording import Recording
from features.speech.source import SpeechSource, library_versions

_FLOOR, _CEILING = 60, 500  # Hz
_HIGH_VOICE, _HIGH_CEILING = 350, 1200  # a child's or a sung pitch would be halved under 500 Hz
_STEP = 0.01  # seconds
_PERIODS = (0, 0, 0.0001, 0.02, 1.3)  # Praat's own: all times, shortest, longest, largest ratio
_AMPLITUDE_RATIO = 1.6
_PIECE_SECONDS = 60  # a longer recording gives the mean over pieces, which bounds memory
_FEWEST_VOICED = 20  # frames
_MOST_SPECTRA = 500
_SPECTRUM_SECONDS = 0.064
_HIGHEST_HZ = 4000  # as far as a telephone reaches, so that bandwidth matters little
_PRAAT = threading.Lock()  # it keeps its state in globals


class VoiceQuality(SpeechSource):
    name = "voice_quality"
    description = "Pitch, jitter, shimmer, harmonics to noise, cepstral peak and spectral tilt."
    needs = ("audio",)
    rank, is_usual, is_readable = 6, True, True
    version = 1
    options = ("revision",)

    def __init__(self, revision: int = 2) -> None:
        """Models that learnt from revision 1 look for no pitch above 500 Hz."""
        self.revision = revision

    def measure(self, recording: Recording) -> pd.Series | None:
        samples, rate = recording.samples, recording.rate
        pieces = np.array_split(samples, math.ceil(len(samples) / rate / _PIECE_SECONDS))
        with _PRAAT:
            ceiling = _ceiling(pieces[len(pieces) // 2], rate) if self.revision > 1 else _CEILING
            voiced = [found for piece in pieces if (found := _measures(piece, rate, ceiling))]
        return pd.DataFrame(voiced).mean() if voiced else None

    def made_with(self) -> dict[str, str]:
        return library_versions("praat-parselmouth")


def _ceiling(samples: np.ndarray, rate: int) -> float:
    """From a coarse first pass. A high ceiling for everyone would take hiss for voice."""
    import parselmouth

    sound = parselmouth.Sound(samples.astype(float), rate)
    hertz = sound.to_pitch_ac(4 * _STEP, _FLOOR, pitch_ceiling=_HIGH_CEILING).selected_array[
        "frequency"
    ]
    return _HIGH_CEILING if 2 * np.sum(hertz > _HIGH_VOICE) > np.sum(hertz > 0) else _CEILING


def _measures(samples: np.ndarray, rate: int, ceiling: float) -> dict[str, float]:
    import parselmouth

    sound = parselmouth.Sound(samples.astype(float), rate)
    pitch = sound.to_pitch_ac(_STEP, _FLOOR, pitch_ceiling=ceiling)
    hertz, strength = pitch.selected_array["frequency"], pitch.selected_array["strength"]
    voiced = np.flatnonzero(hertz > 0)
    if len(voiced) < _FEWEST_VOICED:
        return {}
    semitones = 12 * np.log2(np.where(hertz > 0, hertz, np.nan))
    low, high = np.nanpercentile(semitones, [10, 90])
    steps = np.abs(np.diff(semitones))
    periodic = strength[voiced].clip(1e-4, 1 - 1e-4)
    harmonicity = 10 * np.log10(periodic / (1 - periodic))
    span = voiced[-1] - voiced[0] + 1
    times = pitch.xs()[voiced[:: math.ceil(len(voiced) / _MOST_SPECTRA)]]
    return {
        "pitch_median_hz": float(np.median(hertz[voiced])),
        "pitch_sd_semitones": float(np.nanstd(semitones)),
        "pitch_range_semitones": high - low,
        "pitch_change_semitones_per_second": float(pd.Series(steps).median()) / _STEP,
        "voiced_share": len(voiced) / span,
        "voice_breaks_per_second": np.sum(np.diff(voiced) > 1) / (span * _STEP),
        **_perturbation(sound, pitch),
        "harmonics_to_noise_db": harmonicity.mean(),
        "harmonics_to_noise_sd_db": harmonicity.std(),
        **_spectral(samples, rate, times, ceiling),
    }


def _perturbation(sound: Any, pitch: Any) -> dict[str, float]:
    from parselmouth.praat import call

    pulses = call([sound, pitch], "To PointProcess (cc)")
    jitter = {
        kind: call(pulses, f"Get jitter ({kind})", *_PERIODS) for kind in ("local", "rap", "ppq5")
    }
    shimmer = {
        kind: call([sound, pulses], f"Get shimmer ({kind})", *_PERIODS, _AMPLITUDE_RATIO)
        for kind in ("local", "apq3", "apq11")
    }
    return {
        f"{name}_{kind}_percent": 100 * value
        for name, values in (("jitter", jitter), ("shimmer", shimmer))
        for kind, value in values.items()
    }


def _spectral(
    samples: np.ndarray, rate: int, times: np.ndarray, ceiling: float
) -> dict[str, float]:
    """From the voiced frames at these times."""
    size = round(_SPECTRUM_SECONDS * rate)
    starts = (times * rate - size / 2).astype(int).clip(0, len(samples) - size)
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[starts].astype(float)
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    power = np.abs(np.fft.rfft(frames))[:, hertz <= _HIGHEST_HZ] ** 2
    power += 1e-10 * power.max()
    hertz = hertz[hertz <= _HIGHEST_HZ]
    peaks, mean = _cepstral_peaks(power, hertz[-1], ceiling), power.mean(axis=0)
    return {
        "cepstral_peak_prominence_db": peaks.mean(),
        "cepstral_peak_prominence_sd_db": peaks.std(),
        "alpha_ratio_db": 10 * np.log10(mean[hertz >= 1000].sum() / mean[hertz < 1000].sum()),
        "hammarberg_index_db": 10 * np.log10(mean[hertz < 2000].max() / mean[hertz >= 2000].max()),
        "spectral_centroid_hz": np.average(hertz, weights=mean),
        "intensity_sd_db": np.std(10 * np.log10(power.sum(axis=1))),
    }


def _cepstral_peaks(power: np.ndarray, highest: float, ceiling: float) -> np.ndarray:
    """Each frame's peak among voice periods, above the cepstrum's trend (Hillenbrand, 1994)."""
    cepstra = 10 * np.log10(np.fft.irfft(10 * np.log10(power)) ** 2 + 1e-12)
    periods = np.arange(cepstra.shape[1]) / (2 * highest)
    fitted = (periods >= 0.001) & (periods <= periods[-1] / 2)
    slope, offset = np.polyfit(periods[fitted], cepstra[:, fitted].T, 1)
    sought = (periods >= 1 / ceiling) & (periods <= 1 / _FLOOR)
    best = periods[sought][cepstra[:, sought].argmax(axis=1)]
    return cepstra[:, sought].max(axis=1) - (slope * best + offset)
