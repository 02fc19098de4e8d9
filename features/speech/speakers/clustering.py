"""How many voices a recording's speech has, and roughly where each one is.

Windows of speech are embedded and split into more clusters than there can be voices, so that
someone who says little gets one too. Clusters are then merged until only distinct voices are left.
"""

from itertools import combinations

import numpy as np

from features.speech.speakers.encoder import WINDOW, embed

WEAK, FAIR, STRONG = 0.1, 0.6, 1.0
"""Grades of the evidence that two clusters are two people."""

_STEP = 30  # frames from one window to the next
_CLUSTERS, _MOST_VOICES = 6, 3
_ONE_VOICE = 0.36  # the distance that the two halves of a long monologue stay under
_THIRD_VOICE = 0.5  # higher, since laughter and overlap make a cluster of their own
_LONG_SECONDS = 30  # more speech than this makes a distance no surer
_MOST_COMPARED = 600  # windows of a cluster


def cluster_voices(mel: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """The number of each frame's voice, and the evidence that there is more than one.

    `mel` holds speech alone. Two voices with under the `least` evidence count as one.
    """
    starts = np.arange(0, len(mel) - WINDOW + 1, _STEP)
    if len(starts) < 2 * _CLUSTERS:
        return np.zeros(len(mel), int), 0.0
    embeddings = embed(mel, starts)
    clusters, evidence = _merged(embeddings, _clusters(embeddings), least)
    voices = np.zeros(len(starts), int)
    for number, windows in enumerate(clusters):
        voices[windows] = number
    nearest = (np.arange(len(mel)) - (WINDOW - _STEP) // 2) // _STEP
    return voices.take(nearest, mode="clip"), evidence


def _clusters(embeddings: np.ndarray) -> list[np.ndarray]:
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    centred = normalize(embeddings - embeddings.mean(axis=0))
    labels = KMeans(_CLUSTERS, n_init=3, random_state=0).fit_predict(centred)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _merged(
    embeddings: np.ndarray, clusters: list[np.ndarray], least: float
) -> tuple[list[np.ndarray], float]:
    while len(clusters) > 1:
        pairs = list(combinations(range(len(clusters)), 2))
        if len(clusters) <= _MOST_VOICES:
            distances = np.array(
                [_distance(embeddings, clusters[a], clusters[b]) for a, b in pairs]
            )
            windows = np.array([min(len(clusters[a]), len(clusters[b])) for a, b in pairs])
            # A few seconds of one voice can differ much from the rest, so length counts too.
            evidence = (distances - _ONE_VOICE) * np.minimum(windows * _STEP / 100, _LONG_SECONDS)
            are_three = distances.min() >= _THIRD_VOICE and evidence.min() >= STRONG
            if evidence.min() >= least if len(clusters) == 2 else are_three:
                return clusters, float(evidence.max())
        means = [embeddings[members].mean(axis=0) for members in clusters]
        a, b = max(pairs, key=lambda pair: means[pair[0]] @ means[pair[1]])
        clusters[a] = np.union1d(clusters[a], clusters.pop(b))
    return clusters, 0.0


def _distance(embeddings: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The mean cosine distance between two clusters, plus its excess over that within them."""
    first, second = (each[:: len(each) // _MOST_COMPARED + 1] for each in (first, second))
    windows, is_first = np.r_[first, second], np.arange(len(first) + len(second)) < len(first)
    distances = 1 - embeddings[windows] @ embeddings[windows].T
    apart = np.abs(windows[:, None] - windows) * _STEP >= WINDOW  # they share no sound
    same = is_first[:, None] == is_first
    if not (apart & same).any() or not (apart & ~same).any():
        return 0.0
    return float(2 * distances[apart & ~same].mean() - distances[apart & same].mean())
