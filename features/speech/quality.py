"""A row of quality.csv: who was measured in a recording, and how well it was recorded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from features.speech.audio import activity
from features.speech.transcripts.turns import PARTICIPANT, Turn, participant_spans

NOISY_DB = 10
"""Under this signal to noise, a recording is reported."""


def signal_to_noise(samples: np.ndarray, rate: int) -> float:
    """Decibels of speech above the noise, or NaN if it never pauses, as in a held vowel."""
    hop = rate // activity.FRAMES_PER_SECOND
    level = activity.level(samples, hop)
    noise = activity.noise_level(samples, hop, level)
    speech = level[level > noise + 3]
    if not len(speech):
        return np.nan
    return float(10 * np.log10(np.mean(10 ** ((speech - noise) / 10)) - 1))


def quality_row(
    id: str,
    *,
    seconds: float,
    turns: Sequence[Turn],
    speaker: str,
    chosen_by: str,
    snr_db: float,
    clipped: float,
    language: str,
    problem: str,
) -> dict[str, Any]:
    """`turns` has the participant as `PAR`, and `clipped` is a share of the samples."""
    others = [Turn(PARTICIPANT, turn.span) for turn in turns if not turn.by_participant]
    if any(turn.span for turn in turns):
        own, other = _seconds(turns), _seconds(others)
    else:
        own, other = (seconds, 0.0) if speaker and not others else (np.nan, np.nan)
    if snr_db < NOISY_DB:
        noisy = (
            f"The speech is under {NOISY_DB} dB above the noise. Check the microphone and the room."
        )
        problem = f"{problem} {noisy}".strip()
    return {
        "id": id,
        "seconds": round(seconds, 2),
        "speaker": speaker,
        "chosen_by": chosen_by,
        "participant_seconds": round(own, 2),
        "other_seconds": round(other, 2),
        "snr_db": round(snr_db, 1),
        "clipped": round(clipped, 4),
        "language": language,
        "problem": problem,
    }


def _seconds(turns: Sequence[Turn]) -> float:
    return sum(end - start for start, end in participant_spans(turns)) / 1000
