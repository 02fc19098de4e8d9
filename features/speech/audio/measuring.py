"""The unit of parallel work: one recording in, its signal features out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from configs.errors import InputError
from features.speech.audio.acoustic import functionals
from features.speech.audio.reading import read_sound
from features.speech.audio.timing import timing_features
from features.speech.transcripts.turns import Span

MEASURES = {"acoustic": functionals, "timing": timing_features}

Measurement = dict[str, np.ndarray]
"""One source's `values`, with the recording's `seconds` and its share of `clipped` samples."""


@dataclass(frozen=True)
class Job:
    """All that a worker is told: the audio and some times, and no word of a transcript."""

    audio: Path
    rate: int
    spans: dict[str, tuple[Span, ...]]  # by source to measure; empty for the whole recording
    content: bytes | None = None  # the file itself, for a worker that cannot open it


def measure(job: Job) -> dict[str, Measurement] | InputError:
    """Returns a bad recording's fault and does not raise it, so that the other jobs go on."""
    try:
        sound = read_sound(job.audio, job.rate, job.content)
        return {
            source: {
                "values": MEASURES[source](sound.during(spans), sound.rate),
                "seconds": np.array(sound.seconds),
                "clipped": np.array(sound.clipped),
            }
            for source, spans in job.spans.items()
        }
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds on to the samples
