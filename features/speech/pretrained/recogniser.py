"""Whisper's decoder, run on the encoder's states, with a time for each word."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from configs.errors import InputError
from features.pretrained.hub import Checkpoint, find_checkpoint, once
from features.speech.language import UNSPACED, own_fillers
from features.speech.pretrained.alignment import (
    Word,
    around_silences,
    longest_unheard,
    token_starts,
    within_turns,
)
from features.speech.pretrained.audio_encoder import AudioEncoder, Pooling
from features.speech.pretrained.beams import Hypothesis, beam_search
from features.speech.pretrained.windows import (
    FRAME_MS,
    Windows,
    find_windows,
    muted,
    split_at_speech,
    split_in_half,
)
from features.speech.transcripts.turns import PARTICIPANT, Turn, floor_spans

Version = Literal[1, 2]
"""Models of format 2 learnt from version 1's transcripts, and go on getting those."""

_OUR_CODES = {"no": "nb", "tl": "fil", "hr": "sh"}  # where Whisper's code is not wordfreq's
# Whisper writes in the style of the text before, and would otherwise tidy hesitations away.
_HESITANT = " Um, so I, I was, uh, going to... hmm. And the, the, um, other one, uh, went."
_TOKENS_PER_SECOND = 60  # more than any script needs; it ends an invention early
_NO_SPEECH, _GUESSING = 0.6, -1.0  # Whisper's own limits: a chance, and a mean log probability
_MOST_RETRIES = 2
_UNSPACED_SCRIPTS = (*UNSPACED, "yue", "th", "lo", "my", "km")


@dataclass
class Heard:
    language: str | None
    words: list[Word] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)
    looped: list[bool] = field(default_factory=list)  # for each window

    @property
    def confidence(self) -> dict[str, float]:
        if not self.log_probabilities:
            return {}
        chances = np.array(self.log_probabilities)
        return {
            "log_probability_mean": float(chances.mean()),
            "log_probability_sd": float(chances.std()),
            "doubtful_share": float(np.mean(chances < np.log(0.5))),
            "loop_share": float(np.mean(self.looped)),
        }


