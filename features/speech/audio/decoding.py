"""A file's sound as blocks of (frames, channels), decoded by FFmpeg to its very end."""

import io
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from configs.errors import InputError

MAX_CHANNELS = 16
SUFFIXES = (
    *(".wav", ".flac", ".aif", ".aiff", ".caf", ".ogg", ".mp3"),
    *(".m4a", ".aac", ".opus", ".oga", ".wma", ".amr", ".3gp"),
    *(".mp4", ".mov", ".webm", ".mkv", ".avi", ".m4v", ".mpg", ".wmv"),
)
"""Best first: of two copies of a recording, the one without lossy coding is read."""

# Playlists and the like are left out: they would have FFmpeg open other files, or the network.
_CONTAINERS = "wav,w64,flac,aiff,caf,au,nistsphere,ogg,mp3,aac,amr,mov,matroska,asf,avi,mpeg,mpegts"
_FORMAT_NAMES = {"mov": "MP4", "matroska": "MKV"}
_FRAMES_AT_ONCE = 2**15
_JITTER_SECONDS = (
    0.1  # a timestamp may be this late with no gap before it, as in FFmpeg's aresample
)
_TRAILING_TAG = 1024  # bytes that may follow a WAV file's stated end and not be sound


@dataclass
class Audio:
    """`stated_seconds` is the header's claim, 0 if it makes none. `flaws` fills as it is read."""

    rate: int
    tracks: tuple[int, ...]  # how many channels each has
    format: str
    stated_seconds: float
    blocks: Iterator[np.ndarray]
    flaws: set[str]


@contextmanager
def open_audio(
    path: Path, content: bytes | None = None, all_tracks: bool = True
) -> Iterator[Audio]:
    """Every track's channels side by side, at the times that the file gives them.

    Without `all_tracks`, it is the first track with its gaps closed. `content` stands for a file
    on another machine.
    """
    import av

    flaws: set[str] = set()
    try:
        with ExitStack() as stack:
            container = stack.enter_context(_container(path, content, flaws))
            if not container.streams.audio:
                raise InputError(f"{path} has no audio track. Replace or remove the file.")
            # An iPhone adds a spatial copy of its sound, which FFmpeg cannot decode.
            streams = [each for each in container.streams.audio if each.codec_context]
            streams = streams[: MAX_CHANNELS + 1 if all_tracks else 1]
            if not streams:
                raise ValueError("no decoder")
            rate = max(stream.codec_context.sample_rate for stream in streams)
            widths = tuple(stream.codec_context.channels for stream in streams)
            # Each track is read from a container of its own, since a file may hold them in turn.
            others = (stack.enter_context(_container(path, content, flaws)) for _ in streams[1:])
            tracks = [
                _blocks(each, each.streams[stream.index], rate, all_tracks, flaws)
                for each, stream in zip([container, *others], streams, strict=True)
            ]
            name = container.format.name.split(",")[0]
            # Without a frame count, an MP3's length is only a guess from its first frames.
            stated = [s.duration * s.time_base for s in streams if s.duration]
            yield Audio(
                rate,
                widths,
                _FORMAT_NAMES.get(name, name.upper()),
                0.0 if name in ("mp3", "aac") else float(max(stated, default=0)),
                _side_by_side(tracks, widths) if len(tracks) > 1 else tracks[0],
                flaws,
            )
    except InputError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as audio. Check that it is whole and plays, or remove it."
        ) from error


def in_blocks_of(size: int, pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    for piece in pieces:
        held.append(piece)
        while sum(map(len, held)) >= size:
            block, rest = np.split(np.concatenate(held), [size])
            held = [rest]
            yield block
    if sum(map(len, held)):
        yield np.concatenate(held)


@contextmanager
def _container(path: Path, content: bytes | None, flaws: set[str]) -> Iterator[Any]:
    import av

    # Version 18, the last for Python 3.11, refuses a tag that is not UTF-8. Later ones do not.
    any_tags: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}
    with path.open("rb") if content is None else io.BytesIO(content) as file:
        flaws |= _wav_flaws(file)
        options = {"format_whitelist": _CONTAINERS}
        options |= {"ignore_length": "1"} if "understated" in flaws else {}
        with av.open(file, "r", options=options, **any_tags) as container:
            yield container


def _wav_flaws(file: BinaryIO) -> set[str]:
    """A recorder that loses power leaves a header that is shorter than its sound."""
    head, size = file.read(12), file.seek(0, os.SEEK_END)
    flaws = set()
    if head.startswith(b"RIFF") and head.endswith(b"WAVE"):
        stated = struct.unpack_from("<I", head, 4)[0] + 8
        file.seek(min(stated, size))
        if size > stated + _TRAILING_TAG and file.read(3).upper() not in (b"ID3", b"LIS"):
            flaws.add("understated")
        elif size + 1 < stated < 2**31:  # a pipe's writer states the largest size there is
            flaws.add("cut_short")
    file.seek(0)
    return flaws


def _blocks(
    container: Any, stream: Any, rate: int, keeps_gaps: bool, flaws: set[str]
) -> Iterator[np.ndarray]:
    import av

    layout = stream.codec_context.layout
    converter, kind = None, None
    clock = (container.start_time or 0) / av.time_base  # when the sound so far ends
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # such as the second header of two joined MP3 files
            flaws.add("damaged")
            continue
        for frame in frames:
            gap = frame.time - clock if keeps_gaps and frame.time is not None else 0
            if gap > _JITTER_SECONDS:
                yield from _converted(converter, None)
                for left in range(round(gap * rate), 0, -_FRAMES_AT_ONCE):
                    yield np.zeros((min(left, _FRAMES_AT_ONCE), layout.nb_channels), np.float32)
                converter, kind, clock = None, None, frame.time
            if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                yield from _converted(converter, None)
                converter = av.AudioResampler("flt", layout.name, rate, _FRAMES_AT_ONCE)
            clock, frame.pts = clock + frame.samples / frame.sample_rate, None
            yield from _converted(converter, frame)
    yield from _converted(converter, None)


def _side_by_side(
    tracks: Sequence[Iterator[np.ndarray]], widths: Sequence[int]
) -> Iterator[np.ndarray]:
    """A track that ends early is silent from then on."""
    for blocks in zip_longest(*(in_blocks_of(_FRAMES_AT_ONCE, t) for t in tracks), fillvalue=()):
        joined = np.zeros((max(map(len, blocks)), sum(widths)), np.float32)
        for block, end, width in zip(blocks, accumulate(widths), widths, strict=True):
            joined[: len(block), end - width : end] = np.reshape(block, (-1, width))
        yield joined


def _converted(converter: Any, frame: Any) -> Iterator[np.ndarray]:
    for done in converter.resample(frame) if converter else ():
        yield done.to_ndarray().reshape(done.samples, -1)


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Else soundfile seeks after every block, and a seek garbles the next MP3 frames."""
        return False


def libsndfile_blocks(path: Path, content: bytes | None = None) -> Iterator[np.ndarray]:
    """For models of format version 1, which learnt from this decoder's samples of lossy files.

    It stops where a header says, or at a fault, and gives nothing for a format that it lacks.
    """
    name = str(path) if sys.platform == "win32" else os.fsencode(path)
    with (
        suppress(soundfile.SoundFileError),
        _Stream(name if content is None else io.BytesIO(content)) as file,
    ):
        while len(block := file.read(_FRAMES_AT_ONCE, dtype="float32", always_2d=True)):
            yield block
