"""What was said, as a pretrained sentence encoder understands it."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from features.pretrained.hub import SENTENCE_ENCODER, require_language
from features.pretrained.text_encoder import text_checkpoint, text_encoder, text_languages
from features.speech.language import UNSPACED
from features.speech.pretrained.layers import LayeredSource
from features.speech.recording import Recording

_LONGEST_SENTENCE = 50  # words; a text with no punctuation is cut into pieces of this many


class TextEmbedding(LayeredSource):
    name = "text_embedding"
    description = "A pretrained sentence encoder's view of the words, averaged over utterances."
    needs = ("words",)
    rank = 7

    def __init__(self, text_model: str = SENTENCE_ENCODER) -> None:
        self.model = text_model

    def prepare(self, recordings: Sequence[Recording]) -> None:
        if known := text_languages(text_checkpoint(self.model)):
            require_language(self.model, {r.language for r in recordings if r.has("words")}, known)

    def measure(self, recording: Recording) -> np.ndarray:
        return text_encoder(self.model).embed(_sentences(recording))

    def made_with(self) -> dict[str, str]:
        return {"text model": text_checkpoint(self.model).label}

    def cache_key(self, recording: Recording) -> list[Any] | None:
        if not recording.has("words"):
            return None
        return [hashlib.sha256("\n".join(_sentences(recording)).encode()).hexdigest()]


def _sentences(recording: Recording) -> list[str]:
    space = "" if recording.language in UNSPACED else " "
    return [
        space.join(words[start : start + _LONGEST_SENTENCE])
        for words in recording.sentences
        for start in range(0, len(words), _LONGEST_SENTENCE)
    ]
