"""A speech encoder's layers, each pooled over time."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from configs.errors import InputError
from features.pretrained.hub import Checkpoint, find_checkpoint, once
from features.speech.pretrained.windows import RATE, Windows

_WAVEFORM_MODELS = ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "unispeech-sat")
_UNUSED = ("decoder", "proj_out", "masked_spec_embed")  # the last hides frames in training
_WINDOWS_AT_ONCE = 3
_SAMPLES_PER_STATE = 320


class Pooling:
    """The mean and spread of each layer over all real frames, never over the padding."""

    def __init__(self) -> None:
        self._count, self._sums = 0, np.zeros(1)

    def add(self, layers: Sequence[Any], lengths: Sequence[int]) -> None:
        """`layers` are tensors (windows, states, width), and `lengths` count samples."""
        for window, length in enumerate(lengths):
            real = [
                layer[window, : max(1, length // _SAMPLES_PER_STATE)].double() for layer in layers
            ]
            sums = [[x.sum(0).cpu().numpy(), x.square().sum(0).cpu().numpy()] for x in real]
            self._count, self._sums = self._count + len(real[0]), self._sums + np.array(sums)

    def result(self) -> np.ndarray | None:
        """(layers, 2 x width), or None if there was no sound."""
        if not self._count:
            return None
        mean, square = self._sums.swapaxes(0, 1) / self._count
        return np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0))], dtype=np.float32)


class AudioEncoder:
    def __init__(self, checkpoint: Checkpoint, unused: Collection[str] = ()) -> None:
        from transformers import AutoFeatureExtractor, AutoModel, WhisperForConditionalGeneration

        self.is_whisper = checkpoint.settings()["model_type"] == "whisper"
        self.network = checkpoint.load(
            WhisperForConditionalGeneration if self.is_whisper else AutoModel, unused
        )
        self._extractor = checkpoint.load(AutoFeatureExtractor)

    def batches(
        self, samples: np.ndarray, windows: Windows, pooling: Pooling
    ) -> Iterator[tuple[range, Any]]:
        """Some windows' numbers with the last layer's states, while `pooling` takes every layer."""
        encoder = self.network.model.encoder if self.is_whisper else self.network
        step = _WINDOWS_AT_ONCE if self.is_whisper else 1  # the others would hear their padding
        for first in range(0, len(windows.frames), step):
            batch = range(first, min(first + step, len(windows.frames)))
            sounds = [windows.samples(samples, window) for window in batch]
            inputs = self._extractor(sounds, sampling_rate=RATE, return_tensors="pt")
            values = inputs[self.network.main_input_name].to(self.network.device)
            outputs = encoder(values, output_hidden_states=True)
            pooling.add(outputs.hidden_states, list(map(len, sounds)))
            states = outputs.last_hidden_state
            del outputs
            yield batch, states

    def embed(self, samples: np.ndarray, windows: Windows) -> np.ndarray | None:
        pooling = Pooling()
        for _ in self.batches(samples, windows, pooling):
            pass
        return pooling.result()


@once
def audio_checkpoint(name: str) -> Checkpoint:
    def check(config: dict[str, Any]) -> None:
        if config.get("model_type") not in ("whisper", *_WAVEFORM_MODELS):
            raise InputError(
                f"{name!r} is a {config.get('model_type')} model, and no speech encoder that we "
                "know. Give --audio-model a Whisper, wav2vec 2.0, HuBERT or WavLM model."
            )

    return find_checkpoint(name, check)


@once
def audio_encoder(name: str) -> AudioEncoder:
    return AudioEncoder(audio_checkpoint(name), _UNUSED)