class Recogniser:
    def __init__(self, name: str) -> None:
        from transformers import AutoTokenizer

        checkpoint = whisper_checkpoint(name)
        self._encoder = AudioEncoder(checkpoint)
        self._network, self._tokenizer = self._encoder.network, checkpoint.load(AutoTokenizer)
        self._ids = checkpoint.settings("generation_config.json")
        self._languages = whisper_languages(checkpoint)
        self._end = self._tokenizer.eos_token_id
        config, self._local = self._network.config, threading.local()
        later = range(config.decoder_layers // 2, config.decoder_layers)
        every_head = [(i, head) for i in later for head in range(config.decoder_attention_heads)]
        self._heads = self._ids.get("alignment_heads") or every_head
        # Fused attention gives no weights, so the queries are kept and weighed again afterwards.
        for layer in {layer for layer, _ in self._heads}:
            self._attention(layer).q_proj.register_forward_hook(partial(self._keep_query, layer))

    def language_chances(self, samples: np.ndarray) -> dict[str, float]:
        """Each language's probability, from the first window of speech, if there is any."""
        windows = find_windows(samples)
        if not windows.has_speech:
            return {}
        first = replace(windows, frames=windows.frames[:1])
        _, states = next(self._encoder.batches(samples, first, Pooling()))
        chances = self._opening(states)[0, list(self._languages.values())].astype(float) + 1e-30
        return dict(zip(self._languages, (chances / chances.sum()).tolist(), strict=True))

    def transcribe(
        self,
        samples: np.ndarray,
        turns: Sequence[Turn] = (),
        language: str | None = None,
        pooling: Pooling | None = None,
        version: Version = 2,
    ) -> dict[str, Heard]:
        """What each speaker said. Each is heard apart, so that no word passes to another.

        With no `turns` it is all the participant's, and `pooling` shares the encoder's pass.
        With no `language`, it is that of the participant's first windows.
        """
        speakers = dict.fromkeys([PARTICIPANT, *(turn.speaker for turn in turns if turn.span)])
        if version == 1 or not any(turn.span for turn in turns):
            windows = find_windows(samples, floor_spans(turns))
            heard = self._listen(samples, windows, language, pooling or Pooling(), version)
            heard.words = around_silences(heard.words, windows.silences * FRAME_MS)
            return {PARTICIPANT: heard}
        found = {speaker: Heard(language) for speaker in speakers}
        for speaker in speakers:
            if spans := floor_spans(turns, speaker):
                own = muted(samples, spans)
                windows = find_windows(own, spans, is_muted=True)
                found[speaker] = heard = self._listen(own, windows, language, Pooling(), version)
                heard.words = within_turns(heard.words, spans, windows.silences * FRAME_MS)
                language = heard.language
        return found

    def _listen(
        self,
        samples: np.ndarray,
        windows: Windows,
        language: str | None,
        pooling: Pooling,
        version: Version,
    ) -> Heard:
        heard, retries = Heard(language), _MOST_RETRIES
        while windows.frames:
            again: list[np.ndarray] = []
            for batch, states in self._encoder.batches(samples, windows, pooling):
                if windows.has_speech:
                    frames = [windows.frames[at] for at in batch]
                    again += self._hear(samples, states, frames, heard, retries > 0, version)
            windows, pooling, retries = replace(windows, frames=again), Pooling(), retries - 1
        heard.words.sort(key=lambda word: word.start)
        return heard

    def _opening(self, states: Any) -> np.ndarray:
        """(windows, tokens): the first token's probabilities tell the language, or no speech."""
        start = [self._ids["decoder_start_token_id"]]
        return self._step([start] * len(states), states, None)[0].softmax(-1).cpu().numpy()

    def _hear(
        self,
        samples: np.ndarray,
        states: Any,
        frames: list[np.ndarray],
        heard: Heard,
        may_retry: bool,
        version: Version,
    ) -> list[np.ndarray]:
        """Gives back in two parts each window where Whisper skipped speech or ran out of room."""
        again, opening = [], self._opening(states)
        heard.language = heard.language or max(
            self._languages, key=lambda code: opening[:, self._languages[code]].sum()
        )
        # Version 1 had no prompt for Norwegian.
        prefix = [] if (version, heard.language) == (1, "nb") else self._prompt(heard.language)
        prefix.append(self._ids["decoder_start_token_id"])
        if self._ids.get("is_multilingual"):
            prefix += [self._languages[heard.language], self._ids["task_to_id"]["transcribe"]]
        prefix.append(self._ids["no_timestamps_token_id"])
        room = self._network.config.max_target_positions - len(prefix)
        most, rate = (220, 15) if version == 1 else (room, _TOKENS_PER_SECOND)
        for row, no_speech in enumerate(opening[:, self._ids["no_timestamps_token_id"] - 1]):
            limit = min(most, 5 + rate * len(frames[row]) * FRAME_MS // 1000)
            tokens, chances, looped, beams = self._decode(
                states[row : row + 1], prefix, limit, version
            )
            if not tokens or (no_speech > _NO_SPEECH and np.mean(chances[:-1]) < _GUESSING):
                continue
            if len(tokens) == room:
                again += split_in_half(samples, frames[row])
                continue
            weights = self._weights(states[row, : len(frames[row]) // 2], beams)
            unheard = 2 * longest_unheard(weights)
            if may_retry and (parts := split_at_speech(samples, frames[row], *unheard)):
                again += parts
                continue
            times = frames[row][2 * token_starts(weights)] * FRAME_MS
            kept = np.setdiff1d(np.arange(len(tokens)), looped).tolist()
            for text, first, last in self._words([tokens[at] for at in kept], heard.language):
                heard.words.append(Word(text, int(times[kept[first]]), int(times[kept[last] + 1])))
            heard.log_probabilities += [chances[at] for at in kept]
            heard.looped.append(bool(looped))
        return again

    def _prompt(self, language: str) -> list[int]:
        text = _HESITANT if language == "en" else "".join(f" {f}..." for f in own_fillers(language))
        said = self._tokenizer.encode(text, add_special_tokens=False)
        return [self._tokenizer.convert_tokens_to_ids("<|startofprev|>"), *said] if said else []

    def _decode(self, states: Any, prefix: list[int], limit: int, version: Version) -> Hypothesis:
        import torch

        self._local.queries, past = {}, None

        def next_logits(going: list[Hypothesis]) -> Any:
            nonlocal past
            if past is not None:
                parents = torch.tensor([each.beams[-1] for each in going], device=states.device)
                # The encoder's half of the cache is alike in every beam, and is copied just once.
                is_second = len(going[0].beams) == 1
                (past if is_second else past.self_attention_cache).reorder_cache(parents)
            inputs = [list(each.tokens[-1:]) or prefix for each in going]
            logits, past = self._step(inputs, states.expand(len(going), -1, -1), past)
            logits[:, self._ids.get("suppress_tokens") or []] = -np.inf
            if version > 1 and not going[0].tokens:
                logits[:, self._ids.get("begin_suppress_tokens") or []] = -np.inf
            return logits[:, : self._end + 1].float().cpu().numpy()

        return beam_search(next_logits, self._end, limit)

    def _step(self, inputs: list[list[int]], states: Any, past: Any) -> tuple[Any, Any]:
        import torch

        outputs = self._network.model.decoder(
            input_ids=torch.tensor(inputs, device=states.device),
            encoder_hidden_states=states,
            cache=past,
            use_cache=True,
        )
        return self._network.proj_out(outputs.last_hidden_state[:, -1]), outputs.cache

    def _attention(self, layer: int) -> Any:
        return self._network.model.decoder.layers[layer].encoder_attn

    def _keep_query(self, layer: int, module: Any, inputs: Any, queries: Any) -> None:
        vars(self._local).setdefault("queries", {}).setdefault(layer, []).append(queries[:, -1])

    def _weights(self, states: Any, beams: Sequence[int]) -> np.ndarray:
        """(heads, tokens, states): where the aligning heads looked as each token was written."""
        import torch

        weights = []
        for layer, head in self._heads:
            attention = self._attention(layer)
            own = slice(head * attention.head_dim, (head + 1) * attention.head_dim)
            steps = zip(self._local.queries[layer], beams, strict=False)
            queries = torch.stack([step[beam, own] for step, beam in steps])
            keys = states @ attention.k_proj.weight[own].T
            weights.append((queries @ keys.T * attention.head_dim**-0.5).softmax(-1))
        return torch.stack(weights).cpu().numpy()

    def _words(self, tokens: list[int], language: str) -> Iterator[tuple[str, int, int]]:
        """Each word's text, with a space before it if it has one, and its first and last token."""
        first = 0
        for last in range(len(tokens)):
            text = self._tokenizer.decode(tokens[first : last + 1])
            following = self._tokenizer.decode(tokens[last + 1 : last + 2])
            is_character = language in _UNSPACED_SCRIPTS and not text.endswith("\ufffd")
            if not following or following.startswith(" ") or is_character:
                yield text.replace("\ufffd", ""), first, last
                first = last + 1


def whisper_languages(checkpoint: Checkpoint) -> dict[str, int]:
    """Each language's token. An English-only model has none, and needs none."""
    settings = checkpoint.settings("generation_config.json")
    listed = settings.get("lang_to_id") if settings.get("is_multilingual") else None
    codes = {token.strip("<|>"): number for token, number in (listed or {"en": 0}).items()}
    return {_OUR_CODES.get(code, code): number for code, number in codes.items()}


@once
def whisper_checkpoint(name: str) -> Checkpoint:
    def check(config: dict[str, Any]) -> None:
        if config.get("model_type") != "whisper":
            raise InputError(
                f"{name!r} is a {config.get('model_type')} model. Give --asr-model a Whisper "
                "model, such as openai/whisper-small."
            )

    checkpoint = find_checkpoint(name, check)
    if "no_timestamps_token_id" not in checkpoint.settings("generation_config.json"):
        raise InputError(f"{name!r} lacks Whisper's generation_config.json. Add its base model's.")
    return checkpoint


recogniser = once(Recogniser)
