"""Measures of the words that a clinician can read. They need no tagger, so suit any language."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from features.layout import FEWEST_PEOPLE
from features.source import library_versions
from features.speech.language import zipf
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.sources.vocabulary import shared_words, words_by_participant

_FUNCTION_ZIPF = 6.0  # once in a thousand words: nearly all function words, and few others
_RARE_ZIPF = 4.0
_WINDOW = 25  # words, for the moving type-token ratio
_SHORT_UTTERANCE = 4  # words
_USUAL_SHARE, _CORE_SHARE = 0.2, 0.5  # of the training participants
_MOST_CONTENT_WORDS = 2000
_CONTENT = (
    "usual_content_coverage",
    "core_content_coverage",
    "weighted_content_coverage",
    "on_topic_share",
    "content_efficiency",
    "content_typicality",
)


class _Text(NamedTuple):
    measures: dict[str, float]
    content: Counter[str]


class Lexical(SpeechSource):
    """The task's usual content is learnt from the training participants, so needs no word list."""

    name = "lexical"
    description = (
        "The amount, diversity, frequency and repetition of the words, and how much of the task's "
        "usual content they cover."
    )
    needs = ("words",)
    rank, is_usual, is_readable = 4, True, True

    speakers_: dict[str, int]
    participants_: int

    def measure(self, recording: Recording) -> _Text:
        words, sentences = recording.words, recording.sentences
        frequencies = zipf(words, recording.language)
        content = [w for w, z in zip(words, frequencies, strict=True) if not z >= _FUNCTION_ZIPF]
        measures = _amount(words, sentences, content) | _diversity(words)
        measures |= _frequency(words, frequencies) | _repetition(words, sentences, content)
        return _Text(measures, Counter(content))

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray) -> None:
        self.fit_transform(measured, y, groups)

    def fit_transform(
        self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray
    ) -> pd.DataFrame:
        """Each training text is held against the others' norm: its own would flatter it."""
        said = words_by_participant([text and text.content for text in measured], groups)
        self.speakers_, self.participants_ = shared_words(said, _MOST_CONTENT_WORDS), len(said)
        table = self._table(measured, [said.get(participant) for participant in groups])
        self.columns_ = list(table.dropna(axis="columns", how="all").columns)
        return table[self.columns_]

    def transform(self, measured: Sequence[Any]) -> pd.DataFrame:
        return self._table(measured, [None] * len(measured)).reindex(columns=self.columns_)

    def made_with(self) -> dict[str, str]:
        return library_versions("wordfreq")

    def _table(self, measured: Sequence[Any], own: Sequence[set[str] | None]) -> pd.DataFrame:
        places = {word: place for place, word in enumerate(self.speakers_)}
        speakers = np.array(list(self.speakers_.values()), float)

        def marked(words: Collection[str]) -> np.ndarray:
            flags = np.zeros(len(places), bool)
            flags[[places[word] for word in words if word in places]] = True
            return flags

        def row(text: _Text, words: set[str] | None) -> dict[str, Any]:
            others = speakers - marked(words or ())
            shares = others / max(1, self.participants_ - (words is not None))
            shares[others < FEWEST_PEOPLE] = 0
            return text.measures | _content(marked(text.content), shares, text)

        rows = [row(text, words) if text else {} for text, words in zip(measured, own, strict=True)]
        return pd.DataFrame(rows, dtype=float)


def _amount(
    words: list[str], sentences: list[tuple[str, ...]], content: list[str]
) -> dict[str, Any]:
    lengths = np.array([len(sentence) for sentence in sentences])
    return {
        "word_count": len(words),
        "different_words": len(set(words)),
        "different_content_words": len(set(content)),
        "utterances": len(sentences),
        "utterance_length_mean": lengths.mean(),
        "utterance_length_sd": lengths.std(),
        "short_utterance_share": np.mean(lengths <= _SHORT_UTTERANCE),
    }


def _diversity(words: list[str]) -> dict[str, Any]:
    codes = pd.factorize(np.array(words, object))[0]
    counts, total = np.bincount(codes), len(words)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(codes, min(_WINDOW, total)))
    once = np.sum(counts == 1)
    return {
        "type_token_ratio": len(counts) / total,
        "moving_type_token_ratio": (1 + np.count_nonzero(np.diff(windows), axis=1)).mean()
        / windows.shape[1],
        "brunet_index": total ** (len(counts) ** -0.165),
        # Honoré's is infinite if no word is repeated, so one is taken to be.
        "honore_statistic": 100 * np.log(total) * len(counts) / max(1, len(counts) - once),
        "said_once_share": once / len(counts),
        "word_entropy": -np.sum(counts / total * np.log2(counts / total)),
    }


def _frequency(words: list[str], frequencies: np.ndarray) -> dict[str, Any]:
    lengths = {"word_length_mean": np.mean([len(word) for word in words])}
    if np.isnan(frequencies).any():
        return lengths
    known = frequencies[frequencies > 0]
    content = known[known < _FUNCTION_ZIPF]
    return lengths | {
        "word_frequency_mean": known.mean() if len(known) else np.nan,
        "content_word_frequency_mean": content.mean() if len(content) else np.nan,
        "function_word_share": np.mean(frequencies >= _FUNCTION_ZIPF),
        "rare_word_share": np.mean(frequencies < _RARE_ZIPF),
    }


def _repetition(
    words: list[str], sentences: list[tuple[str, ...]], content: list[str]
) -> dict[str, Any]:
    def repeated(items: Sequence[Any]) -> float:
        return 1 - len(set(items)) / len(items) if items else 0.0

    overlaps = [len({*a} & {*b}) / len({*a} | {*b}) for a, b in pairwise(sentences)]
    return {
        "immediate_repeat_share": sum(a == b for a, b in pairwise(words)) / len(words),
        "repeated_pair_share": repeated(list(pairwise(words))),
        "repeated_triple_share": repeated(list(zip(words, words[1:], words[2:], strict=False))),
        "repeated_content_share": repeated(content),
        "utterance_overlap": np.mean(overlaps) if overlaps else np.nan,
    }


def _content(said: np.ndarray, shares: np.ndarray, text: _Text) -> dict[str, Any]:
    """`shares` is how many of the other participants said each of the shared content words."""
    usual, core = shares >= _USUAL_SHARE, shares >= _CORE_SHARE
    if not usual.any():
        return {}
    different = max(1, len(text.content))
    values = (
        said[usual].mean(),
        said[core].mean() if core.any() else np.nan,
        shares[said].sum() / shares.sum(),
        said[usual].sum() / different,
        100 * said[usual].sum() / text.measures["word_count"],
        shares[said].sum() / np.sqrt(different * np.sum(shares**2)),  # a cosine
    )
    return dict(zip(_CONTENT, values, strict=True))
