"""Places each change of speaker, which the windows that were clustered are too long to do.

Each frame is scored for each voice by the encoder and by a Gaussian mixture of that voice's
cepstra. A change of voice has a cost, which is lower across a pause. Speech that fits two voices
about equally, as when both talk at once, is given to nobody.
"""

import numpy as np
from scipy import fft

from features.speech.speakers.encoder import embed

NOBODY = -1

_PAUSE, _PIECE, _BLOCK = 15, 120, 5  # frames
_CEPSTRA = slice(1, 20)
_FRAMES_FOR_A_GAUSSIAN, _MOST_GAUSSIANS, _MOST_FITTED = 150, 16, 4000
_FEWEST_FRAMES = 60
_DOUBTFUL_SHARE = 0.25  # of a voice's frames, which its mixture does not learn from
_ENCODER_WEIGHT = 8
_CHANGE_IN_SPEECH, _CHANGE_IN_PAUSE, _SURE = 60, 15, 40  # in log-likelihood


def resegment(mel: np.ndarray, frames: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Each frame's voice, or `NOBODY`. `frames` places `mel`'s rows in the recording."""
    follows_pause = np.diff(frames, prepend=-np.inf) > _PAUSE
    likeness = _likeness(mel, np.flatnonzero(follows_pause), rough)
    cepstra = fft.dct(np.log(mel + 1e-5 * mel.mean()), norm="ortho")[:, _CEPSTRA]
    scores, best, lead = _ENCODER_WEIGHT * likeness, likeness.argmax(axis=1), _lead(likeness)
    for voice in range(likeness.shape[1]):
        own = best == voice
        if own.sum() < _FEWEST_FRAMES:
            scores[:, voice] = -1e6
        else:
            own &= lead >= np.quantile(lead[own], _DOUBTFUL_SHARE)
            scores[:, voice] += _log_likelihood(cepstra, own)
    blocks = np.flatnonzero(follows_pause | (np.arange(len(mel)) % _BLOCK == 0))
    costs = np.where(follows_pause[blocks], _CHANGE_IN_PAUSE, _CHANGE_IN_SPEECH)
    totals = best_totals(np.add.reduceat(scores, blocks, dtype=float), costs)
    voices = np.where(_lead(totals) >= _SURE, totals.argmax(axis=1), NOBODY)
    return np.repeat(voices, np.diff(blocks, append=len(mel)))


def best_totals(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each (step, voice), the total of the best path through it, by Viterbi from both ends.

    A path pays `costs[step]` if it changes voice on entering that step.
    """

    def forward(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
        totals = scores.copy()
        for step in range(1, len(totals)):
            totals[step] += np.maximum(totals[step - 1], totals[step - 1].max() - costs[step])
        return totals

    return forward(scores, costs) + forward(scores[::-1], np.r_[0, costs[:0:-1]])[::-1] - scores


def _likeness(mel: np.ndarray, onsets: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """(frames, voices): cosines of pieces with no pause, so that a short reply stands alone."""
    stretches = zip(onsets, np.diff(onsets, append=len(mel)), strict=True)
    starts = np.concatenate(
        [np.linspace(at, at + n, -(-n // _PIECE), endpoint=False, dtype=int) for at, n in stretches]
    )
    lengths = np.diff(starts, append=len(mel))
    embeddings = embed(mel, starts, lengths)
    centres = np.add.reduceat(np.eye(rough.max() + 1)[rough], starts).T @ embeddings
    return np.repeat(embeddings @ centres.T / np.linalg.norm(centres, axis=1), lengths, axis=0)


def _log_likelihood(cepstra: np.ndarray, own: np.ndarray) -> np.ndarray:
    from sklearn.mixture import GaussianMixture

    rows = cepstra[own][:: own.sum() // _MOST_FITTED + 1].astype(float)
    count = min(len(rows) // _FRAMES_FOR_A_GAUSSIAN + 1, _MOST_GAUSSIANS)
    mixture = GaussianMixture(
        count, covariance_type="diag", tol=0.01, reg_covar=0.05, random_state=0
    )
    return mixture.fit(rows).score_samples(cepstra)


def _lead(scores: np.ndarray) -> np.ndarray:
    """How far each row's best is ahead of its second."""
    return np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]
