"""Age, sex and schooling. Never a default: a model that has them need not listen at all."""

from collections.abc import Collection
from typing import Any

from features.speech.recording import Recording
from features.speech.source import SpeechSource

COVARIATES = ("age", "sex", "education")


class Covariates(SpeechSource):
    name = "covariates"
    description = "Age, sex and schooling, from the corpus's tables."
    rank, is_readable, is_per_person = 20, True, True
    uses_audio = False

    def __init__(self, targets: Collection[str] = ()) -> None:
        self._names = [name for name in COVARIATES if name not in targets]

    def measure(self, recording: Recording) -> dict[str, Any] | None:
        facts = recording.facts
        return {name: facts[name] for name in self._names if name in facts} or None
