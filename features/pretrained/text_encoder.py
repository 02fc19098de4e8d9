"""A text encoder, with the prompt, pooling and last layers that its makers published with it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from configs.errors import InputError
from features.pretrained.hub import Checkpoint, find_checkpoint, once

_TEXTS_AT_ONCE = 16
_PLAIN_TOKENS = 256
# sentence-transformers' names for its pooling modes, each with the switch of its older files.
_MODES = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}


class TextEncoder:
    """Reads the files that sentence-transformers saves. A model with none is pooled by the mean.

    Models of format 2 were trained without `as_published`: on the first token or else the mean,
    with no prompt and no later layer.
    """

    def __init__(self, name: str, as_published: bool = True) -> None:
        from transformers import AutoModel, AutoTokenizer

        checkpoint = text_checkpoint(name)
        self._network = checkpoint.load(AutoModel, unused=["pooler"])
        self._tokenizer = checkpoint.load(AutoTokenizer)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenising = threading.Lock()
        self._prompt, self._skipped, self._lowers = "", 0, False
        self._head: list[Callable[[Any], Any]] = []
        if as_published:
            self._follow(checkpoint)
        else:
            by_first = checkpoint.settings("1_Pooling/config.json").get("pooling_mode_cls_token")
            self._modes, self._most_tokens = ["cls" if by_first else "mean"], _PLAIN_TOKENS

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width): each text's embedding."""
        order = np.argsort([len(text) for text in texts], kind="stable")
        found = self._batches([texts[at] for at in order], every_layer=False)
        return np.concatenate([batch[0] for batch in found])[order.argsort()]

    def layers(self, sentences: Sequence[str]) -> np.ndarray:
        """(layers, width): the mean over sentences, with each layer treated as the last is."""
        found = self._batches(sorted(sentences, key=len), every_layer=True)
        return np.concatenate(list(found), axis=1).mean(axis=1)

    def _batches(self, texts: Sequence[str], every_layer: bool) -> Iterator[np.ndarray]:
        """(layers, texts, width). Texts come in order of length, so a batch is little padded."""
        import torch

        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            inputs = self._tokens([self._prompt + t for t in texts[first : first + _TEXTS_AT_ONCE]])
            outputs = self._network(**inputs, output_hidden_states=every_layer)
            states = torch.stack(outputs.hidden_states if every_layer else [outputs[0]])
            # Each token's place in its own text, from 1, whichever side is padded; 0 to skip it.
            places = inputs["attention_mask"].cumsum(1) * inputs["attention_mask"]
            places = (places * (places > self._skipped))[..., None]
            pooled = torch.cat([_pooled(states, places, mode) for mode in self._modes], dim=-1)
            for layer in self._head:
                pooled = layer(pooled)
            yield pooled.cpu().numpy()

    def _tokens(self, texts: list[str]) -> Any:
        with self._tokenising:
            return self._tokenizer(
                [text.lower() for text in texts] if self._lowers else texts,
                padding=True,
                truncation=True,
                max_length=self._most_tokens,
                return_tensors="pt",
            ).to(self._network.device)

    def _follow(self, checkpoint: Checkpoint) -> None:
        import torch

        reading = checkpoint.settings("sentence_bert_config.json")
        positions = getattr(self._network.config, "max_position_embeddings", None) or _PLAIN_TOKENS
        most = min(self._tokenizer.model_max_length, positions)
        self._most_tokens = reading.get("max_seq_length") or most
        self._lowers = bool(reading.get("do_lower_case"))
        pooling = checkpoint.settings("1_Pooling/config.json")
        for module in checkpoint.json("modules.json") or ():
            kind = module["type"].rpartition(".")[2]
            if kind == "Pooling":
                pooling = checkpoint.settings(f"{module['path']}/config.json")
            elif kind == "Dense":
                self._head.append(_dense(checkpoint, module["path"]).to(self._network.device))
            elif kind == "Normalize":
                self._head.append(lambda x: torch.nn.functional.normalize(x, dim=-1))
            elif kind != "Transformer":
                raise _unknown(checkpoint, f"a module {kind!r}")
        switched = [mode for mode, key in _MODES.items() if pooling.get(f"pooling_mode_{key}")]
        modes = pooling.get("pooling_mode") or switched or "mean"
        self._modes = [modes] if isinstance(modes, str) else modes
        if strange := set(self._modes).difference(_MODES):
            raise _unknown(checkpoint, f"the pooling mode {min(strange)!r}")
        about = checkpoint.settings("config_sentence_transformers.json")
        if width := about.get("truncate_dim"):
            self._head.append(lambda x: x[..., :width])
        self._prompt = (about.get("prompts") or {}).get(about.get("default_prompt_name")) or ""
        if self._prompt and not pooling.get("include_prompt", True):
            tokens = self._tokens([self._prompt])["input_ids"][0].tolist()
            self._skipped = len(tokens) - (tokens[-1] in self._tokenizer.all_special_ids)


def _pooled(states: Any, places: Any, mode: str) -> Any:
    """`states` is (layers, texts, tokens, width), and `places` (texts, tokens, 1)."""
    is_kept = places > 0
    if mode == "max":
        return states.masked_fill(~is_kept, -np.inf).amax(2)
    weights = {
        "cls": is_kept & (is_kept.cumsum(1) == 1),
        "lasttoken": is_kept & (places == places.amax(1, keepdim=True)),
        "weightedmean": places,
    }.get(mode, is_kept)
    total = weights.sum(1).clamp(min=1)
    return (states * weights).sum(2) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


def _dense(checkpoint: Checkpoint, part: str) -> Any:
    import torch
    from transformers.modeling_utils import load_state_dict

    config = checkpoint.settings(f"{part}/config.json")
    try:
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        linear = torch.nn.Linear(config["in_features"], config["out_features"], config["bias"])
        layer = torch.nn.Sequential()
        layer.add_module("linear", linear)
        files = (checkpoint.folder / part / f for f in ("model.safetensors", "pytorch_model.bin"))
        layer.load_state_dict(load_state_dict(str(next(f for f in files if f.is_file()))))
        return layer.append(getattr(torch.nn, activation)()).requires_grad_(False)
    except Exception as error:  # safetensors raises the bare class
        raise _unknown(checkpoint, f"a dense layer, {part},") from error


def _unknown(checkpoint: Checkpoint, what: str) -> InputError:
    return InputError(
        f"The model {checkpoint.name!r} has {what} that deepsplit cannot apply. Give "
        "--text-model another sentence encoder."
    )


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


def card_languages(checkpoint: Checkpoint) -> list[str]:
    """Those that the model's card lists; none if it does not say, or says multilingual."""
    with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        card = (checkpoint.folder / "README.md").read_text(encoding="utf-8")
        listed = yaml.load(card.split("---")[1], yaml.BaseLoader)["language"]  # "no" stays text
        listed = [listed] if isinstance(listed, str) else list(listed)
        return [] if "multilingual" in listed else listed
    return []


text_encoder = once(TextEncoder)
