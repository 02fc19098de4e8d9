"""Features for the baselines that only speech has: the words alone, and the silences alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import minimum_filter1d
from sklearn.base import BaseEstimator

from features.speech.audio import activity
from features.speech.audio.spectrum import band_levels
from features.speech.fitting import SourceTables
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.sources.vocabulary import Vocabulary

_BANDS = 24
_MARGIN = 10  # frames beside a sound, which hold its echo and its quiet consonants
_FEWEST_FRAMES, _MOST_FRAMES = 30, 6000


class Silence(SpeechSource):
    """The spectrum of the room and the microphone. How long the silences last is left out."""

    name = "silence baseline"
    needs = ("audio",)
    version = 1

    def measure(self, recording: Recording) -> dict[str, float] | None:
        samples, rate = recording.sound.samples, recording.rate
        hop = rate // activity.FRAMES_PER_SECOND
        level = activity.level(samples, hop)
        frames = samples[: len(level) * hop].reshape(-1, hop)
        is_quiet = minimum_filter1d(level <= activity.threshold(level), 2 * _MARGIN + 1)
        quiet = frames[np.flatnonzero(is_quiet)[:_MOST_FRAMES]]
        quiet = quiet[quiet.any(axis=1)]  # an editor's zeros say nothing of the room
        if len(quiet) < _FEWEST_FRAMES:
            return None
        bands = band_levels(quiet.ravel(), rate, _BANDS, highest=rate / 2)
        levels = np.median(bands, axis=0)
        values = {"level_db": levels.mean()}
        return values | {f"band_{band}_db": db for band, db in enumerate(levels - levels.mean())}


class Words(BaseEstimator):
    """TF-IDF, as one table. It is given recordings that have been measured for `vocabulary`."""

    def fit_transform(self, X: pd.DataFrame, y: Any = None, groups: Any = None) -> pd.DataFrame:
        self.tables_ = SourceTables([Vocabulary()])
        return _joined(self.tables_.fit_transform(X, y, groups), len(X))

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return _joined(self.tables_.transform(X), len(X))


def baseline_sources(sources: Sequence[SpeechSource]) -> list[SpeechSource]:
    """What must be measured besides. The silences matter only where some source hears the audio."""
    words = [] if any(source.name == Vocabulary.name for source in sources) else [Vocabulary()]
    return [*words, *[Silence()] * any("audio" in source.needs for source in sources)]


def _joined(tables: dict[str, pd.DataFrame], rows: int) -> pd.DataFrame:
    return pd.concat(tables, axis="columns") if tables else pd.DataFrame({"none": np.zeros(rows)})
