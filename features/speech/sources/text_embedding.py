"""What was said, as a pretrained sentence encoder understands it."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from features.pretrained.hub import SENTENCE_ENCODER, Checkpoint, require_language
from features.pretrained.text_encoder import card_languages, text_checkpoint, text_encoder
from features.speech.language import NAMES, UNSPACED, known_language
from features.speech.pretrained.layers import LayeredSource
from features.speech.recording import Recording

_LONGEST_SENTENCE = 50  # words; a text with no punctuation is cut into pieces of this many


class TextEmbedding(LayeredSource):
    name = "text_embedding"
    description = "A pretrained sentence encoder's view of the words, averaged over utterances."
    needs = ("words",)
    rank = 7
    options = ("model", "as_published")
    version = 2
    as_published = True  # see `TextEncoder`

    def __init__(self, text_model: str = SENTENCE_ENCODER) -> None:
        self.model = text_model

    @property
    def checkpoint(self) -> Checkpoint:
        return text_checkpoint(self.model)

    def prepare(self, recordings: Sequence[Recording]) -> None:
        super().prepare(recordings)
        listed = card_languages(self.checkpoint)
        if 0 < len(listed) < len(NAMES):
            known = {known_language(code) or code for code in listed}
            require_language(self.model, {r.language for r in recordings if r.has("words")}, known)

    def measure(self, recording: Recording) -> np.ndarray:
        return text_encoder(self.checkpoint.pinned, self.as_published).layers(_sentences(recording))

    def made_with(self) -> dict[str, str]:
        return {"text model": self.checkpoint.label}

    def cache_key(self, recording: Recording) -> list[Any] | None:
        if not recording.has("words"):
            return None
        said = hashlib.sha256("\n".join(_sentences(recording)).encode()).hexdigest()
        return [said, self.checkpoint.revision, self.as_published]


def _sentences(recording: Recording) -> list[str]:
    space = "" if recording.language in UNSPACED else " "
    return [
        space.join(words[start : start + _LONGEST_SENTENCE])
        for words in recording.sentences
        for start in range(0, len(words), _LONGEST_SENTENCE)
    ]
