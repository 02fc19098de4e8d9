"""When each word was said: from where the decoder looked, and then from the silences."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from features.speech.transcripts.transcript import SENTENCE_ENDS
from features.speech.transcripts.turns import Span

_SMOOTHING = 7  # states of 20 ms
_DRIFT = 400  # milliseconds by which attention may miss the edge of a word


class Word(NamedTuple):
    text: str
    start: int  # milliseconds
    end: int


def token_starts(weights: np.ndarray) -> np.ndarray:
    """The state at which each token starts, on the best path in order through the attention.

    `weights` is (heads, tokens, states). This is dynamic time warping, a whole row at a time.
    """
    weights = (weights - weights.mean(1, keepdims=True)) / (weights.std(1, keepdims=True) + 1e-9)
    gains = median_filter(weights, (1, 1, _SMOOTHING)).mean(axis=0).astype(float)
    totals = np.cumsum(gains, axis=1)
    best, entries = totals[0], []
    for gain, total in zip(gains[1:], totals[1:], strict=True):
        entering = np.maximum(best, np.r_[-np.inf, best[:-1]]) + gain - total
        so_far = np.maximum.accumulate(entering)
        entries.append(np.maximum.accumulate(np.where(entering == so_far, np.arange(len(gain)), 0)))
        best = so_far + total
    starts = [gains.shape[1] - 1]
    for entry in reversed(entries):
        starts.append(int(entry[starts[-1]]))
    return np.array([0, *starts[:0:-1]])


def longest_unheard(weights: np.ndarray) -> np.ndarray:
    """The ends, in states, of the longest stretch that no token but the closing one looked at."""
    peaks = np.sort(np.r_[0, weights[:, :-1].mean(axis=0).argmax(axis=1), weights.shape[2]])
    return peaks[np.diff(peaks).argmax() :][:2]


def around_silences(words: list[Word], silences: np.ndarray) -> list[Word]:
    """Attention runs each word into the next. This puts every silence between the nearest two."""
    if len(words) < 2:
        return words
    starts, ends = np.array([word[1:] for word in words]).T
    joins = np.column_stack([ends[:-1], starts[1:]])
    ends[:-1] = starts[1:]
    for start, end in sorted(silences.tolist(), key=lambda silence: silence[1] - silence[0]):
        if start > starts[0] and end < ends[-1]:
            apart = np.maximum(np.maximum(start - joins[:, 1], joins[:, 0] - end), 0)
            join = int(np.argmin(apart + 1e-3 * np.abs(joins[:, 1] - end)))
            ends[join], starts[join + 1] = start, end
        elif start <= starts[0] < end < ends[0]:
            starts[0] = end
        elif starts[-1] < start < ends[-1] <= end:
            ends[-1] = start
    times = np.maximum.accumulate(np.column_stack([starts, ends]).ravel()).reshape(-1, 2)
    return [Word(word.text, *span) for word, span in zip(words, times.tolist(), strict=True)]


def within_turns(words: list[Word], turns: Sequence[Span], silences: np.ndarray) -> list[Word]:
    """One speaker's words, each inside one of their turns, and around its silences.

    A turn ends between the two words that meet nearest to its end, or at a full stop near that.
    """
    if not words:
        return words
    # The places before, between and after the words.
    earliest = np.array([0, *(word.end for word in words)])
    latest = np.array([*(word.start for word in words), np.inf])
    is_stop = np.array([True, *(word.text.endswith(SENTENCE_ENDS) for word in words)])
    cuts = [0]
    for (_, end), (start, _) in pairwise(turns):
        apart = np.maximum(np.maximum(end - latest, earliest - start), 0)
        cuts.append(max(cuts[-1], int(np.argmin(apart - _DRIFT * is_stop))))
    placed = []
    for (first, last), turn in zip(pairwise([*cuts, len(words)]), turns, strict=True):
        inside = [
            Word(text, *np.clip(span, turn[0], turn[1]).tolist())
            for text, *span in words[first:last]
        ]
        placed += around_silences(inside, silences)
    return placed
