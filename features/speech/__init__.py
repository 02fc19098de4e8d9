"""From a folder of recordings and transcripts to the speech feature sets."""

__all__: list[str] = []

SPEECH_FILE = "speech.json"  # beside a saved model, it marks one that takes recordings
