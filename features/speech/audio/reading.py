"""Audio as it comes, turned into one channel at one rate."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from configs.errors import InputError
from features.speech.audio.decoding import (
    MAX_CHANNELS,
    Audio,
    in_blocks_of,
    libsndfile_blocks,
    open_audio,
)
from features.speech.transcripts.turns import Span

MIN_SECONDS = 0.5
MAX_SECONDS = 3 * 3600
MIN_RATE, MAX_RATE = 4_000, 384_000

Decoder = Literal["all_tracks", "ffmpeg", "libsndfile"]
"""Models of formats 2 and 1 learnt from the last two, which hear one track and close its gaps."""

FLAWS = {
    "cut_short": "The audio ends before its header says. Check that it is whole.",
    "understated": "The audio goes on past the length in its header, and was read to its end.",
    "damaged": "Part of the audio is damaged, or two files were joined. All the rest was read.",
    "clipped": "Over 1% of the audio is clipped, which distorts acoustic features.",
    "opposed": "The channels are in opposite phase and cancel, so only the loudest was measured.",
    "cancelled": "The channels are in opposite phase and cancel, which distorts the features.",
    "silent": "The audio is silent, so nothing was measured in it.",
}

_FULL_SCALE = 32767 / 32768  # openSMILE casts to 16 bits, where 1.0 would wrap round to -1.0
_SILENCE = 2e-4  # peak to peak: six steps of a 16-bit file
_BLOCK_SECONDS = 10
_SLACK_SECONDS = 2
_PADDING_SECONDS = 0.25  # decoders differ by less than this in how much of a lossy file they keep
_CLIPPED_SHARE = 0.01
_CANCELLED = 0.1  # the share of its energy that is left when the channels are averaged


@dataclass(frozen=True)
class Sound:
    path: Path
    samples: np.ndarray  # float32, within the range of 16 bits
    rate: int
    seconds: float
    flaws: frozenset[str]  # keys of `FLAWS`
    clipped: float = 0.0  # the share of samples at full scale

    def during(self, spans: Sequence[Span]) -> np.ndarray:
        """The participant's stretches end to end, or everything if there are none."""
        if not spans:
            return self.samples
        edges = np.array(spans) * self.rate // 1000
        samples = np.concatenate([self.samples[start:end] for start, end in edges])
        if len(samples) < MIN_SECONDS * self.rate or np.ptp(samples) < _SILENCE:
            raise InputError(
                f"The participant's part of {self.path} is silent or under {MIN_SECONDS} s. Check "
                "that the time marks belong to this recording, or use --voice all."
            )
        return samples


def read_kind(path: Path) -> tuple[str, int]:
    """The format and rate. Refuses a file that is unreadable or past a limit, without decoding."""
    with _opened(path) as audio:
        return audio.format, audio.rate


def read_tracks(path: Path, content: bytes | None = None) -> tuple[tuple[int, ...], ...]:
    """The numbers of each track's channels, which are counted through the whole file."""
    with _opened(path, content) as audio:
        edges = accumulate(audio.tracks, initial=0)
        return tuple(tuple(range(first, end)) for first, end in pairwise(edges))


def read_sound(
    path: Path,
    rate: int,
    content: bytes | None = None,
    decoder: Decoder = "all_tracks",
    channels: Sequence[int] = (),
) -> Sound:
    """The mean of these channels, or of all, at `rate`. `content` stands for a remote file."""
    with _opened(path, content, decoder) as audio:
        blocks = (block[:, list(channels)] for block in audio.blocks) if channels else audio.blocks
        sound, energies = _mixed(path, audio, blocks, rate)
    if decoder == "libsndfile" and _is_whole(libsndfile_blocks(path, content), audio, sound):
        return _mixed(path, audio, libsndfile_blocks(path, content), rate)[0]
    if "cancelled" in sound.flaws:
        loudest = (channels or range(len(energies)))[int(energies.argmax())]
        sound = read_sound(
            path, rate, content, "ffmpeg" if decoder == "libsndfile" else decoder, [loudest]
        )
        return replace(sound, flaws=sound.flaws | {"opposed"})
    return sound


