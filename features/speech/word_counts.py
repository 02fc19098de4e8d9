"""Which words the training participants said, kept only where five or more of them did."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

FEWEST_SPEAKERS = 5
"""A rarer word could identify someone, so no model, cache or output may hold it."""


def words_by_participant(
    texts: Sequence[Collection[str] | None], participants: np.ndarray
) -> dict[object, set[str]]:
    said: dict[object, set[str]] = defaultdict(set)
    for text, participant in zip(texts, participants, strict=True):
        if text is not None:
            said[participant].update(text)
    return said


def shared_words(said: Mapping[object, set[str]], most: int) -> dict[str, int]:
    """The number of participants who said each word, for the `most` commonest, in their order."""
    speakers = Counter(word for words in said.values() for word in words)
    ranked = sorted(speakers.items(), key=lambda entry: (-entry[1], entry[0]))[:most]
    return {word: count for word, count in ranked if count >= FEWEST_SPEAKERS}
