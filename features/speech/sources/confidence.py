"""How sure the recogniser was. It fails most on the least fluent speakers, so that is a measure."""

from collections.abc import Sequence

from features.speech.recording import Recording
from features.speech.source import SpeechSource


class Confidence(SpeechSource):
    name = "confidence"
    description = "How sure the speech recogniser was of its words."
    rank, is_readable = 9, True
    uses_audio = False

    def measure(self, recording: Recording) -> dict[str, float] | None:
        return dict(recording.transcript.confidence) or None if recording.transcript else None

    def suits(self, recordings: Sequence[Recording]) -> bool:
        """Where few have it, merely having it could pass for a symptom."""
        return 2 * sum(self.measure(each) is not None for each in recordings) > len(recordings)
