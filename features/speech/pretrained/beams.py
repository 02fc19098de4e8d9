"""Beam search that does not get caught in a loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

_BEAMS = 5  # as in Whisper's own decoder
_LOOP_TOKENS, _LOOP_REPEATS, _LONGEST_LOOP = 12, 4, 30


class Hypothesis(NamedTuple):
    """A finished one has a chance and a beam for its end, too."""

    tokens: tuple[int, ...] = ()
    chances: tuple[float, ...] = ()  # log probabilities
    looped: tuple[int, ...] = ()  # the places of tokens that only repeat a phrase
    beams: tuple[int, ...] = ()  # the row that it grew from, at each step


def beam_search(
    next_logits: Callable[[list[Hypothesis]], np.ndarray], end: int, limit: int
) -> Hypothesis:
    """The best by mean log probability, of the first `_BEAMS` to finish."""
    going, finished = [Hypothesis()], list[Hypothesis]()
    while len(finished) < _BEAMS:
        logits = next_logits(going)
        for beam, each in enumerate(going):
            if size := loop_size(each.tokens):
                logits[beam, each.tokens[-size]] = -np.inf  # go on to what was said after the loop
                places = range(len(each.tokens))[-(_repeats_of(size) - 1) * size :]
                going[beam] = each._replace(looped=(*each.looped, *places))
        chances, grown = log_softmax(logits, axis=1), list[Hypothesis]()
        totals = (chances + np.array([[sum(each.chances)] for each in going], "float32")).ravel()
        best = np.argpartition(-totals, 2 * _BEAMS)[: 2 * _BEAMS]
        for place in best[np.argsort(-totals[best], kind="stable")].tolist():
            beam, token = divmod(place, logits.shape[1])
            tokens, earlier, looped, beams = going[beam]
            longer = Hypothesis(
                tokens, (*earlier, float(chances[beam, token])), looped, (*beams, beam)
            )
            if token == end or len(tokens) == limit:
                finished.append(longer)
            else:
                grown.append(longer._replace(tokens=(*tokens, token)))
            if len(grown) == _BEAMS:
                break
        going = grown
    return max(finished, key=lambda each: float(np.mean(each.chances)))


def loop_size(tokens: tuple[int, ...]) -> int:
    """The length of a phrase that these end by repeating more often than people do; else 0."""
    for size in range(1, _LONGEST_LOOP + 1):
        if tokens and tokens[-size * _repeats_of(size) :] == tokens[-size:] * _repeats_of(size):
            return size
    return 0


def _repeats_of(size: int) -> int:
    return max(_LOOP_REPEATS, -(-_LOOP_TOKENS // size))
