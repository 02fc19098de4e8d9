"""Which words were said, out of those that the training participants share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from features.layout import FEWEST_PEOPLE
from features.speech.recording import Recording
from features.speech.source import SpeechSource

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


def words_by_participant(
    texts: Sequence[Collection[str] | None], participants: np.ndarray
) -> dict[object, set[str]]:
    said: dict[object, set[str]] = defaultdict(set)
    for text, participant in zip(texts, participants, strict=True):
        if text is not None:
            said[participant].update(text)
    return said


def shared_words(said: Mapping[object, set[str]], most: int) -> dict[str, int]:
    """The number of participants who said each word, for the `most` commonest, in their order.

    A word that few said could identify someone, so it is left out.
    """
    speakers = Counter(word for words in said.values() for word in words)
    ranked = sorted(speakers.items(), key=lambda entry: (-entry[1], entry[0]))[:most]
    return {word: count for word, count in ranked if count >= FEWEST_PEOPLE}
