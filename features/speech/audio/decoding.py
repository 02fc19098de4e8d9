"""A file's sound as blocks of (frames, channels), decoded by FFmpeg to its very end."""

import io
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from configs.errors import InputError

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
_TRAILING_TAG = 1024  # bytes that may follow a WAV file's stated end and not be sound


@dataclass
class Track:
    """`stated_seconds` is the header's claim, 0 if it makes none. `flaws` fills as it is read."""

    rate: int
    channels: int
    format: str
    stated_seconds: float
    blocks: Iterator[np.ndarray]
    flaws: set[str] = field(default_factory=set)


@contextmanager
def open_track(path: Path, content: bytes | None = None) -> Iterator[Track]:
    """The first audio track. `content` stands for a file on another machine."""
    import av

    # Version 18, the last for Python 3.11, refuses a tag that is not UTF-8. Later ones do not.
    any_tags: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            flaws = _wav_flaws(file)
            options = {"format_whitelist": _CONTAINERS}
            options |= {"ignore_length": "1"} if "understated" in flaws else {}
            with av.open(file, "r", options=options, **any_tags) as container:
                if not container.streams.audio:
                    raise InputError(f"{path} has no audio track. Replace or remove the file.")
                stream, name = container.streams.audio[0], container.format.name.split(",")[0]
                if (codec := stream.codec_context) is None:
                    raise ValueError("no decoder")
                # Without a frame count, an MP3's length is only a guess from its first frames.
                is_stated = stream.duration and name not in ("mp3", "aac")
                yield Track(
                    codec.sample_rate,
                    codec.channels,
                    _FORMAT_NAMES.get(name, name.upper()),
                    float(stream.duration * stream.time_base) if is_stated else 0.0,
                    _blocks(container, stream, flaws),
                    flaws,
                )
    except InputError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as audio. Check that it is whole and plays, or remove it."
        ) from error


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


def _blocks(container: Any, stream: Any, flaws: set[str]) -> Iterator[np.ndarray]:
    import av

    rate, layout = stream.codec_context.sample_rate, stream.codec_context.layout.name
    converter, kind = None, None
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # such as the second header of two joined MP3 files
            flaws.add("damaged")
            continue
        for frame in frames:
            if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                yield from _converted(converter, None)
                converter = av.AudioResampler("flt", layout, rate, _FRAMES_AT_ONCE)
            frame.pts = None
            yield from _converted(converter, frame)
    yield from _converted(converter, None)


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