def _is_whole(blocks: Iterator[np.ndarray], audio: Audio, sound: Sound) -> bool:
    return abs(sum(map(len, blocks)) / audio.rate - sound.seconds) < _PADDING_SECONDS


def _mixed(
    path: Path, audio: Audio, blocks: Iterator[np.ndarray], rate: int
) -> tuple[Sound, np.ndarray]:
    """The sound and each channel's energy. Only the result is ever held whole.

    openSMILE gives finite numbers for silence and even for NaN, so both are caught here.
    """
    sizes, clipped, swings, energies, mixed_energies = [], [], [], [], []

    def mono() -> Iterator[np.ndarray]:
        for block in in_blocks_of(_BLOCK_SECONDS * audio.rate, blocks):
            if not np.isfinite(block).all():
                raise InputError(f"{path} holds samples that are not numbers. Export it again.")
            sizes.append(len(block))
            _check_length(path, max(MIN_SECONDS, sum(sizes) / audio.rate))
            clipped.append(np.count_nonzero(np.abs(block) >= _FULL_SCALE) / block.shape[1])
            block = block.clip(-1, 1)
            mean = block.mean(axis=1)
            swings.append(np.ptp(mean))  # before resampling, which makes a constant level ring
            energies.append(np.einsum("fc,fc->c", block, block))
            mixed_energies.append(mean @ mean)
            yield mean

    store = bytearray()  # it grows in place, where joining arrays would hold an hour twice
    for piece in mono() if audio.rate == rate else _resampled(mono(), audio.rate, rate):
        store += piece.clip(-1, _FULL_SCALE).astype(np.float32).tobytes()
    seconds = sum(sizes) / audio.rate
    _check_length(path, seconds)
    found = {
        "cut_short": seconds < audio.stated_seconds - _SLACK_SECONDS,
        "clipped": sum(clipped) > _CLIPPED_SHARE * sum(sizes),
        "cancelled": sum(mixed_energies) < _CANCELLED * np.sum(energies, axis=0).mean(),
        "silent": max(swings) < _SILENCE,
    }
    flaws = frozenset(audio.flaws | {flaw for flaw, is_found in found.items() if is_found})
    samples = np.frombuffer(store, np.float32)
    return Sound(path, samples, rate, seconds, flaws, sum(clipped) / sum(sizes)), np.sum(
        energies, axis=0
    )


@contextmanager
def _opened(
    path: Path, content: bytes | None = None, decoder: Decoder = "all_tracks"
) -> Iterator[Audio]:
    with open_audio(path, content, decoder == "all_tracks") as audio:
        if not MIN_RATE <= audio.rate <= MAX_RATE or sum(audio.tracks) > MAX_CHANNELS:
            raise InputError(
                f"{path} has {sum(audio.tracks)} channel(s) at {audio.rate} Hz; the limits "
                f"are {MAX_CHANNELS} channels and {MIN_RATE} to {MAX_RATE} Hz. Convert it."
            )
        _check_length(path, max(MIN_SECONDS, audio.stated_seconds))
        yield audio


def _check_length(path: Path, seconds: float) -> None:
    if seconds < MIN_SECONDS:
        raise InputError(
            f"{path} is too short: {seconds:.2f} s, where at least {MIN_SECONDS} s is needed. "
            "Replace or remove the file."
        )
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{path} lasts {seconds / 3600:.1f} hours, past the limit of {MAX_SECONDS // 3600}. "
            "Cut it down to the interview."
        )


def _resampled(blocks: Iterator[np.ndarray], rate: int, target: int) -> Iterator[np.ndarray]:
    """Each block is resampled with a second of its neighbours, so that the joins leave no trace."""
    import librosa  # takes seconds to load, and a corpus at the target rate never needs it

    before = nothing = np.empty(0, np.float32)
    block = next(blocks, nothing)
    for following in chain(blocks, [nothing]) if len(block) else ():
        padded = np.concatenate([before, block, following[:rate]])
        start = target if len(before) else 0
        stop = start + math.ceil(len(block) * target / rate)
        yield librosa.resample(padded, orig_sr=rate, target_sr=target)[start:stop]
        before, block = block[-rate:], following
