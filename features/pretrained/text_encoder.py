"""A sentence encoder's layers, each pooled over a text."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from configs.errors import InputError
from features.pretrained.hub import Checkpoint, find_checkpoint, once
from features.speech.language import NAMES, known_language

_SENTENCES_AT_ONCE = 16
_MOST_TOKENS = 256


class TextEncoder:
    def __init__(self, name: str) -> None:
        from transformers import AutoModel, AutoTokenizer

        checkpoint = text_checkpoint(name)
        self._network, self._tokenizer = checkpoint.load(AutoModel), checkpoint.load(AutoTokenizer)
        self._by_first = checkpoint.settings("1_Pooling/config.json").get("pooling_mode_cls_token")
        self._tokenising = threading.Lock()

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        """(layers, width): the mean over sentences."""
        import torch

        pooled, ordered = [], sorted(sentences, key=len)  # so that a batch is little padded
        for first in range(0, len(ordered), _SENTENCES_AT_ONCE):
            with self._tokenising:
                inputs = self._tokenizer(
                    ordered[first : first + _SENTENCES_AT_ONCE],
                    padding=True,
                    truncation=True,
                    max_length=_MOST_TOKENS,
                    return_tensors="pt",
                ).to(self._network.device)
            layers = torch.stack(self._network(**inputs, output_hidden_states=True).hidden_states)
            mask = inputs["attention_mask"][..., None]
            pooled.append(
                layers[:, :, 0] if self._by_first else (layers * mask).sum(2) / mask.sum(1)
            )
        return torch.cat(pooled, dim=1).mean(1).cpu().numpy()


@once
def text_checkpoint(name: str) -> Checkpoint:
    def check(config: dict[str, Any]) -> None:
        is_other = {"conv_dim", "num_mel_bins", "image_size"} & config.keys()
        if is_other or config.get("is_encoder_decoder") or "vocab_size" not in config:
            raise InputError(
                f"{name!r} is a {config.get('model_type')} model, and no text encoder. Give "
                "--text-model a sentence encoder."
            )

    return find_checkpoint(name, check)


def text_languages(checkpoint: Checkpoint) -> set[str] | None:
    """Those that the model's card lists; None if it does not say, or says multilingual."""
    with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        card = (checkpoint.folder / "README.md").read_text(encoding="utf-8")
        listed = yaml.load(card.split("---")[1], yaml.BaseLoader)["language"]
        listed = [listed] if isinstance(listed, str) else listed
        if "multilingual" not in listed and len(listed) < len(NAMES):
            return {known_language(code) or code for code in listed}
    return None


text_encoder = once(TextEncoder)
