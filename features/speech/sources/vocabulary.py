"""Which words were said, out of those that the training participants share."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.word_counts import shared_words, words_by_participant

_MOST_WORDS = 2000


class Vocabulary(SpeechSource):
    """TF-IDF with a logarithmic count, each text scaled to unit length."""

    name = "vocabulary"
    description = "Which words were said, of those that five or more training participants said."
    needs = ("words",)
    rank, is_usual = 5, True

    idf_: dict[str, float]

    def measure(self, recording: Recording) -> Counter[str]:
        return Counter(recording.words)

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray) -> None:
        said = words_by_participant(measured, groups)
        self.idf_ = {
            word: float(1 + np.log((1 + len(said)) / (1 + speakers)))
            for word, speakers in shared_words(said, _MOST_WORDS).items()
        }

    def transform(self, measured: Sequence[Any]) -> pd.DataFrame:
        places = {word: place for place, word in enumerate(self.idf_)}
        values = np.zeros((len(measured), len(places)))
        for row, counts in enumerate(measured):
            for word in places.keys() & (counts or {}).keys():
                values[row, places[word]] = (1 + np.log(counts[word])) * self.idf_[word]
        values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)
        values[[counts is None for counts in measured]] = np.nan
        return pd.DataFrame(values, columns=[f"word_{word}" for word in places])
