"""Age, sex and schooling. Never a default: a model that has them need not listen at all."""

from typing import Any

from features.speech.recording import Recording
from features.speech.source import SpeechSource

COVARIATES = ("age", "sex", "education")


class Covariates(SpeechSource):
    name = "covariates"
    description = "Age, sex and schooling, from the corpus's tables."
    rank, is_readable, is_per_person = 20, True, True

    def measure(self, recording: Recording) -> dict[str, Any] | None:
        return {
            name: recording.facts[name] for name in COVARIATES if name in recording.facts
        } or None
