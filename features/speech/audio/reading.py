"""Audio as it comes, turned into one channel at one rate."""

import io
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile

from configs.errors import InputError
from features.speech.transcripts.turns import Span

SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
"""Best first: of two copies of a recording, the one without lossy coding is read."""

MIN_SECONDS = 0.5
MAX_SECONDS = 3 * 3600
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 16

_FULL_SCALE = 32767 / 32768  # openSMILE casts to 16 bits, where 1.0 would wrap round to -1.0
_SILENCE = 2e-4  # peak to peak: six steps of a 16-bit file
_BLOCK_SECONDS = 10
_SHORT_DATA_CHUNK = re.compile(r"^data\s*: \d+ \(should be", re.MULTILINE)


@dataclass(frozen=True)
class Header:
    seconds: float
    rate: int
    format: str
    cut_short: bool


@dataclass(frozen=True)
class Sound:
    path: Path
    samples: np.ndarray  # float32, within the range of 16 bits
    rate: int
    seconds: float
    clipped: float  # the share of the file's samples at full scale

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


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Else soundfile seeks after every block, and a seek garbles the next MP3 frames."""
        return False


def read_header(path: Path) -> Header:
    """Refuses a file that is unreadable or past a limit, without decoding it."""
    with _opened(path) as file:
        cut_short = bool(_SHORT_DATA_CHUNK.search(file.extra_info))
        return Header(file.frames / file.samplerate, file.samplerate, file.format, cut_short)


def read_sound(path: Path, rate: int, content: bytes | None = None) -> Sound:
    """The mean of the channels at `rate`. `content` stands for a file on another machine.

    It is read in blocks, so that only the result is ever held whole. openSMILE gives finite
    numbers for silence and even for NaN, so both are refused here.
    """
    sizes, clipped, swings = [], [], []

    def blocks(file: _Stream) -> Iterator[np.ndarray]:
        size = _BLOCK_SECONDS * file.samplerate
        while len(block := file.read(size, dtype="float32", always_2d=True)):
            if not np.isfinite(block).all():
                raise InputError(f"{path} holds samples that are not numbers. Export it again.")
            sizes.append(len(block))
            clipped.append(np.count_nonzero(np.abs(block) >= _FULL_SCALE) / file.channels)
            mono = block.clip(-1, 1).mean(axis=1)
            swings.append(np.ptp(mono))  # before resampling, which makes a constant level ring
            yield mono

    with _opened(path, content) as file:
        pieces = blocks(file)
        if file.samplerate != rate:
            pieces = _resampled(pieces, file.samplerate, rate)
        samples = np.concatenate([np.empty(0, np.float32), *pieces])
        seconds = sum(sizes) / file.samplerate
    _check_length(path, seconds)
    if max(swings) < _SILENCE:
        raise InputError(f"{path} is silent, or its channels cancel. Replace or remove the file.")
    samples.clip(-1, _FULL_SCALE, out=samples)
    return Sound(path, samples, rate, seconds, sum(clipped) / sum(sizes))


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[_Stream]:
    name = str(path) if sys.platform == "win32" else os.fsencode(path)
    try:
        with _Stream(name if content is None else io.BytesIO(content)) as file:
            if not MIN_RATE <= file.samplerate <= MAX_RATE or file.channels > MAX_CHANNELS:
                raise InputError(
                    f"{path} has {file.channels} channel(s) at {file.samplerate} Hz; the limits "
                    f"are {MAX_CHANNELS} channels and {MIN_RATE} to {MAX_RATE} Hz. Convert it."
                )
            _check_length(path, file.frames / file.samplerate)
            yield file
    except (soundfile.SoundFileError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as audio. Check that it is whole and readable, convert it to "
            "WAV, FLAC, MP3 or OGG, or remove it."
        ) from error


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
