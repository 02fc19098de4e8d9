"""How it sounded, as a pretrained speech encoder hears it."""

from dataclasses import replace
from typing import Any

import numpy as np

from features.pretrained.hub import WHISPER, Checkpoint
from features.speech.pretrained.audio_encoder import audio_checkpoint, audio_encoder
from features.speech.pretrained.layers import LayeredSource
from features.speech.pretrained.windows import RATE, find_windows
from features.speech.recording import Recording
from features.speech.source import SpeechSource


class AudioEmbedding(LayeredSource):
    name = "audio_embedding"
    description = "The mean and spread over time of a pretrained speech encoder's layers."
    needs = ("audio",)
    rank, hears_pauses = 8, True

    def __init__(self, audio_model: str = WHISPER) -> None:
        self.model = audio_model

    @property
    def checkpoint(self) -> Checkpoint:
        return audio_checkpoint(self.model)

    def measure(self, recording: Recording) -> np.ndarray | None:
        sound = (recording if recording.rate == RATE else replace(recording, rate=RATE)).sound
        if "silent" in sound.flaws:
            return None
        windows = find_windows(sound.samples, recording.heard)
        return audio_encoder(self.checkpoint.pinned).embed(sound.samples, windows)

    def made_with(self) -> dict[str, str]:
        return {"audio model": self.checkpoint.label}

    def cache_key(self, recording: Recording) -> list[Any] | None:
        pinned = AudioEmbedding(self.checkpoint.revision)  # one key, however the model is named
        return SpeechSource.cache_key(pinned, replace(recording, rate=RATE))
